import { execFile } from 'node:child_process';
import { ConfigError } from '../errors.ts';
import { isRecord } from '../resource.ts';

export interface ExecCredential {
  /** Kubeconfig user fields that stand in for the plugin. */
  user: Record<string, string | undefined>;
  expiresAt: number;
}

/** Long enough for a login in a browser. */
const PLUGIN_TIMEOUT_MS = 120_000;

const text = (value: unknown): string | undefined => (typeof value === 'string' && value ? value : undefined);
const base64 = (value: unknown): string | undefined =>
  text(value) && Buffer.from(value as string).toString('base64');

/**
 * Runs a kubeconfig's credential plugin. KubeConfig's own runner cannot be stopped, does not set
 * KUBERNETES_EXEC_INFO, and quotes the plugin's output, which holds the credential, in its errors.
 */
export async function runExecPlugin(
  exec: Record<string, unknown>,
  cluster: Record<string, unknown>,
  signal: AbortSignal,
): Promise<ExecCredential> {
  const command = text(exec.command);
  if (!command) throw new ConfigError('the exec section of the kubeconfig user has no command');
  const spec = { interactive: false, cluster: exec.provideClusterInfo === true ? cluster : undefined };
  const env: NodeJS.ProcessEnv = {
    ...process.env,
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec }),
  };
  for (const { name, value } of (Array.isArray(exec.env) ? exec.env : []).filter(isRecord)) {
    env[String(name)] = String(value);
  }
  const args = Array.isArray(exec.args) ? exec.args.map(String) : [];

  const output = await new Promise<string>((resolve, reject) => {
    const options = { env, signal, timeout: PLUGIN_TIMEOUT_MS };
    execFile(command, args, options, (error, stdout) => {
      if (!error) resolve(stdout);
      else if (error.code === 'ENOENT')
        reject(new ConfigError(`credential plugin ${command} is not installed`));
      else {
        const how = String(error.code ?? 'timed out');
        reject(new Error(`credential plugin ${command} failed (${how}): run it by hand to see why`));
      }
    }).stdin?.end();
  });

  const status = statusIn(output);
  if (!text(status.token) && !text(status.clientKeyData)) {
    throw new ConfigError(
      `credential plugin ${command} did not print an ExecCredential with a token or a key`,
    );
  }
  return {
    user: {
      token: text(status.token),
      'client-certificate-data': base64(status.clientCertificateData),
      'client-key-data': base64(status.clientKeyData),
    },
    expiresAt: Date.parse(text(status.expirationTimestamp) ?? '') || Infinity,
  };
}

function statusIn(output: string): Record<string, unknown> {
  try {
    const reply: unknown = JSON.parse(output);
    return isRecord(reply) && isRecord(reply.status) ? reply.status : {};
  } catch {
    return {};
  }
}
