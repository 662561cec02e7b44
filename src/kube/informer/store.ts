export interface Named {
  /** Empty for an object outside any namespace. */
  readonly namespace: string;
  readonly name: string;
}

const EMPTY: ReadonlyMap<string, never> = new Map<string, never>();

/** Records in buckets by name or by namespace. Two levels make the index, and need no key string. */
export class Store<T extends Named> {
  readonly #buckets = new Map<string, Map<string, T>>();
  readonly #within: keyof Named;

  constructor(readonly by: keyof Named) {
    this.#within = by === 'name' ? 'namespace' : 'name';
  }

  get(key: Named): T | undefined {
    return this.#buckets.get(key[this.by])?.get(key[this.#within]);
  }

  set(record: T): void {
    let bucket = this.#buckets.get(record[this.by]);
    if (!bucket) this.#buckets.set(record[this.by], (bucket = new Map<string, T>()));
    bucket.set(record[this.#within], record);
  }

  delete(key: Named): void {
    const bucket = this.#buckets.get(key[this.by]);
    bucket?.delete(key[this.#within]);
    if (bucket?.size === 0) this.#buckets.delete(key[this.by]);
  }

  bucket(key: string): ReadonlyMap<string, T> {
    return this.#buckets.get(key) ?? EMPTY;
  }

  bucketKeys(): Iterable<string> {
    return this.#buckets.keys();
  }

  *values(): Generator<T> {
    for (const bucket of this.#buckets.values()) yield* bucket.values();
  }
}
