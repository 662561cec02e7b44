import { createServer } from 'node:https';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as pace } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { CSVS } from '../../src/olm/names.ts';
import { Admin } from '../../src/sandbox/admin.ts';
import { sampleCsv } from '../../src/sandbox/samples.ts';
import { until } from '../../src/sandbox/until.ts';
import { listen } from '../support/cli.js';
import { at, DEMO, loud, useCluster } from '../support/cluster.js';
import { FaultProxy, isWrite } from '../support/proxy.js';

const t = useCluster();
const ADMISSION = '/apis/admissionregistration.k8s.io/v1';
const CSV_RULE = {
  apiGroups: [CSVS.group],
  apiVersions: ['*'],
  resources: [CSVS.plural],
  operations: ['CREATE', 'UPDATE'],
};
const only = (name) => ({ matchLabels: { 'kubernetes.io/metadata.name': name } });

/** What the server makes of a CSV in a namespace, without storing it. Dry runs are not counted as writes. */
const probe = (namespace) =>
  t.admin.client.json({
    method: 'POST',
    path: `/apis/${CSVS.group}/v1alpha1/namespaces/${namespace}/${CSVS.plural}`,
    query: { dryRun: 'All' },
    body: [
      JSON.stringify({
        apiVersion: `${CSVS.group}/v1alpha1`,
        kind: 'ClusterServiceVersion',
        metadata: { name: 'probe' },
        spec: {},
      }),
    ],
  });

test('F6: a namespace that a policy refuses gets spaced retries and one Event; the others converge', async () => {
  const proxy = await FaultProxy.start(t.plane);
  await t.scene();
  await t.admin.send('POST', `${ADMISSION}/validatingadmissionpolicies`, {
    metadata: { name: 'no-csvs' },
    spec: {
      matchConstraints: { resourceRules: [CSV_RULE] },
      validations: [{ expression: 'false', message: 'no operators here' }],
    },
  });
  await t.admin.send('POST', `${ADMISSION}/validatingadmissionpolicybindings`, {
    metadata: { name: 'no-csvs' },
    spec: {
      policyName: 'no-csvs',
      validationActions: ['Deny'],
      matchResources: { namespaceSelector: only('a') },
    },
  });
  await until('the policy to apply', () =>
    probe('a').then(
      () => false,
      () => true,
    ),
  );
  await t.start([], proxy);
  const attempts = () => proxy.calls.filter((call) => isWrite(call) && call.namespace === 'a');
  await until('three attempts', () => attempts().length >= 3);
  expect(attempts()[2].at - attempts()[0].at).toBeGreaterThanOrEqual(290);
  expect((await t.get('b')).status.reason).toBe('Copied');
  expect(await t.untilEvents('CopyRefused')).toMatchObject([
    { type: 'Warning', message: expect.stringContaining('no operators here') },
  ]);
  await t.admin.send('DELETE', `${ADMISSION}/validatingadmissionpolicybindings/no-csvs`);
  await t.converged();
});

test('F6: a quota refusal is reported with its reason', async () => {
  await t.scene();
  const hard = { [`count/${CSVS.plural}.${CSVS.group}`]: '0' };
  const quotas = '/api/v1/namespaces/b/resourcequotas';
  await t.admin.send('POST', quotas, { metadata: { name: 'none' }, spec: { hard } });
  await t.admin.send('PATCH', `${quotas}/none/status`, { status: { hard, used: hard } });
  await until('the quota to apply', () =>
    probe('b').then(
      () => false,
      () => true,
    ),
  );
  await t.start();
  expect((await t.untilEvents('CopyRefused'))[0].message).toContain('exceeded quota');
  await t.admin.send('DELETE', `${quotas}/none`);
  await t.converged();
});

test.each([
  [
    'changes',
    (rival, round) => rival.patch(CSVS, at('a'), { spec: { displayName: `Rival ${round}` } }),
    'field manager rival-tool',
  ],
  ['deletes', (rival) => rival.remove(CSVS, at('a')), 'another writer keeps removing'],
])('F8: a rival that %s a copy every 20 ms costs at most 15 writes in 8 s', async (_, strike, named) => {
  const proxy = await FaultProxy.start(t.plane);
  await t.scene();
  await t.expectWrites(4, () => t.start([], proxy));
  const rival = new Admin(t.plane.kubeconfig, { manager: 'rival-tool' });
  onTestFinished(() => rival.close());
  const startedAt = performance.now();
  let fighting = true;
  const fight = (async () => {
    for (let round = 0; fighting || performance.now() - startedAt < 8000; round++)
      await Promise.all([strike(rival, round), pace(20)]);
  })();

  try {
    expect((await t.untilEvents('RivalWriter'))[0].message).toContain(named);
    await t.admin.patch(CSVS, at('b'), { spec: { displayName: 'Tampered' } });
    await until(
      'the other copy to be repaired',
      async () => (await t.get('b')).spec.displayName === DEMO.spec.displayName,
    );
  } finally {
    fighting = false;
    await fight;
  }
  const inFight = (call) =>
    isWrite(call) && call.namespace === 'a' && call.at > startedAt && call.at < startedAt + 8000;
  expect(proxy.calls.filter(inFight).length).toBeLessThanOrEqual(15);
  await t.converged();
});

test('F9: a webhook that changes every copy gets one write each, then quiet', async () => {
  await t.scene();
  const [cert, key] = ['crt', 'key'].map((ending) =>
    readFileSync(join(t.plane.certDir, `apiserver.${ending}`)),
  );
  let calls = 0;
  const port = await listen(
    createServer({ cert, key }, async (request, response) => {
      const { uid } = (await json(request)).request;
      const patch = btoa(JSON.stringify([{ op: 'add', path: '/spec/injected', value: ++calls }]));
      const verdict = { uid, allowed: true, patchType: 'JSONPatch', patch };
      response.setHeader('content-type', 'application/json');
      response.end(
        JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: verdict }),
      );
    }),
  );
  const clientConfig = { url: `https://127.0.0.1:${port}`, caBundle: cert.toString('base64') };
  const namespaceSelector = {
    matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values: ['a', 'b'] }],
  };
  await t.admin.send('POST', `${ADMISSION}/mutatingwebhookconfigurations`, {
    metadata: { name: 'inject' },
    webhooks: [
      {
        name: 'inject.example.com',
        clientConfig,
        namespaceSelector,
        rules: [CSV_RULE],
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
      },
    ],
  });
  try {
    await until('the webhook to apply', async () => (await probe('a')).spec.injected);
    const altered = { oracle: false };
    await t.expectWrites(4, () => t.start(), altered);
    await t.expectWrites(2, () => t.admin.patch(CSVS, at('ops'), { spec: { displayName: 'New' } }), altered);
    await t.expectWrites(2, () => t.admin.patchStatus(CSVS, at('ops'), { phase: 'Pending' }), altered);
    await t.expectWrites(
      1,
      () => t.admin.patch(CSVS, at('a'), { spec: { displayName: 'Tampered' } }),
      altered,
    );
    expect((await t.get('a')).spec).toMatchObject({ displayName: 'New', injected: expect.any(Number) });
    await t.expectWrites(2, () => t.controller.stop().then(() => t.start()), altered);
    expect(loud(t.controller)).toEqual([]);
  } finally {
    await t.admin.send('DELETE', `${ADMISSION}/mutatingwebhookconfigurations/inject`);
    await until('the webhook to go', async () => !(await probe('a')).spec.injected);
  }
});

test('F13: a primary that cannot be stored as a copy is reported once and retried within the budget', async () => {
  const namespaces = Array.from({ length: 12 }, (_, index) => `t${index}`);
  await t.scene({ namespaces, spec: { targetNamespaces: namespaces } });
  // Annotations may total 256 KiB. The primary's fit, and the two that a copy adds do not.
  const bloated = { spec: sampleCsv('bloated').spec, metadata: { name: 'bloated.v1' } };
  await t.install('ops', bloated, { annotations: { x: 'x'.repeat(256 * 1024 - 10) } });
  const rejections = () => t.requests(({ code }) => code === '422');
  const before = await rejections();
  const startedAt = performance.now();
  await t.start(['--concurrency=1']);
  expect((await t.untilEvents('CopyRejected'))[0].message).toContain('Too long');
  await until(
    'the other primary to converge',
    async () => (await t.controller.metric('csv_sync_copies{state="right"}')) === 12,
  );
  await until('retries', async () => (await rejections()) - before > 36);
  const budget = 100 + (2 * (performance.now() - startedAt)) / 1000;
  expect((await rejections()) - before).toBeLessThanOrEqual(12 + budget);
  expect(await t.events('CopyRejected')).toHaveLength(1);
  expect(loud(t.controller)).toHaveLength(1);
  await t.admin.patch(CSVS, at('ops', 'bloated.v1'), { metadata: { annotations: { x: null } } });
  await t.converged();
});
