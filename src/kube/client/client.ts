import { Credentials, type Authenticated } from './credentials.ts';
import { formatDuration } from '../duration.ts';
import { ApiError, ConnectionError, messageOf, TimeoutError } from '../errors.ts';
import { Gathered, LIMITS, parseBounded, parseJson } from '../json-scan.ts';
import type { Connection } from './kubeconfig.ts';
import { abortable, sleep, TokenBucket } from '../timing.ts';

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
  /** The bytes are valid only during the call. */
  onChunk: (chunk: Buffer) => void;
  onOpen?: () => void;
  /** Once the reply has begun it may take any time, but never be silent for longer than this. */
  silenceMs?: number;
}

/** The server closed an idle connection just as we used it again. */
class StaleSocketError extends ConnectionError {}

const SPARE_BYTES = 256 * 1024;
const MAX_FAILURE_BYTES = 1024 * 1024;

export class Client {
  readonly #credentials: Credentials;
  readonly #limiter: TokenBucket | undefined;
  /** Buffers for replies, used again: a dropped one is often freed only by a full collection. */
  readonly #spare: Gathered[] = [];
  /** The path of the server's URL, which a gateway may need in front of every request. */
  readonly #prefix: string;
  readonly #host: string;
  readonly server: URL;
  readonly timeoutMs: number;

  constructor(
    connection: Connection,
    private readonly options: ClientOptions,
  ) {
    this.server = connection.server;
    this.#prefix = connection.server.pathname.replace(/\/+$/, '');
    this.#host = connection.server.host;
    this.timeoutMs = options.timeoutMs;
    this.#credentials = new Credentials(connection);
    if (options.qps) this.#limiter = new TokenBucket(options.qps, Math.max(1, options.qps));
  }

  /** Fails now, and not at the first request, if certificates or credentials cannot be loaded. */
  async authenticate(signal?: AbortSignal): Promise<void> {
    await abortable(this.#credentials.get(), signal);
  }

  async json(request: Request, parse: (bytes: Buffer) => unknown = parseBounded): Promise<unknown> {
    const reply = this.#spare.pop() ?? new Gathered(LIMITS.bytes);
    await this.stream(request, { onChunk: (chunk) => reply.add(chunk) });
    const bytes = reply.take();
    if (bytes.length < SPARE_BYTES) this.#spare.push(reply);
    return parse(bytes);
  }

  /** Resolves when a successful reply has been received whole. */
  async stream(request: Request, receiver: Receiver): Promise<void> {
    const wait = request.unthrottled ? 0 : this.#limiter?.reserve();
    if (wait) await sleep(wait, request.signal);
    for (let retried = false; ; retried = true) {
      const auth = this.#credentials.fresh() ?? (await abortable(this.#credentials.get(), request.signal));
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

  #serialise(auth: Authenticated, request: Request): (string | Buffer)[] {
    const { method = 'GET', path, query, body = [], accept = 'application/json' } = request;
    if (!/^\/[!-~]*$/.test(path)) throw new Error(`${JSON.stringify(path)} is not an encoded path`);
    const target = this.#prefix + path + (query ? `?${new URLSearchParams(query).toString()}` : '');
    let head =
      `${method} ${target} HTTP/1.1\r\nHost: ${this.#host}\r\n${auth.headerLines}` +
      `User-Agent: ${this.options.userAgent}\r\nAccept: ${accept}\r\n`;
    if (method !== 'GET') {
      const length = body.reduce((sum, piece) => sum + Buffer.byteLength(piece), 0);
      head += `Content-Type: ${request.contentType ?? 'application/json'}\r\nContent-Length: ${length}\r\n`;
    }
    return [`${head}\r\n`, ...body];
  }

  #exchange(auth: Authenticated, request: Request, receiver: Receiver): Promise<void> {
    const { method = 'GET', signal } = request;
    const host = this.#host;
    return new Promise((resolve, reject) => {
      const pieces = this.#serialise(auth, request);
      let answered = false;
      let done = false;
      let failure: { code: number; retryAfter: string | undefined; body: Gathered } | undefined;
      const finish = (error?: Error): void => {
        if (done) return;
        done = true;
        cutOff();
        clearTimeout(timer);
        signal?.removeEventListener('abort', abort);
        if (!answered) this.options.onResponse?.(method, '<error>', host);
        if (error) reject(error);
        else resolve();
      };
      const abort = (): void => finish(signal?.reason as Error);
      const expireIn = (ms: number): NodeJS.Timeout =>
        setTimeout(() => finish(new TimeoutError(`no answer from ${host} for ${formatDuration(ms)}`)), ms);
      let timer = expireIn(this.timeoutMs);
      signal?.addEventListener('abort', abort);

      const cutOff = auth.pool.send({
        pieces,
        onHead: (code, retryAfter) => {
          answered = true;
          this.options.onResponse?.(method, String(code), host);
          if (code > 299) {
            failure = { code, retryAfter, body: new Gathered(MAX_FAILURE_BYTES) };
            return;
          }
          if (receiver.silenceMs) {
            clearTimeout(timer);
            timer = expireIn(receiver.silenceMs);
          }
          receiver.onOpen?.();
        },
        onBody: (bytes) => {
          if (done) return;
          try {
            if (failure) return failure.body.add(bytes);
            if (receiver.silenceMs) timer.refresh();
            receiver.onChunk(bytes);
          } catch (error) {
            finish(failure ? new ApiError(failure.code, undefined, failure.retryAfter) : (error as Error));
          }
        },
        onEnd: () =>
          finish(failure && new ApiError(failure.code, statusIn(failure.body), failure.retryAfter)),
        onError: (cause, stale) => {
          const message = `connection to ${host}: ${messageOf(cause)}`;
          finish(new (stale ? StaleSocketError : ConnectionError)(message, { cause }));
        },
      });
    });
  }
}

function statusIn(body: Gathered): unknown {
  try {
    return parseJson(body.take());
  } catch {
    // Not a Status: the code alone describes the failure.
    return undefined;
  }
}

export function jsonBody(value: unknown): string[] {
  return [JSON.stringify(value)];
}
