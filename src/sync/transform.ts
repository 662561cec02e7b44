import { LRUCache } from 'lru-cache';
import type { Transform } from '../kube/informer.ts';
import type { KubeObject } from '../kube/resource.ts';
import { readCsv } from '../olm/classify.ts';
import type { CsvRecord, Stored } from '../olm/types.ts';

/** The API server has validated the metadata, and `Stored` promises nothing about the rest. */
export function stored(object: KubeObject): Stored {
  return object as Stored;
}

/** Copies of one primary have the same name and hashes, so their records share those strings. */
export function csvTransform(stamp: boolean): Transform<CsvRecord> {
  const strings = new LRUCache<string, string>({ max: 10_000 });
  const intern = (text: string): string => {
    const known = strings.get(text);
    if (known === undefined) strings.set(text, text);
    return known ?? text;
  };
  const options = { stamp, intern };
  return (object, previous) => readCsv(stored(object), previous, options);
}
