export interface ReplyHandler {
  onHead(code: number, retryAfter: string | undefined): void;
  /** The bytes are valid only during the call. */
  onBody(bytes: Buffer): void;
}

/** The peer does not speak HTTP/1.1. What it sent is never quoted: a proxy's error can echo our headers. */
export class FramingError extends Error {}

type State = 'head' | 'sized' | 'untilClose' | 'chunkSize' | 'chunk' | 'chunkEnd' | 'trailer' | 'done';

/** Room for the head of a reply, with many warnings from admission in it. */
const MAX_TEXT_BYTES = 256 * 1024;
/** Text is decoded this much at a time, so that little of the body after it is. */
const WINDOW_BYTES = 512;

const NOT_HTTP = 'the reply is not HTTP/1.1';
const STATUS_LINE = /^HTTP\/1\.([01]) ([1-9]\d\d)(?:[ \r]|$)/;
const FIELDS = /\r\n(content-length|transfer-encoding|connection|retry-after):([^\r]*)/gi;
const CHUNK_SIZE = /^[\da-f]{1,12}(?:$|[ \t]*;)/i;

/** Reads one HTTP/1.1 reply as it arrives. It refuses any framing that could be read in two ways. */
export class ReplyReader {
  /** Once the reply is whole: whether the connection may carry another. */
  reusable = false;
  #state: State = 'head';
  #text = '';
  /** Bytes still to come of the body, or of its present chunk. */
  #left = 0;

  constructor(private readonly handler: ReplyHandler) {}

  /** Returns true if the reply is now whole. */
  push(bytes: Buffer): boolean {
    for (let at = 0; at < bytes.length;) {
      switch (this.#state) {
        case 'done':
          this.reusable = false;
          return true;
        case 'sized':
        case 'chunk':
        case 'untilClose':
          at = this.#readBody(bytes, at);
          break;
        case 'head':
        case 'chunkSize':
        case 'chunkEnd':
        case 'trailer':
          at = this.#readText(bytes, at);
      }
    }
    return this.#state === 'done';
  }

  /** The reply has no length, so the peer ends it by closing the connection. */
  get endsAtClose(): boolean {
    return this.#state === 'untilClose';
  }

  #readBody(bytes: Buffer, at: number): number {
    const end = Math.min(bytes.length, at + this.#left);
    this.#left -= end - at;
    if (this.#left === 0) this.#state = this.#state === 'chunk' ? 'chunkEnd' : 'done';
    this.handler.onBody(end - at === bytes.length ? bytes : bytes.subarray(at, end));
    return end;
  }

  #readText(bytes: Buffer, at: number): number {
    const terminator = this.#state === 'head' ? '\r\n\r\n' : '\r\n';
    const earlier = this.#text.length;
    const text = this.#text + bytes.toString('latin1', at, at + WINDOW_BYTES);
    const end = text.indexOf(terminator, earlier - terminator.length);
    if (end === -1) {
      if (text.length > MAX_TEXT_BYTES) throw new FramingError('the headers of the reply do not end');
      if (this.#state === 'head' && !'HTTP/1.'.startsWith(text.slice(0, 7))) throw new FramingError(NOT_HTTP);
      this.#text = text;
      return at + WINDOW_BYTES;
    }
    this.#text = '';
    if (this.#state === 'head') this.#takeHead(text.slice(0, end));
    else this.#takeLine(text.slice(0, end));
    return at + end + terminator.length - earlier;
  }

  #takeLine(line: string): void {
    if (this.#state === 'trailer') {
      if (line === '') this.#state = 'done';
    } else if (this.#state === 'chunkEnd' && line === '') {
      this.#state = 'chunkSize';
    } else if (this.#state === 'chunkSize' && CHUNK_SIZE.test(line)) {
      this.#left = parseInt(line, 16);
      this.#state = this.#left > 0 ? 'chunk' : 'trailer';
    } else {
      throw new FramingError('the reply has a malformed chunk');
    }
  }

  #takeHead(head: string): void {
    const status = STATUS_LINE.exec(head);
    const code = Number(status?.[2]);
    if (!status || code === 101) throw new FramingError(NOT_HTTP);
    // An interim reply: the real one follows.
    if (code < 200) return;

    const fields = fieldsOf(head);
    const length = fields.get('content-length');
    const encoding = fields.get('transfer-encoding');
    if (code === 204 || code === 304) {
      this.#state = 'done';
    } else if (length === undefined && encoding === undefined) {
      this.#left = Infinity;
      this.#state = 'untilClose';
    } else if (length === undefined && encoding?.toLowerCase() === 'chunked') {
      this.#state = 'chunkSize';
    } else if (encoding === undefined && /^\d{1,15}$/.test(length ?? '')) {
      this.#left = Number(length);
      this.#state = this.#left > 0 ? 'sized' : 'done';
    } else {
      throw new FramingError('the length of the reply is unclear');
    }
    this.reusable = status[1] === '1' && !this.endsAtClose && !/close/i.test(fields.get('connection') ?? '');
    this.handler.onHead(code, fields.get('retry-after'));
  }
}

/** The few header fields that matter, by lower-case name. One that is repeated becomes a list. */
function fieldsOf(head: string): Map<string, string> {
  const fields = new Map<string, string>();
  for (let field; (field = FIELDS.exec(head));) {
    const name = (field[1] as string).toLowerCase();
    const value = (field[2] as string).trim();
    const earlier = fields.get(name);
    fields.set(name, earlier === undefined ? value : `${earlier}, ${value}`);
  }
  return fields;
}
