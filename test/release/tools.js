import { copyFileSync, existsSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect } from 'vitest';
import { ROOT, scratchDir } from '../support/cli.js';

export const MANIFESTS = join(ROOT, 'manifests');
export const CHART = join(MANIFESTS, 'chart');

/** Whether any of these programs is not on PATH. `.ci/run` installs them all. */
export const lacks = (...programs) =>
  programs.some(
    (program) => !process.env.PATH.split(delimiter).some((dir) => existsSync(join(dir, program))),
  );

/** The output of a command that must succeed. */
export async function output(running) {
  const { code, stdout, stderr } = await running;
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

/** Keeps Helm out of the user's own settings and caches. */
export const helmEnv = (dir) => ({
  HELM_CACHE_HOME: dir,
  HELM_CONFIG_HOME: dir,
  HELM_DATA_HOME: dir,
  KUBECACHEDIR: dir,
  KUBECONFIG: join(dir, 'none'),
});

export async function issueToken(t, dir, { namespace, name }) {
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
  writeFileSync(join(dir, 'token'), (await t.admin.send('POST', path, { spec: {} })).status.token);
}

/** What the kubelet gives a pod of this ServiceAccount: a folder to mount, and variables. */
export async function serviceAccount(t, account) {
  const dir = scratchDir();
  await issueToken(t, dir, account);
  copyFileSync(t.plane.caFile, join(dir, 'ca.crt'));
  writeFileSync(join(dir, 'namespace'), account.namespace);
  const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: new URL(t.plane.url).port };
  return { dir, env };
}
