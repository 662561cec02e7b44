import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { JsonScanner, LIMITS, parseBounded, parseJson } from './json-scan.ts';
import { isRecord } from './resource.ts';

/** Inside a string the quotes would be escaped, so these bytes always start a field. */
const SPEC = Buffer.from(',"spec":{');
const ANNOTATIONS = Buffer.from('{"annotations":{');
/** A smaller value is quicker to parse than to look up. */
const MIN_BYTES = 1024;

/**
 * Parses objects and watch events, but not a spec or annotations whose bytes it has seen lately.
 * Objects that are alike then share those values, so nobody may change them.
 */
export class SharingParser {
  readonly #known = new LRUCache<Buffer, object>({
    max: 256,
    maxSize: 4 * 1024 * 1024,
    sizeCalculation: (_, bytes) => bytes.length,
  });
  /** Stands in for a value while the rest is parsed, and shows where it was. No object can contain it. */
  readonly #placeholder = randomUUID();

  readonly parse = (bytes: Buffer): unknown => {
    const spec = this.#cut(bytes, SPEC);
    const annotations = this.#cut(spec.rest, ANNOTATIONS);
    const parsed = parseBounded(annotations.rest);
    const object = isRecord(parsed) && 'type' in parsed ? parsed.object : parsed;
    const restored =
      this.#restore(object, 'spec', spec.value) &&
      this.#restore(isRecord(object) && object.metadata, 'annotations', annotations.value);
    // The first field of that name was somewhere deeper.
    return restored ? parsed : parseBounded(bytes);
  };

  #restore(owner: unknown, key: string, value: object | undefined): boolean {
    if (!value) return true;
    if (!isRecord(owner) || owner[key] !== this.#placeholder) return false;
    owner[key] = value;
    return true;
  }

  #cut(bytes: Buffer, field: Buffer): { rest: Buffer; value?: object } {
    const at = bytes.indexOf(field);
    const start = at + field.length - 1;
    const found = at === -1 || bytes.length - start < MIN_BYTES ? undefined : this.#valueAt(bytes, start);
    if (!found) return { rest: bytes };
    const pieces = [
      bytes.subarray(0, start),
      Buffer.from(`"${this.#placeholder}"`),
      bytes.subarray(found.end),
    ];
    return { rest: Buffer.concat(pieces), value: found.value };
  }

  #valueAt(bytes: Buffer, start: number): { end: number; value: object } | undefined {
    // Each known value is whole JSON, so if the bytes begin with it, it is the value here.
    for (const known of this.#known.keys()) {
      const end = start + known.length;
      if (bytes[end - 1] === known.at(-1) && known.compare(bytes, start, end) === 0) {
        return { end, value: this.#known.get(known) as object };
      }
    }
    const end = new JsonScanner(LIMITS.depth).seek(bytes, start, 0);
    if (end - start < MIN_BYTES) return undefined;
    // Not from Node's shared pool, of which a small buffer would keep a whole slab alive.
    const own = Buffer.alloc(end - start, bytes.subarray(start, end));
    const value = parseJson(own) as object;
    this.#known.set(own, value);
    return { end, value };
  }
}
