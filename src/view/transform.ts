import type { Transform } from '../kube/informer/informer.ts';
import type { KubeObject } from '../kube/resource.ts';
import { readCsv } from '../olm/classify.ts';
import type { CsvRecord, Stored } from '../olm/types.ts';

/** The API server has validated the metadata, and `Stored` promises nothing about the rest. */
export function stored(object: KubeObject): Stored {
  return object as Stored;
}

const MAX_STRINGS = 10_000;

/** Copies of one primary have the same name and hashes, so their records share those strings. */
export function csvTransform(stamp: boolean): Transform<CsvRecord> {
  const strings = new Map<string, string>();
  const intern = (text: string): string => {
    const known = strings.get(text);
    if (known !== undefined) return known;
    if (strings.size === MAX_STRINGS) strings.clear();
    strings.set(text, text);
    return text;
  };
  const options = { stamp, intern };
  return (object, previous) => readCsv(stored(object), previous, options);
}
