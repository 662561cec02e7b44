import { readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
// The package's index also loads every generated API client, which costs about 50 MiB.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { newClusters, newUsers, type Cluster, type User } from '@kubernetes/client-node/dist/config_types.js';
import { CredentialError } from '../errors.ts';
import { isRecord } from '../resource.ts';
import type { Issued } from './exec-plugin.ts';
import type { Fields } from './kubeconfig.ts';
import type { Material } from './tls.ts';

/** The certificates, and the Authorization header if there is one. */
export async function identityOf(
  cluster: Fields,
  user: Fields,
): Promise<Material & { authorization?: string }> {
  if (cluster['certificate-authority'] && cluster['certificate-authority-data']) {
    throw new Error('certificate-authority and certificate-authority-data are both given: remove one');
  }
  // KubeConfig is asked for no agent of use: its own knows neither keep-alive nor kubectl's rules of trust.
  const direct = { ...cluster, server: 'https://unused', 'proxy-url': undefined };
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    newClusters([{ name: 'it', cluster: direct }])[0] as Cluster,
    newUsers([
      { name: 'it', user: { ...user, exec: undefined, password: user.password ?? '', token: tokenOf(user) } },
    ])[0] as User,
  );
  const headers: { Authorization?: string } = {};
  const options: RequestOptions = { headers };
  await config.applyToHTTPSOptions(options);
  const { ca, cert, key, auth } = options;
  const authorization = headers.Authorization ?? (auth && `Basic ${Buffer.from(auth).toString('base64')}`);
  return { ca, cert, key, ...(authorization && { authorization }) };
}

/** KubeConfig does not know tokenFile. It wins over a token, which stands in while it cannot be read. */
function tokenOf({ token, tokenFile }: Fields): unknown {
  try {
    if (typeof tokenFile === 'string') token = readFileSync(tokenFile, 'utf8').trim() || token;
  } catch (error) {
    if (!token) throw error;
  }
  if (tokenFile && !token) throw new Error(`the token file ${tokenFile as string} is empty`);
  return typeof token === 'string' ? token.trim() : token;
}

/** Names and values in turn. */
export function impersonation(user: Fields): string[] {
  const extra = Object.entries(isRecord(user['as-user-extra']) ? user['as-user-extra'] : {});
  const escape = (key: string): string =>
    encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29');
  return Object.entries({ User: user.as, Uid: user['as-uid'], Group: user['as-groups'] })
    .concat(extra.map(([key, values]) => [`Extra-${escape(key)}`, values]))
    .flatMap(([name, values]) =>
      [values ?? []].flat().flatMap((value) => [`Impersonate-${name}`, String(value as string | number)]),
    );
}

/** Never refreshed here: a refresh token may work only once, and kubectl needs the one in its file. */
export function oidcToken({ 'auth-provider': provider }: Fields): Issued {
  const token = isRecord(provider) && isRecord(provider.config) ? String(provider.config['id-token']) : '';
  const claims = Buffer.from(token.split('.')[1] ?? '', 'base64url').toString();
  const expiresAt = Number(/"exp"\s*:\s*([\d.e+]+)/i.exec(claims)?.[1]) * 1000;
  if (expiresAt > Date.now()) return { user: { token, 'auth-provider': undefined }, expiresAt };
  throw new CredentialError(
    "the oidc id-token in the kubeconfig has expired or is missing: run 'kubectl version' with the same kubeconfig and context to renew it, or sign in again",
  );
}
