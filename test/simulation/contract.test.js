// What the simulation takes for granted of an API server, asked of the model and of the real one alike.
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { ApiSource } from '../../src/kube/informer/source.ts';
import { NAMESPACES, pathOf } from '../../src/kube/resource.ts';
import { CSV_TYPE, CSVS } from '../../src/olm/names.ts';
import { Admin } from '../../src/sandbox/admin.ts';
import { until } from '../../src/sandbox/until.ts';
import { at, useCluster } from '../support/cluster.js';
import { VirtualClock } from '../support/virtual-clock.js';
import { MemoryApi } from './memory-api.js';
import { MemoryClient } from './memory-client.js';

function model() {
  const server = {};
  let ticking;
  beforeEach(() => {
    const clock = new VirtualClock();
    const client = new MemoryClient(new MemoryApi(clock), 'tester');
    server.admin = Object.assign(Object.create(Admin.prototype), {
      client,
      options: {},
      sent: { requests: 0 },
    });
    ticking = setInterval(() => clock.pass(20), 1);
  });
  afterEach(() => clearInterval(ticking));
  return server;
}

describe.each([
  ['the model', model],
  ['kube-apiserver', useCluster],
])('%s', (_, useServer) => {
  const server = useServer();
  const REF = at('a', 'x');
  const PATH = pathOf(CSVS, 'a', 'x');
  let admin, csv;
  const code = (request) =>
    request.then(
      () => 200,
      (error) => error.code,
    );
  const create = (namespace, name = 'x') =>
    admin.send('POST', pathOf(CSVS, namespace), {
      ...CSV_TYPE,
      metadata: { name },
      spec: { n: 1 },
      status: { phase: 'Sent' },
    });
  const put = (change, path = PATH) => admin.send('PUT', path, { ...csv, ...change });
  const source = (options) =>
    new ApiSource(admin.client, CSVS, { watchTimeoutMs: 2000, clock: admin.client.clock, ...options });
  const { signal } = new AbortController();
  const watch = async (version) => {
    const events = [];
    const end = await source().watch(
      version,
      ({ type, object }) => object && events.push(`${type} ${object.metadata.resourceVersion}`),
      signal,
    );
    return { events, end };
  };

  beforeEach(async () => {
    ({ admin } = server);
    await admin.createNamespaces(['a']);
    csv = await create('a');
  });

  test('writes content and status apart, and only content moves the generation', async () => {
    expect([csv.status, csv.metadata.generation]).toEqual([undefined, 1]);
    csv = await put({ spec: { n: 2 }, status: { phase: 'Set' } }, `${PATH}/status`);
    expect(csv).toMatchObject({ spec: { n: 1 }, status: { phase: 'Set' }, metadata: { generation: 1 } });
    expect(csv.metadata.managedFields).toContainEqual(
      expect.objectContaining({
        manager: 'tester',
        subresource: 'status',
        time: expect.stringMatching(/:\d\dZ$/),
      }),
    );
    csv = await put({ metadata: { ...csv.metadata, labels: { a: 'b' } }, status: { phase: 'Ignored' } });
    expect(csv).toMatchObject({ status: { phase: 'Set' }, metadata: { generation: 1 } });
    expect((await put({})).metadata.resourceVersion).toBe(csv.metadata.resourceVersion);
    expect((await put({ spec: { n: 3 } })).metadata.generation).toBe(2);
  });

  test('refuses a write whose precondition is old, and names what it cannot find', async () => {
    const { uid, resourceVersion } = csv.metadata;
    await admin.patch(CSVS, REF, { spec: { n: 2 } });
    const remove = (preconditions) => code(admin.send('DELETE', PATH, { preconditions }));
    expect([await code(create('a')), await code(put({})), await code(put({}, `${PATH}/status`))]).toEqual([
      409, 409, 409,
    ]);
    expect([
      await remove({ uid, resourceVersion }),
      await remove({ uid: 'other' }),
      await remove({ uid }),
    ]).toEqual([409, 409, 200]);
    await expect(admin.send('GET', PATH)).rejects.toMatchObject({
      code: 404,
      status: { details: { name: 'x' } },
    });
    expect([await code(put({}, `${PATH}/status`)), await code(create('absent'))]).toEqual([404, 404]);
  });

  test('keeps a deleted object until its finalizers go, and creates nothing in a terminating namespace', async () => {
    await admin.patch(CSVS, REF, { metadata: { finalizers: ['example.com/keep'] } });
    await admin.remove(CSVS, REF);
    expect((await admin.get(CSVS, REF)).metadata).toMatchObject({
      deletionTimestamp: expect.any(String),
      generation: 2,
    });
    await admin.patch(CSVS, REF, { metadata: { finalizers: null } });
    expect(await admin.get(CSVS, REF)).toBeUndefined();
    await admin.remove(NAMESPACES, at('', 'a'));
    let attempt = 0;
    const error = await until('a refusal', () =>
      create('a', `y${attempt++}`).then(
        () => undefined,
        (cause) => cause,
      ),
    );
    expect(error).toMatchObject({
      code: 403,
      status: { details: { causes: [{ reason: 'NamespaceTerminating' }] } },
    });
  });

  test('replays changes in order to a watch, which ends at its timeout', async () => {
    const edited = await admin.patch(CSVS, REF, { spec: { n: 2 } });
    await admin.remove(CSVS, REF);
    const again = await create('a');
    expect(await watch(csv.metadata.resourceVersion)).toEqual({
      events: [
        `MODIFIED ${edited.metadata.resourceVersion}`,
        expect.stringMatching(/^DELETED/),
        `ADDED ${again.metadata.resourceVersion}`,
      ],
      end: 'due',
    });
  });

  test('from a version in the future, refuses a list but accepts a watch and says nothing', async () => {
    const version = String(Number(await source().latestVersion(signal)) + 1000);
    expect(Number(version) - 1000).toBeGreaterThanOrEqual(Number(csv.metadata.resourceVersion));
    const [listed, watched] = await Promise.all([
      code(source().list({ kind: 'notOlderThan', version }, () => {}, signal)),
      watch(version),
      admin.patch(CSVS, REF, { spec: { n: 2 } }),
    ]);
    expect([listed, watched.events]).toEqual([504, []]);
  });

  test('lists in pages, and by name', async () => {
    for (const name of ['y', 'z']) await create('a', name);
    const page = (query) => admin.client.json({ path: pathOf(CSVS), query });
    const first = await page({ limit: '2' });
    const second = await page({ limit: '2', continue: first.metadata.continue });
    expect([first.items.length, second.items.length, second.metadata.resourceVersion]).toEqual([
      2,
      1,
      first.metadata.resourceVersion,
    ]);
    expect((await page({ fieldSelector: 'metadata.name=y' })).items).toMatchObject([
      { metadata: { name: 'y' } },
    ]);
  });
});
