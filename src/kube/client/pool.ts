import type { Socket } from 'node:net';
import type { Dial } from './dial.ts';
import { ReplyReader, type ReplyHandler } from './reply-reader.ts';

/** One request, and what is told of its reply. It ends in one call of `onEnd` or `onError`, unless it is cut off. */
export interface Exchange extends ReplyHandler {
  /** The request as it goes on the wire. */
  readonly pieces: readonly (string | Buffer)[];
  onEnd(): void;
  /** `stale`: the connection had been idle, and broke before any byte of the reply. */
  onError(cause: unknown, stale: boolean): void;
}

/** TCP probes on a quiet connection keep it in the tables of NAT gateways and load balancers. */
const KEEP_ALIVE_MS = 15_000;

/**
 * Keep-alive HTTP/1.1 connections to one server, as many as there are requests at once.
 * They never keep the process alive: whoever sends a request holds a timer for it.
 */
export class Pool {
  readonly #all = new Set<Channel>();
  #idle: Channel[] = [];
  #retired = false;

  constructor(private readonly dial: Dial) {}

  /** Returns a function that cuts the exchange off, after which nothing more is told of it. */
  send(exchange: Exchange): () => void {
    const channel = this.#idle.pop() ?? this.#open();
    channel.send(exchange);
    return () => channel.cutOff(exchange);
  }

  closeIdle(): void {
    for (const channel of this.#idle.splice(0)) channel.close();
  }

  /** Closes each connection as soon as it is idle. */
  retire(): void {
    this.#retired = true;
    this.closeIdle();
  }

  close(): void {
    this.#retired = true;
    for (const channel of this.#all) channel.close(new Error('the client was closed'));
  }

  #open(): Channel {
    const channel: Channel = new Channel(this.dial, {
      onIdle: () => (this.#retired ? channel.close() : this.#idle.push(channel)),
      onClosed: () => {
        this.#all.delete(channel);
        this.#idle = this.#idle.filter((other) => other !== channel);
      },
    });
    this.#all.add(channel);
    return channel;
  }
}

/** One connection, which carries one exchange at a time. */
class Channel {
  #socket: Socket | undefined;
  #current: { exchange: Exchange; reader: ReplyReader } | undefined;
  /** A reply has ended here, and nothing has been heard since. */
  #rested = false;
  #closed = false;

  constructor(
    dial: Dial,
    private readonly owner: { onIdle: () => unknown; onClosed: () => void },
  ) {
    const broken = (cause: unknown): void => this.close(cause, this.#rested);
    dial((bytes) => this.#receive(bytes), broken).then((socket) => this.#attach(socket), broken);
  }

  send(exchange: Exchange): void {
    this.#current = { exchange, reader: new ReplyReader(exchange) };
    this.#write();
  }

  cutOff(exchange: Exchange): void {
    if (this.#current?.exchange !== exchange) return;
    this.#current = undefined;
    this.close();
  }

  close(cause?: unknown, stale = false): void {
    if (this.#closed) return;
    const exchange = this.#current?.exchange;
    this.#closed = true;
    this.#current = undefined;
    this.#socket?.destroy();
    this.owner.onClosed();
    exchange?.onError(cause, stale);
  }

  #attach(socket: Socket): void {
    const hangUp = (): void => this.close(new Error('the server closed it'), this.#rested);
    this.#socket = socket
      .on('end', () => (this.#current?.reader.endsAtClose ? this.#end() : hangUp()))
      .on('close', hangUp);
    if (this.#closed) socket.destroy();
    else socket.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_MS).unref();
    this.#write();
  }

  #write(): void {
    const socket = this.#socket;
    if (!socket || !this.#current) return;
    socket.cork();
    for (const piece of this.#current.exchange.pieces) socket.write(piece);
    socket.uncork();
  }

  #receive(bytes: Buffer): void {
    this.#rested = false;
    try {
      // Bytes that nobody asked for would be taken for the next reply.
      if (!this.#current) this.close();
      else if (this.#current.reader.push(bytes)) this.#end();
    } catch (cause) {
      this.close(cause);
    }
  }

  #end(): void {
    if (!this.#current) return;
    const { exchange, reader } = this.#current;
    this.#current = undefined;
    this.#rested = true;
    // After an early refusal the server may never read the rest of the request.
    if (reader.reusable && !this.#socket?.writableLength) this.owner.onIdle();
    else this.close();
    exchange.onEnd();
  }
}
