// Everything here runs on a paused clock.
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { Elector } from '../../src/kube/leader/elector.ts';
import { ApiError } from '../../src/kube/errors.ts';
import { Informer } from '../../src/kube/informer/informer.ts';
import { sleep, untilAborted } from '../../src/kube/timing.ts';
import { WorkQueue } from '../../src/kube/work-queue.ts';
import { plainPolicy } from '../../src/olm/policy.ts';
import { Informers } from '../../src/view/informers.ts';
import { Controller } from '../../src/controller/controller.ts';
import { COPY_DAMPING, Damping } from '../../src/controller/damping.ts';
import { Reconciler } from '../../src/controller/reconciler.ts';
import { Retries } from '../../src/controller/retries.ts';
import { Router } from '../../src/controller/router.ts';

let stop;
beforeEach(() => {
  vi.useFakeTimers();
  stop = new AbortController();
});
afterEach(() => {
  stop.abort();
  vi.useRealTimers();
});
const pass = (ms) => vi.advanceTimersByTimeAsync(ms);

describe('the work queue', () => {
  function queueOf(concurrency) {
    const started = [];
    const queue = new WorkQueue(
      concurrency,
      ({ id }) => started.push(id) && sleep(10),
      () => {},
    );
    return { queue, started, add: (id, priority = 1) => queue.add({ id, lane: id[0], priority }) };
  }

  test('takes priorities first, then lanes in turn, and merges what is waiting', async () => {
    const { started, add } = queueOf(1);
    for (const id of ['a1', 'a2', 'a3', 'a4', 'b1', 'b2', 'a2']) add(id);
    add('a4', 0);
    await pass(100);
    expect(started).toEqual(['a4', 'a1', 'b1', 'a2', 'b2', 'a3']);
  });

  test('never runs a task twice at once, and runs it again if it was added meanwhile', async () => {
    const { started, add } = queueOf(4);
    add('a1');
    await pass(1);
    add('a1');
    add('a1');
    await pass(1);
    expect(started).toEqual(['a1']);
    await pass(100);
    expect(started).toEqual(['a1', 'a1']);
  });

  test('keeps one worker for the first priority, and no more than the bound', async () => {
    const { started, add } = queueOf(3);
    for (const id of ['a1', 'a2', 'a3']) add(id);
    await pass(1);
    add('b1', 0);
    add('b2', 0);
    await pass(1);
    expect(started).toEqual(['a1', 'a2', 'b1']);
  });

  test('leaves no timer when it closes', async () => {
    const { queue, started } = queueOf(1);
    queue.addAfter({ id: 'a', lane: 'a', priority: 0 }, 1000);
    queue.pause(500);
    await queue.close();
    expect([vi.getTimerCount(), started]).toEqual([0, []]);
  });
});

describe('damping', () => {
  async function fight(ms, rivalEveryMs) {
    const damping = new Damping(COPY_DAMPING);
    let writes = 0;
    for (let time = 0; time < ms; time += rivalEveryMs) {
      if (damping.waitMs('copy') <= 0) {
        damping.strike('copy', 2);
        writes += 2;
      }
      vi.advanceTimersByTime(rivalEveryMs);
    }
    return { damping, writes };
  }

  test('allows the fastest rival 12 writes in 8 s, and about one repair in two minutes after that', async () => {
    expect((await fight(8000, 20)).writes).toBe(12);
    expect((await fight(3_600_000, 100)).writes).toBeLessThan(2 * 40);
  });

  test('does not delay repairs after a slow editor, and forgives one that stops', async () => {
    expect((await fight(1_000_000, 10_000)).writes).toBe(200);
    const { damping } = await fight(8000, 20);
    await pass(60_000);
    damping.strike('copy');
    expect(damping.waitMs('copy')).toBe(0);
  });
});

describe('a rival gets no write past the damping', () => {
  const slot = { namespace: 'a', name: 'x' };

  test.each([
    ['unknown', []],
    ['foreign', ['drift']],
    ['echo', ['primary']],
  ])('through a delete whose origin is %s', async (origin, causes) => {
    const examine = vi.fn(() => ({ verdict: {} }));
    const router = new Router({}, {}, { ledger: { observe: () => origin }, examine }, () => {});
    router.route({ kind: 'csv', ref: slot, before: { kind: 'copy' } });
    await pass(1);
    expect(examine.mock.calls.map(([, cause]) => cause)).toEqual(causes);
  });

  test('through a resync', async () => {
    let undone = false;
    const json = vi.fn(async () => {
      undone = false;
      return { metadata: { name: 'x', uid: 'u', resourceVersion: '1' } };
    });
    const write = { verb: 'create', wanted: { content: { labels: {}, annotations: {}, body: {} } } };
    const reconciler = new Reconciler({
      client: { json },
      planner: { plan: () => ({ verdict: { kind: 'unwanted', losers: [] }, write: undone && write }) },
      world: { csvsNamed: () => new Map() },
      concurrency: 1,
      mayWrite: () => true,
      notify: () => {},
    });
    for (const cause of ['drift', ...Array(400).fill('resync')]) {
      undone = true;
      reconciler.ledger.expire(0);
      reconciler.examine(slot, cause);
      await pass(20);
    }
    expect(json.mock.calls.length).toBe(9);
  });
});

describe('the informer', () => {
  const object = (name) => ({ metadata: { name, uid: name, resourceVersion: '1' } });
  function informerOver(source) {
    const transform = ({ metadata }) => ({ namespace: '', name: metadata.name });
    const informer = new Informer({
      source,
      transform,
      storeBy: 'name',
      onChange: () => {},
      onNotice: () => {},
    });
    void informer.run(stop.signal);
    return informer;
  }

  test('resumes from a bookmark without listing', async () => {
    const list = vi.fn(async () => '1');
    const watch = vi.fn(async (_, onEvent, signal) => {
      onEvent({ type: 'BOOKMARK', version: '9' });
      await sleep(1000, signal);
    });
    informerOver({ list, watch });
    await pass(1500);
    expect([list.mock.calls.length, watch.mock.calls.map(([version]) => version)]).toEqual([1, ['1', '9']]);
  });

  test.each([
    ['ends at once', async () => {}],
    ['expires at once', () => Promise.reject(new ApiError(410, {}))],
    ['fails', () => Promise.reject(new ApiError(500, {}))],
  ])('does not spin on a watch that %s', async (_, behaviour) => {
    const watch = vi.fn(behaviour);
    informerOver({ list: async () => '1', watch });
    await pass(60_000);
    expect(watch.mock.calls.length).toBeGreaterThan(5);
    expect(watch.mock.calls.length).toBeLessThan(25);
  });

  test('keeps its old view until a relist is whole', async () => {
    const list = vi.fn(async (_, onItem, signal) => {
      onItem(object('a'));
      if (list.mock.calls.length > 1) await untilAborted(signal);
      onItem(object('b'));
      return '1';
    });
    const informer = informerOver({ list, watch: () => Promise.reject(new ApiError(410, {})) });
    await pass(1000);
    expect([list.mock.calls.length, [...informer.store.bucketKeys()]]).toEqual([2, ['a', 'b']]);
  });
});

describe('the elector', () => {
  function electorOn(lease) {
    const lock = {
      get: async () => lease.value,
      put: async (next) => (lease.fails ? Promise.reject(new Error('cut off')) : (lease.value = next)),
    };
    const elector = new Elector({
      lock,
      identity: 'me',
      eligible: () => !lease.blind,
      leaseMs: 15_000,
      renewDeadlineMs: 10_000,
      retryMs: 2000,
      onNotice: () => {},
    });
    void elector.run(stop.signal);
    return elector;
  }

  test.each(['1990-01-01T00:00:00.000000Z', '2990-01-01T00:00:00.000000Z'])(
    'judges expiry on its own clock, not by a renewTime of %s',
    async (renewTime) => {
      const lease = {
        value: { metadata: {}, spec: { holderIdentity: 'other', leaseDurationSeconds: 15, renewTime } },
      };
      const elector = electorOn(lease);
      await pass(14_900);
      expect(elector.leading).toBe(false);
      await pass(4600);
      expect(elector.leading).toBe(true);
      expect(lease.value.spec).toMatchObject({
        leaseTransitions: 1,
        renewTime: expect.stringMatching(/\.\d{6}Z$/),
      });
    },
  );

  test.each(['fails', 'blind'])('stops leading at the renew deadline (%s)', async (fault) => {
    const lease = {};
    const elector = electorOn(lease);
    await pass(1);
    lease[fault] = true;
    await pass(9900);
    expect(elector.leading).toBe(true);
    await pass(100);
    expect(elector.leading).toBe(false);
  });
});

describe('health', () => {
  async function afterAnHour(stream) {
    const options = {
      policy: plainPolicy(),
      concurrency: 1,
      resyncMs: 0,
      watchTimeoutMs: 60_000,
      isLeader: () => true,
      notify: () => {},
    };
    const controller = new Controller({ ...options, client: { timeoutMs: 30_000, stream } });
    void controller.run(stop.signal);
    await pass(3_600_000);
    return controller.whyStuck();
  }

  test('holds while the API server is away', async () => {
    expect(await afterAnHour(() => Promise.reject(new ApiError(503, {})))).toBeUndefined();
  });

  test('fails when a loop has outlived its own timeouts', async () => {
    expect(await afterAnHour(() => new Promise(() => {}))).toContain('has stopped');
  });
});

test('a cache is not trusted once a watch has been failing for a minute', async () => {
  const stream = async ({ query }, { onChunk }) => {
    if (query.watch) throw new ApiError(403, {});
    onChunk(Buffer.from('{"items":[],"metadata":{"resourceVersion":"1"}}'));
  };
  const cache = new Informers({ timeoutMs: 30_000, stream }, {});
  void cache.run(stop.signal);
  await pass(59_000);
  expect(cache.trusted).toBe(true);
  await pass(2000);
  expect([cache.synced, cache.trusted]).toEqual([true, false]);
});

test("rejections of one copy never block the primary's other copies", () => {
  const retries = new Retries();
  const update = (version) => ({
    verb: 'update',
    wanted: { nonStatusCopyHash: 'h' },
    seen: { observedResourceVersion: version },
  });
  for (const version of '1234') retries.failed('a/x', update(version), 'rejected');
  expect([retries.waitMs('a/x', update('4')), retries.waitMs('b/x', update('9'))]).toEqual([Infinity, 0]);
});
