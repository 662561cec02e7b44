import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { isatty } from 'node:tty';
import { ConfigError, CredentialError, messageOf, systemCode } from '../errors.ts';
import { Gathered } from '../json-scan.ts';
import { isRecord } from '../resource.ts';
import { abortable } from '../timing.ts';
import type { Fields } from './kubeconfig.ts';

export interface Issued {
  /** Kubeconfig user fields that stand in for the plugin. */
  user: Fields;
  expiresAt: number;
}

/** Long enough for a login in a browser. */
const PLUGIN_TIMEOUT_MS = 120_000;
const MAX_OUTPUT_BYTES = 1024 * 1024;
const CLUSTER_INFO = [
  'server',
  'tls-server-name',
  'insecure-skip-tls-verify',
  'proxy-url',
  'disable-compression',
];

const text = (value: unknown): string | undefined => (typeof value === 'string' && value ? value : undefined);
const base64 = (value: unknown): string | undefined =>
  text(value) && Buffer.from(value as string).toString('base64');
const records = (value: unknown): Fields[] => (Array.isArray(value) ? value.filter(isRecord) : []);

/**
 * Runs a kubeconfig's credential plugin. KubeConfig's own runner cannot be stopped, does not set
 * KUBERNETES_EXEC_INFO, and quotes the plugin's output, which holds the credential, in its errors.
 */
export async function runExecPlugin(exec: Fields, cluster: Fields, signal: AbortSignal): Promise<Issued> {
  const command = text(exec.command);
  if (!command) throw new ConfigError('the exec section of the kubeconfig user has no command');
  const plugin = `credential plugin ${command}`;
  const interactive = exec.interactiveMode !== 'Never' && isatty(0);
  if (exec.interactiveMode === 'Always' && !interactive) {
    throw new ConfigError(`${plugin} has interactiveMode Always, but standard input is not a terminal`);
  }
  const spec = { interactive, cluster: exec.provideClusterInfo === true ? clusterInfo(cluster) : undefined };
  const env = { ...process.env };
  for (const { name, value } of records(exec.env)) env[String(name)] = String((value as string | null) ?? '');
  env.KUBERNETES_EXEC_INFO = JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec });
  const args = Array.isArray(exec.args) ? exec.args.map(String) : [];

  const output = await outputOf(command, args, env, interactive, signal).catch((error: unknown) => {
    if (systemCode(error) === 'EACCES') throw new ConfigError(`${plugin} is not executable`);
    if (systemCode(error) !== 'ENOENT') throw new CredentialError(`${plugin} failed (${messageOf(error)})`);
    const hint = text(exec.installHint)?.trim().replace(/\s+/g, ' ');
    throw new ConfigError(`${plugin} is not installed${hint ? `. ${hint}` : ''}`);
  });
  const { token, clientCertificateData, clientKeyData, expirationTimestamp } = statusIn(output);
  if (!text(token) && !text(clientKeyData)) {
    throw new ConfigError(`${plugin} did not print an ExecCredential with a token or a key`);
  }
  const pair = {
    'client-certificate-data': base64(clientCertificateData),
    'client-key-data': base64(clientKeyData),
  };
  return {
    user: { token: text(token), ...pair },
    expiresAt: Date.parse(text(expirationTimestamp) ?? '') || Infinity,
  };
}

async function outputOf(
  command: string,
  args: string[],
  env: NodeJS.ProcessEnv,
  interactive: boolean,
  closed: AbortSignal,
): Promise<Buffer> {
  // A child that inherits a pipe makes it blocking for us too, and then a stalled log would stall everything.
  const child = spawn(command, args, {
    env,
    stdio: [interactive ? 0 : 'ignore', 'pipe', isatty(2) ? 2 : 'pipe'],
  });
  child.stderr?.on(
    'data',
    (bytes: Buffer) => process.stderr.writableNeedDrain || process.stderr.write(bytes),
  );
  const output = new Gathered(MAX_OUTPUT_BYTES);
  const read = async (): Promise<void> => {
    for await (const bytes of child.stdout ?? []) output.add(bytes as Buffer);
  };
  const kill = (): boolean => child.kill();
  closed.addEventListener('abort', kill);
  try {
    const ended = Promise.all([once(child, 'exit'), read()]);
    await abortable(ended, interactive ? undefined : AbortSignal.timeout(PLUGIN_TIMEOUT_MS));
  } finally {
    closed.removeEventListener('abort', kill);
    if (child.pid) child.kill('SIGKILL');
  }
  if (child.exitCode !== 0) throw new Error(String(child.exitCode ?? child.signalCode));
  return output.take();
}

function clusterInfo(cluster: Fields): Fields {
  const file = text(cluster['certificate-authority']);
  const extension = records(cluster.extensions).find(
    ({ name }) => name === 'client.authentication.k8s.io/exec',
  );
  return {
    ...Object.fromEntries(CLUSTER_INFO.map((key) => [key, cluster[key] || undefined])),
    'certificate-authority-data': file ? readFileSync(file, 'base64') : cluster['certificate-authority-data'],
    config: extension?.extension ?? null,
  };
}

function statusIn(output: Buffer): Fields {
  try {
    const reply: unknown = JSON.parse(output.toString());
    return isRecord(reply) && isRecord(reply.status) ? reply.status : {};
  } catch {
    return {};
  }
}
