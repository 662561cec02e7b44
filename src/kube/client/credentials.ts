import { readFileSync } from 'node:fs';
import type { Agent, OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { createSecureContext, type SecureContext, type SecureContextOptions } from 'node:tls';
// The package's index also loads every generated API client, which costs about 50 MiB.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { dialer } from './dial.ts';
import { ConfigError, messageOf } from '../errors.ts';
import { runExecPlugin, type ExecCredential } from './exec-plugin.ts';
import type { Connection } from './kubeconfig.ts';
import { Pool } from './pool.ts';
import { isRecord } from '../resource.ts';

export interface Authenticated {
  pool: Pool;
  /** The credentials and any impersonation, each line with its CRLF. */
  headerLines: string;
}

type Applied = Omit<RequestOptions, 'headers'> & { agent: Agent; headers: OutgoingHttpHeaders };

/** Token and certificate files are read again this often, and after a 401 or a failed connection. */
const MAX_AGE_MS = 60_000;
/** A server that rejects every credential must not have a plugin started for each request. */
const MIN_AGE_MS = 1000;

/** What each request needs to reach the server, resolved once and shared, with one pool of connections. */
export class Credentials {
  #current: Promise<Authenticated> | undefined;
  /** What `#current` has resolved to. */
  #resolved: Authenticated | undefined;
  #resolvedAt = 0;
  #stale = false;
  #plugin: ExecCredential | undefined;
  #connections: { pool: Pool; tls: string } | undefined;
  readonly #closed = new AbortController();

  constructor(private readonly connection: Connection) {}

  get(): Promise<Authenticated> {
    if (!this.#current || this.#due()) {
      this.#resolved = undefined;
      this.#resolvedAt = Infinity;
      this.#stale = true;
      this.#current = this.#resolve().finally(() => (this.#resolvedAt = performance.now()));
    }
    return this.#current;
  }

  /** What `get` would resolve to, if that takes no wait. */
  fresh(): Authenticated | undefined {
    return this.#due() ? undefined : this.#resolved;
  }

  /** The server answered 401. */
  rejected(): void {
    this.#plugin = undefined;
    this.#stale = true;
  }

  /** A connection failed: the CA may have rotated, and the idle sockets are probably dead too. */
  disconnected(): void {
    this.#stale = true;
    this.#connections?.pool.closeIdle();
  }

  close(): void {
    this.#closed.abort();
    this.#connections?.pool.close();
  }

  #due(): boolean {
    const stale = this.#stale || (this.#plugin !== undefined && this.#plugin.expiresAt <= Date.now());
    return performance.now() - this.#resolvedAt > (stale ? MIN_AGE_MS : MAX_AGE_MS);
  }

  async #resolve(): Promise<Authenticated> {
    const { server, cluster } = this.connection;
    const user = { ...this.connection.user };
    if (isRecord(user.exec)) {
      if (!this.#plugin || this.#plugin.expiresAt <= Date.now()) {
        this.#plugin = await runExecPlugin(user.exec, cluster, this.#closed.signal);
      }
      Object.assign(user, this.#plugin.user, { exec: undefined });
    }
    const applied = await applyKubeConfig(server, cluster, user);
    const headerLines = headerLinesOf(applied);
    const { agent, ca, cert, key, servername, rejectUnauthorized } = applied;
    const tls = [ca, cert, key].map(String).join('\n');
    if (this.#connections?.tls !== tls) {
      const options = {
        secureContext: secureContextOf({ ca, cert, key }),
        servername,
        ...(rejectUnauthorized === false && { rejectUnauthorized }),
      };
      this.#connections?.pool.retire();
      const proxy = cluster['proxy-url'] ? agent : undefined;
      this.#connections = { pool: new Pool(dialer(server, options, proxy)), tls };
    }
    this.#stale = false;
    return (this.#resolved = { pool: this.#connections.pool, headerLines });
  }
}

function headerLinesOf({ headers, auth }: Applied): string {
  const basic = auth ? { Authorization: `Basic ${Buffer.from(auth).toString('base64')}` } : {};
  let lines = '';
  for (const [name, values = []] of Object.entries({ ...basic, ...headers })) {
    for (const value of [values].flat()) {
      if (/\p{Cc}/u.test(String(value))) throw unusable(`the ${name} header would hold a control character`);
      lines += `${name}: ${value}\r\n`;
    }
  }
  return lines;
}

function unusable(why: string): ConfigError {
  return new ConfigError(`cannot load the cluster's certificates or credentials: ${why}`);
}

function secureContextOf(material: Pick<SecureContextOptions, 'ca' | 'cert' | 'key'>): SecureContext {
  if (material.ca && !String(material.ca).includes('-----BEGIN')) {
    throw unusable('the certificate authority is not a PEM certificate');
  }
  try {
    return createSecureContext(material);
  } catch (error) {
    throw unusable(messageOf(error));
  }
}

async function applyKubeConfig(
  server: URL,
  cluster: Record<string, unknown>,
  user: Record<string, unknown>,
): Promise<Applied> {
  const proxy = cluster['proxy-url'];
  if (
    proxy &&
    !(typeof proxy === 'string' && /^(https?|socks5h?):$/.test(URL.parse(proxy)?.protocol ?? ''))
  ) {
    throw new ConfigError('proxy-url in the kubeconfig is not an http, https or socks5 URL');
  }
  const plain = server.protocol === 'http:';
  const headers: OutgoingHttpHeaders = {};
  const options: RequestOptions = { headers };
  try {
    // KubeConfig knows neither tokenFile nor impersonated groups.
    const token = typeof user.tokenFile === 'string' ? readFileSync(user.tokenFile, 'utf8') : user.token;
    if (Array.isArray(user['as-groups'])) headers['Impersonate-Group'] = user['as-groups'].map(String);
    if (typeof user['as-uid'] === 'string') headers['Impersonate-Uid'] = user['as-uid'];
    const insecure = plain || cluster['insecure-skip-tls-verify'];
    const config = new KubeConfig();
    config.loadFromString(
      JSON.stringify({
        'current-context': 'it',
        contexts: [{ name: 'it', context: { cluster: 'it', user: 'it' } }],
        clusters: [
          {
            name: 'it',
            cluster: { ...cluster, server: server.origin, 'insecure-skip-tls-verify': insecure },
          },
        ],
        users: [{ name: 'it', user: { ...user, token: typeof token === 'string' ? token.trim() : token } }],
      }),
    );
    await config.applyToHTTPSOptions(options);
  } catch (cause) {
    // An auth provider's output, quoted by a JSON error, would hold the credential.
    throw unusable(cause instanceof SyntaxError ? 'the auth provider did not print JSON' : messageOf(cause));
  }
  if (plain && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(server.hostname)) {
    // Credentials never cross a network in clear text.
    delete headers.Authorization;
    delete options.auth;
  }
  return options as Applied;
}
