import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as pace } from 'node:timers/promises';
import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { CSVS, SUBSCRIPTIONS } from '../../src/olm/names.ts';
import { kubeconfigText } from '../../src/sandbox/control-plane.ts';
import { until } from '../../src/sandbox/until.ts';
import { cli, scratchDir } from '../support/cli.js';
import { at, DEMO, NAME, useCluster } from '../support/cluster.js';
import { rightCopy } from '../support/oracle.js';
import { FaultProxy, isList, CSV } from '../support/proxy.js';

const t = useCluster();
const PRIMARY = `ops/${NAME}`;

async function copied(options) {
  await t.scene(options);
  await t.start();
  await t.converged();
  await t.controller.stop();
}

async function auditJson(...args) {
  const { code, stdout } = await t.cli('audit', '-o', 'json', ...args);
  return { code, report: JSON.parse(stdout) };
}

/** A user who may do only this much. */
async function restricted(name, rules) {
  const rbac = '/apis/rbac.authorization.k8s.io/v1';
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name };
  await t.admin.send('POST', `${rbac}/clusterroles`, { metadata: { name }, rules });
  await t.admin.send('POST', `${rbac}/clusterrolebindings`, {
    metadata: { name },
    roleRef,
    subjects: [{ kind: 'User', name }],
  });
  const path = join(scratchDir(), 'kubeconfig');
  writeFileSync(
    path,
    kubeconfigText(
      { server: t.plane.url, 'certificate-authority': t.plane.caFile },
      { token: t.plane.token, as: name },
    ),
  );
  return ['--kubeconfig', path];
}

test('audit counts every state, shows who changed what, and sends only GETs', async () => {
  const namespaces = ['right', 'missing', 'drifted', 'taken'];
  await copied({ namespaces: [...namespaces, 'stray'], spec: { targetNamespaces: namespaces } });
  expect(await t.cli('audit')).toMatchObject({ code: 0, stdout: expect.stringContaining('All is right.') });
  await t.admin.remove(CSVS, at('missing'));
  await t.admin.patch(CSVS, at('drifted'), { spec: { displayName: 'Evil\u001b[2J\u009b', provider: null } });
  await t.admin.remove(CSVS, at('taken'));
  await t.install('taken');
  const { labels, annotations, spec } = rightCopy(await t.get('ops'), 'group');
  await t.admin.create(CSVS, { metadata: { namespace: 'stray', name: NAME, labels, annotations }, spec });

  const { code, report } = await auditJson('--diff');
  expect([code, report.verdict]).toEqual([1, 'wrong']);
  expect(report.operators).toMatchObject([
    {
      namespace: 'ops',
      copies: { wanted: 4, right: 1, missing: 1, drifted: 1, orphaned: 1, conflict: 1, held: 0 },
      namespaces: { missing: ['missing'], drifted: ['drifted'], orphaned: ['stray'], conflict: ['taken'] },
    },
    { namespace: 'taken', held: { reason: 'NoOperatorGroup' } },
  ]);
  const [{ diffs, storedBytes, slimSavesBytes }] = report.operators;
  expect(diffs[0].changes).toEqual([
    {
      path: 'spec.displayName',
      wanted: '"The demo operator"',
      actual: JSON.stringify('Evil\u001b[2J\u009b'),
      managers: ['tester'],
    },
    { path: 'spec.provider', wanted: '{"name":"Example"}', managers: [] },
  ]);
  const copies = (await t.snapshot()).copies;
  expect(storedBytes).toBe(copies.reduce((sum, copy) => sum + Buffer.byteLength(JSON.stringify(copy)), 0));
  expect(slimSavesBytes).toBeGreaterThan(3 * 4000);
  expect(load((await t.cli('audit', '-o', 'yaml', '--diff')).stdout)).toEqual(report);

  const proxy = await FaultProxy.start(t.plane);
  const { stdout } = await cli(['audit', '--diff', '--kubeconfig', proxy.kubeconfig]);
  expect(stdout).toMatch(/ops\/demo\.v1\.0\.0 +4 +1 +1 +1 +1 +1 +0 /);
  expect(stdout).toContain('(written by tester)');
  expect(stdout.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
  expect(new Set(proxy.calls.map(({ method }) => method))).toEqual(new Set(['GET']));
});

test('S4: audit reports a Subscription that takes a copy for its installed CSV', async () => {
  await copied();
  for (const namespace of ['ops', 'a']) {
    await t.admin.create(SUBSCRIPTIONS, {
      kind: 'Subscription',
      metadata: { namespace, name: 'demo' },
      status: { installedCSV: NAME },
    });
  }
  const { code, report } = await auditJson();
  for (const namespace of ['ops', 'a']) await t.admin.remove(SUBSCRIPTIONS, at(namespace, 'demo'));
  expect([code, report.subscriptions]).toEqual([1, [{ namespace: 'a', name: 'demo', csv: NAME }]]);
});

test.each([
  ['updates that change nothing', () => ({}), 'writes changed nothing'],
  [
    'endless rewrites',
    (round) => ({ metadata: { finalizers: [`example.com/round-${round}`] } }),
    `keeps rewriting a/${NAME}`,
  ],
])('S5: audit --sample flags %s', async (_, change, message) => {
  await copied();
  let looping = true;
  const loop = (async () => {
    for (let round = 0; looping; round++)
      await Promise.all([t.admin.patch(CSVS, at('a'), change(round)), pace(30)]);
  })();
  const { code, stdout } = await t.cli('audit', '--sample=3s');
  looping = false;
  await loop;
  expect(code).toBe(1);
  expect(stdout).toContain('Something is hot-looping');
  expect(stdout).toContain(message);
  expect(stdout).toContain('one API server replica');
});

test('audit --sample passes a quiet cluster', async () => {
  await copied();
  expect(await auditJson('--sample=1s')).toMatchObject({
    code: 0,
    report: { sample: { writes: 0, changes: 0, hotLoop: false } },
  });
});

test('audit says what it may not read, and exits 2 when it cannot tell', async () => {
  await copied();
  const resources = ['clusterserviceversions', 'operatorgroups', 'olmconfigs', 'namespaces'];
  const reader = await restricted('reader', [
    { apiGroups: ['', CSVS.group], resources, verbs: ['list', 'watch'] },
  ]);
  const plain = await until('the role to apply', async () => {
    const result = await cli(['audit', ...reader]);
    return result.code === 0 && result;
  });
  expect(plain.stdout).toContain('Subscriptions were not checked');
  expect(await cli(['audit', '--sample=1s', ...reader])).toMatchObject({
    code: 2,
    stdout: expect.stringContaining('may not read'),
  });
  const nobody = await restricted('nobody', []);
  for (const command of ['audit', 'wait', 'cleanup']) {
    expect(await cli([command, ...nobody])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('forbidden'),
    });
  }
});

test('wait returns on a watch event, with one list and no polling, and only for the primary as it is now', async () => {
  await copied();
  expect(await t.cli('wait', PRIMARY)).toMatchObject({ code: 0, stdout: '2 copies are right\n' });
  await t.admin.patch(CSVS, at('ops'), { spec: { displayName: 'New' } });
  await t.install('b', { ...DEMO, metadata: { name: 'held.v1' } });
  const proxy = await FaultProxy.start(t.plane);
  const waiting = cli(['wait', PRIMARY, '--kubeconfig', proxy.kubeconfig]);
  await until('its watches', () => proxy.watches().length === 4);
  await t.start();
  expect((await waiting).code).toBe(0);
  expect((await t.get('b')).spec.displayName).toBe('New');
  expect(proxy.calls.filter(isList(CSV))).toHaveLength(1);
  expect(proxy.calls.filter(({ resource }) => resource !== 'copypolicies')).toHaveLength(8);

  await t.admin.remove(CSVS, at('ops'));
  expect((await t.cli('wait', PRIMARY, '--for=delete')).code).toBe(0);
  expect(Object.keys(await t.metadata('uid'))).toEqual(['b/held.v1']);
});

test('wait lists what is outstanding at its timeout, and does not pass a primary that is not there', async () => {
  await copied();
  await t.admin.remove(CSVS, at('a'));
  const [all, typo, gone] = await Promise.all(
    [[], ['ops/typo.v1'], [PRIMARY, '--for=delete']].map((args) => t.cli('wait', '--timeout=6s', ...args)),
  );
  expect(all).toMatchObject({
    code: 1,
    stdout: `${PRIMARY}: missing in a\n`,
    stderr: expect.stringContaining('timed out after 6s'),
  });
  expect(typo).toMatchObject({ code: 1, stdout: 'ops/typo.v1: the primary does not exist\n' });
  expect(gone).toMatchObject({ code: 1, stdout: `${PRIMARY}: the primary still exists\n` });
});
