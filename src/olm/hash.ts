import objectHash from 'object-hash';
import { canonicalJson } from './canonical.ts';
import type { Content } from './types.ts';

/** object-hash gets canonical text: its own walk is many times slower, and sees shared references. */
export function digest(value: unknown): string {
  return objectHash(canonicalJson(value), { algorithm: 'sha256' });
}

/** Everything but the status, from a spec digest that may have been worked out earlier. */
export function nonStatusHash(
  specHash: string,
  { labels, annotations }: Pick<Content, 'labels' | 'annotations'>,
): string {
  return digest([specHash, labels, annotations]);
}
