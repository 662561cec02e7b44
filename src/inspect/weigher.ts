import { LRUCache } from 'lru-cache';
import type { Transform } from '../kube/informer/informer.ts';
import { canonicalJson } from '../olm/canonical.ts';
import { contentOf } from '../olm/read.ts';
import type { Settings } from '../olm/settings.ts';
import { shaped, type Shape } from '../olm/shape.ts';
import type { CsvRecord } from '../olm/types.ts';
import { csvTransform, stored } from '../view/transform.ts';

export interface Weight {
  storedBytes: number;
  /** Of the content alone; the server's managedFields shrink a little too. */
  slimSavesBytes: number;
}

const size = (value: unknown): number => Buffer.byteLength(canonicalJson(value));

/** The controller's transform, which also notes what each copy weighs before its content is dropped. */
export class Weigher {
  readonly weights = new WeakMap<CsvRecord, Weight>();
  readonly transform: Transform<CsvRecord>;

  constructor({ override }: Settings, onItem: () => void) {
    const shrink = csvTransform();
    const slim: Shape = override?.rules.find(({ shape }) => shape)?.shape ?? {
      copy: 'Slim',
      keep: new Set(),
    };
    const savings = new LRUCache<string, number>({ max: 1000 });
    this.transform = (object, previous, storedBytes) => {
      onItem();
      const record = shrink(object, previous, storedBytes);
      if (record.kind !== 'copy') return record;
      const key = record.nonStatusCopyHash + record.statusCopyHash;
      let slimSavesBytes = savings.get(key);
      if (slimSavesBytes === undefined) {
        const content = contentOf(stored(object));
        slimSavesBytes = Math.max(0, size(content) - size(shaped(content, slim)));
        savings.set(key, slimSavesBytes);
      }
      this.weights.set(record, { storedBytes, slimSavesBytes });
      return record;
    };
  }
}
