import http, { type Agent, type ClientRequest } from 'node:http';
import https from 'node:https';
import type { ConnectionOptions } from 'node:tls';
import { HttpProxyAgent, HttpsProxyAgent } from 'hpagent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import type { Connection } from './kubeconfig.ts';
import { hostOf, isLoopback, portOf } from './proxy.ts';
import { expecting } from './tls.ts';

const AGENT = {
  keepAlive: true,
  // TCP probes keep a quiet connection in the tables of NAT gateways and load balancers.
  keepAliveMsecs: 15_000,
  keepAliveInitialDelay: 15_000,
  // A resumed session would skip the check of the server's name.
  maxCachedSessions: 0,
};
/** Nothing else would close the socket to a proxy that never answers. */
const PROXY_TIMEOUT_MS = 30_000;
/** Room for many warnings from admission. */
const MAX_HEADER_BYTES = 256 * 1024;

/** Keep-alive connections to the server, as many as there are requests at once, under one set of certificates. */
export class Endpoint {
  readonly host: string;
  readonly description: string;
  readonly compress: boolean;
  readonly request: (method: string, path: string, headers: string[]) => ClientRequest;
  readonly #agent: Agent;

  constructor({ server, cluster }: Connection, proxy: URL | undefined, trust: ConnectionOptions) {
    this.host = server.host;
    this.description = proxy ? `${server.host} through the proxy ${proxy.host}` : server.host;
    this.compress = cluster['disable-compression'] !== true && (proxy !== undefined || !isLoopback(server));
    const given = cluster['tls-server-name'];
    const nameOf = (url: URL): string => (typeof given === 'string' ? given : hostOf(url));
    const agent = (this.#agent = agentFor(server, proxy, (url) => ({ ...trust, ...expecting(nameOf(url)) })));
    const { request } = server.protocol === 'https:' ? https : http;
    // CONNECT names an IPv6 address in brackets.
    const host = proxy?.protocol.startsWith('http') ? server.hostname : hostOf(server);
    const port = portOf(server);
    // A gateway may need the path of the server's URL in front of every request.
    const prefix = server.pathname.replace(/\/+$/, '');
    this.request = (method, path, headers) =>
      request({ agent, host, port, method, path: prefix + path, headers, maxHeaderSize: MAX_HEADER_BYTES });
  }

  closeIdle(): void {
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }

  /** Closes each connection as soon as it is idle. */
  retire(): void {
    this.#agent.maxFreeSockets = 0;
    this.closeIdle();
  }
}

function agentFor(server: URL, proxy: URL | undefined, tlsFor: (url: URL) => ConnectionOptions): Agent {
  const secure = server.protocol === 'https:';
  const options = { ...AGENT, ...tlsFor(server) } as https.AgentOptions;
  if (!proxy) return new (secure ? https : http).Agent(options);
  if (proxy.protocol.startsWith('socks')) {
    // Left to guess the scheme from the stack, this agent never finds an idle connection again.
    const told = { ...options, secureEndpoint: secure };
    // Go leaves it to the proxy to look the name up, under either scheme.
    const agent = new SocksProxyAgent(proxy.href.replace(/^socks5:/, 'socks5h:'), told);
    return Object.assign(agent, { protocol: server.protocol });
  }
  // As in Go, an https proxy is checked against the cluster's authority. hpagent sends `hostname` as SNI.
  const { protocol, port, username, password } = proxy;
  const proxyTls = tlsFor(proxy);
  return new (secure ? HttpsProxyAgent : HttpProxyAgent)({
    ...options,
    timeout: PROXY_TIMEOUT_MS,
    proxy: { protocol, port, username, password, hostname: proxyTls.servername } as URL,
    proxyRequestOptions: { ...proxyTls, hostname: hostOf(proxy) } as object,
  });
}
