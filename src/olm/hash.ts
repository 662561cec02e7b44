import { LRUCache } from 'lru-cache';
import objectHash from 'object-hash';
import { canonicalJson } from './canonical.ts';
import type { Content, Fields } from './types.ts';

/** Every copy of a primary has the same small texts, and a look-up is cheaper than setting up a hash. */
const recent = new LRUCache<string, string>({
  max: 500,
  maxSize: 1024 * 1024,
  maxEntrySize: 16 * 1024,
  sizeCalculation: (_, text) => text.length,
  memoMethod: (text) => objectHash(text, { algorithm: 'sha256' }),
});

/** object-hash gets canonical text: its own walk is many times slower, and sees shared references. */
export function digest(value: unknown): string {
  return recent.memo(canonicalJson(value));
}

/** Copies that are alike share the objects parsed from them, so what follows from one is worked out once. */
export function oncePerObject<K extends object, V>(compute: (value: K) => V): (value: K) => V {
  const results = new WeakMap<K, V>();
  return (value) => {
    let result = results.get(value);
    if (result === undefined) results.set(value, (result = compute(value)));
    return result;
  };
}

export const statusHash = oncePerObject<Fields, string>(digest);

const objectDigest = oncePerObject((value) => digest([value]));

function sharedDigest(value: unknown): string {
  return typeof value === 'object' && value !== null ? objectDigest(value) : digest([value]);
}

export function bodyHash({ spec, ...others }: Fields): string {
  return sharedDigest(spec) + (Object.keys(others).length > 0 ? digest(others) : '');
}

/** Everything but the status, from a hash of the body that may have been worked out earlier. */
export function nonStatusHash(
  specHash: string,
  { labels, annotations }: Pick<Content, 'labels' | 'annotations'>,
): string {
  return digest([specHash, labels, sharedDigest(annotations)]);
}
