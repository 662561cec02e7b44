import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { Credentials, type Authenticated } from './credentials.ts';
import { formatDuration } from './duration.ts';
import { ApiError, ConnectionError, messageOf, TimeoutError } from './errors.ts';
import { Gathered, LIMITS, parseBounded, parseJson } from './json-scan.ts';
import type { Connection } from './kubeconfig.ts';
import { abortable, sleep, TokenBucket } from './timing.ts';

export interface ClientOptions {
  /** Its part before the slash is the field manager that the server records. */
  userAgent: string;
  timeoutMs: number;
  /** 0 or absent: no limit. */
  qps?: number;
  onResponse?: (method: string, code: string, host: string) => void;
}

export interface Request {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string>;
  /** JSON, in pieces so that a large one can be shared between requests. */
  body?: readonly (string | Buffer)[];
  contentType?: string;
  accept?: string;
  signal?: AbortSignal | undefined;
  /** Skips the rate limit. */
  unthrottled?: boolean;
  /** Runs after every wait, just before the request is sent; throws to call it off. */
  beforeSend?: () => void;
}

export interface Receiver {
  onChunk: (chunk: Buffer) => void;
  onOpen?: () => void;
  /** Once the reply has begun it may take any time, but never be silent for longer than this. */
  silenceMs?: number;
}

/** The server closed an idle connection just as we used it again. */
class StaleSocketError extends ConnectionError {}

const SPARE_BYTES = 256 * 1024;

export class Client {
  readonly #credentials: Credentials;
  readonly #limiter: TokenBucket | undefined;
  /** Buffers for replies, used again: a dropped one is often freed only by a full collection. */
  readonly #spare: Gathered[] = [];
  readonly server: URL;
  readonly timeoutMs: number;

  constructor(
    connection: Connection,
    private readonly options: ClientOptions,
  ) {
    this.server = connection.server;
    this.timeoutMs = options.timeoutMs;
    this.#credentials = new Credentials(connection);
    if (options.qps) this.#limiter = new TokenBucket(options.qps, Math.max(1, options.qps));
  }

  /** Fails now, and not at the first request, if certificates or credentials cannot be loaded. */
  async authenticate(signal?: AbortSignal): Promise<void> {
    await abortable(this.#credentials.get(), signal);
  }

  async json(request: Request): Promise<unknown> {
    const reply = this.#spare.pop() ?? new Gathered(LIMITS.bytes);
    await this.stream(request, { onChunk: (chunk) => reply.add(chunk) });
    const bytes = reply.take();
    if (bytes.length < SPARE_BYTES) this.#spare.push(reply);
    return parseBounded(bytes);
  }

  /** Resolves when a successful reply has been received whole. */
  async stream(request: Request, receiver: Receiver): Promise<void> {
    const wait = request.unthrottled ? 0 : this.#limiter?.reserve();
    if (wait) await sleep(wait, request.signal);
    for (let retried = false; ; retried = true) {
      const auth = await abortable(this.#credentials.get(), request.signal);
      request.signal?.throwIfAborted();
      request.beforeSend?.();
      try {
        await this.#exchange(auth, request, receiver);
        return;
      } catch (error) {
        if (error instanceof ApiError && error.code === 401) this.#credentials.rejected();
        if (error instanceof ConnectionError) this.#credentials.disconnected();
        // Sending twice is safe: every write here names its object or carries a precondition.
        if (retried || !(error instanceof StaleSocketError)) throw error;
      }
    }
  }

  close(): void {
    this.#credentials.close();
  }

  #open(auth: Authenticated, request: Request): http.ClientRequest {
    const { server } = this;
    const headers: http.OutgoingHttpHeaders = {
      ...auth.headers,
      accept: request.accept ?? 'application/json',
    };
    headers['user-agent'] = this.options.userAgent;
    if (request.body) {
      headers['content-type'] = request.contentType ?? 'application/json';
      headers['content-length'] = request.body.reduce((sum, piece) => sum + Buffer.byteLength(piece), 0);
    }
    const query = request.query ? `?${new URLSearchParams(request.query).toString()}` : '';
    return (server.protocol === 'https:' ? https : http).request({
      ...auth,
      hostname: server.hostname.replace(/^\[|\]$/g, ''),
      port: server.port,
      path: server.pathname.replace(/\/+$/, '') + request.path + query,
      method: request.method ?? 'GET',
      headers,
    });
  }

  #exchange(auth: Authenticated, request: Request, receiver: Receiver): Promise<void> {
    const { host } = this.server;
    return new Promise((resolve, reject) => {
      const outgoing = this.#open(auth, request);
      let code: number | undefined;
      let done = false;
      const finish = (error?: Error): void => {
        if (done) return;
        done = true;
        clearTimeout(timer);
        request.signal?.removeEventListener('abort', abort);
        if (code === undefined) this.options.onResponse?.(outgoing.method, '<error>', host);
        if (error) reject(error);
        else resolve();
      };
      const fail = (error: unknown): void => {
        if (!done) outgoing.destroy();
        finish(error as Error);
      };
      const abort = (): void => fail(request.signal?.reason);
      const expireIn = (ms: number): NodeJS.Timeout =>
        setTimeout(() => fail(new TimeoutError(`no answer from ${host} for ${formatDuration(ms)}`)), ms);
      const broken = (cause: NodeJS.ErrnoException): void => {
        const stale =
          outgoing.reusedSocket && code === undefined && /^(ECONNRESET|EPIPE)$/.test(cause.code ?? '');
        fail(
          new (stale ? StaleSocketError : ConnectionError)(`connection to ${host}: ${messageOf(cause)}`, {
            cause,
          }),
        );
      };
      let timer = expireIn(this.timeoutMs);
      request.signal?.addEventListener('abort', abort);

      outgoing.on('error', broken).on('response', (response) => {
        code = response.statusCode ?? 0;
        this.options.onResponse?.(outgoing.method, String(code), host);
        response.on('error', broken);
        if (code < 200 || code > 299) {
          readFailure(response, finish);
          return;
        }
        if (receiver.silenceMs) {
          clearTimeout(timer);
          timer = expireIn(receiver.silenceMs);
        }
        receiver.onOpen?.();
        response.on('end', finish).on('data', (chunk: Buffer) => {
          if (done) return;
          if (receiver.silenceMs) timer.refresh();
          try {
            receiver.onChunk(chunk);
          } catch (error) {
            fail(error);
          }
        });
      });
      outgoing.cork();
      for (const piece of request.body ?? []) outgoing.write(piece);
      outgoing.end();
    });
  }
}

const MAX_FAILURE_BYTES = 1024 * 1024;

function readFailure(response: IncomingMessage, done: (error: ApiError) => void): void {
  const chunks: Buffer[] = [];
  let bytes = 0;
  response.on('data', (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes <= MAX_FAILURE_BYTES) chunks.push(chunk);
  });
  response.on('end', () => {
    let body: unknown;
    try {
      body = parseJson(Buffer.concat(chunks));
    } catch {
      // Not a Status: the code alone describes the failure.
    }
    done(new ApiError(response.statusCode ?? 0, body, response.headers['retry-after']));
  });
}

export function jsonBody(value: unknown): string[] {
  return [JSON.stringify(value)];
}
