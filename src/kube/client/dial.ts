import type { Agent } from 'node:http';
import net, { type Socket } from 'node:net';
import tls, { type ConnectionOptions } from 'node:tls';

/**
 * Opens a connection. The bytes that `onBytes` gets are valid only during the call.
 * A connect that fails at once, as with no file descriptor left, calls `onError` before the promise resolves.
 */
export type Dial = (onBytes: (bytes: Buffer) => void, onError: (cause: Error) => void) => Promise<Socket>;

export type TlsOptions = Pick<ConnectionOptions, 'secureContext' | 'servername' | 'rejectUnauthorized'>;

/** KubeConfig's agents for a proxy-url: one speaks SOCKS, and the other HTTP CONNECT. */
type ProxyAgent =
  | { connect(request: { destroy(): void }, options: object): Promise<Socket> }
  | { createConnection(options: object, done: (error: Error | null, socket: Socket) => void): void };

/** Every direct connection reads into this, so receiving leaves no garbage. */
const RECEIVED = Buffer.allocUnsafeSlow(64 * 1024);

/** Nothing else would close the socket to a proxy that never answers. */
const PROXY_TIMEOUT_MS = 30_000;

export function dialer(server: URL, tlsOptions: TlsOptions, proxy: Agent | undefined): Dial {
  const secure = server.protocol === 'https:';
  const host = server.hostname.replace(/^\[|\]$/g, '');
  const name = tlsOptions.servername ?? host;
  const options = {
    ...tlsOptions,
    host,
    port: Number(server.port) || (secure ? 443 : 80),
    // SNI cannot carry an address, so the name to verify is given apart from it.
    servername: net.isIP(name) ? undefined : name,
    checkServerIdentity: (_: string, cert: tls.PeerCertificate) => tls.checkServerIdentity(name, cert),
  };
  return async (onBytes, onError) => {
    if (proxy) {
      const socket = await tunnel(proxy as unknown as ProxyAgent, options, secure);
      return socket.on('data', onBytes).on('error', onError);
    }
    const callback = (length: number): boolean => {
      onBytes(RECEIVED.subarray(0, length));
      return true;
    };
    const direct = { ...options, onread: { buffer: RECEIVED, callback } };
    const socket: Socket = secure ? tls.connect(direct) : net.connect(direct);
    return socket.on('error', onError);
  };
}

function tunnel(proxy: ProxyAgent, options: object, secureEndpoint: boolean): Promise<Socket> {
  if ('connect' in proxy) return proxy.connect({ destroy: () => undefined }, { ...options, secureEndpoint });
  return new Promise((resolve, reject) => {
    proxy.createConnection({ ...options, timeout: PROXY_TIMEOUT_MS }, (error, socket) =>
      error ? reject(error) : resolve(socket),
    );
  });
}
