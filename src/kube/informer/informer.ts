import { ApiError, ConnectionError, hasCode, MalformedError } from '../errors.ts';
import type { KubeObject } from '../resource.ts';
import type { Freshness, Source, WatchEvent } from './source.ts';
import { Store, type Named } from './store.ts';
import { backoff, sleep } from '../timing.ts';

/** Turns an object into what is kept of it. Returning `previous` says that nothing of interest changed. */
export type Transform<T> = (object: KubeObject, previous: T | undefined, bytes: number) => T;

export type InformerNotice =
  | { kind: 'listed'; again: boolean }
  | { kind: 'expired' }
  | { kind: 'failed'; error: unknown; failures: number }
  | { kind: 'recovered' };

export interface InformerOptions<T> {
  source: Source;
  transform: Transform<T>;
  storeBy: keyof Named;
  /** For a kind that may be absent, and then has no objects. Once it has been listed, a 404 needs this to agree. */
  confirmAbsent?: (signal: AbortSignal) => Promise<boolean>;
  /** The first list comes from etcd, not from a cache that may lag. */
  consistent?: boolean;
  onChange: (before: T | undefined, after: T | undefined) => void;
  onNotice: (notice: InformerNotice) => void;
}

const BACKOFF_BASE_MS = 200;
const BACKOFF_CAP_MS = 30_000;
/** For failures that cost the server next to nothing, where noticing the recovery matters more. */
const CHEAP_BACKOFF_CAP_MS = 4000;
/** A watch that ends sooner than this, with nothing delivered, is not reopened at once. */
const SHORT_WATCH_MS = 900;
/** A watch that lasted this long ends a run of failures, however it closed. */
const STABLE_WATCH_MS = 10_000;

/** Lists, then watches, keeping a store that only ever holds a complete view. */
export class Informer<T extends Named> {
  store: Store<T>;
  /** The store holds a complete view, though an old one while `failure` is set. */
  synced = false;
  /** The latest error, and when the run of failures began. */
  failure: { error: unknown; since: number } | undefined;
  /** When the server last sent anything, and when the loop last moved, on the monotonic clock. */
  heardAt = performance.now();
  activeAt = performance.now();

  #version: string | undefined;
  #mustList = true;
  #everListed = false;
  #failures = 0;

  constructor(private readonly options: InformerOptions<T>) {
    this.store = new Store(options.storeBy);
  }

  async run(signal: AbortSignal): Promise<void> {
    for (;;) {
      this.activeAt = performance.now();
      try {
        if (this.#mustList) await this.list(signal);
        if (this.#version === undefined) await sleep(backoff(1, CHEAP_BACKOFF_CAP_MS, Infinity), signal);
        else await this.#watch(this.#version, signal);
      } catch (error) {
        if (!signal.aborted) await sleep(this.#failed(error), signal);
      }
      if (signal.aborted) return;
    }
  }

  /** Replaces the store with a complete list and reports what differs, deletions included. */
  async list(signal: AbortSignal): Promise<void> {
    const { store, version } = await this.#read(this.#freshness(), signal);
    const old = this.store;
    const again = this.#everListed;
    const stillAbsent = again && version === undefined && this.#version === undefined;
    this.store = store;
    this.#version = version;
    this.#mustList = version === undefined;
    this.#everListed = this.synced = true;
    this.#heard();
    for (const before of old.values()) if (!store.get(before)) this.options.onChange(before, undefined);
    for (const after of store.values()) {
      const before = old.get(after);
      if (before !== after) this.options.onChange(before, after);
    }
    if (version === undefined) this.#recovered();
    if (!stillAbsent) this.options.onNotice({ kind: 'listed', again });
  }

  #freshness(): Freshness {
    if (this.#version !== undefined) return { kind: 'notOlderThan', version: this.#version };
    return { kind: this.options.consistent ? 'latest' : 'any' };
  }

  async #read(freshness: Freshness, signal: AbortSignal): Promise<{ store: Store<T>; version?: string }> {
    const store = new Store<T>(this.options.storeBy);
    try {
      const onItem = (object: KubeObject, bytes: number): void => {
        this.#heard();
        store.set(this.options.transform(object, this.store.get(keyOf(object)), bytes));
      };
      return { store, version: await this.options.source.list(freshness, onItem, signal) };
    } catch (error) {
      const { confirmAbsent, storeBy } = this.options;
      if (
        confirmAbsent &&
        hasCode(error, 404) &&
        (this.#version === undefined || (await confirmAbsent(signal)))
      ) {
        return { store: new Store(storeBy) };
      }
      // The server ends any list after a minute, so one that is too long for that has to come in pages.
      const cutOff = error instanceof ConnectionError && !store.values().next().done;
      // 504 is "Too large resource version": the server's cache is behind what we have seen.
      if (freshness.kind !== 'latest' && (cutOff || hasCode(error, 410, 504)))
        return this.#read({ kind: 'latest' }, signal);
      throw error;
    }
  }

  async #watch(version: string, signal: AbortSignal): Promise<void> {
    const startedAt = performance.now();
    try {
      await this.options.source.watch(version, (event) => this.#apply(event), signal);
    } catch (error) {
      const progressed = this.#version !== version && error instanceof ConnectionError;
      if (progressed || this.heardAt - startedAt > STABLE_WATCH_MS) this.#failures = 0;
      throw error;
    }
    this.#heard();
    if (this.#version !== version || performance.now() - startedAt > SHORT_WATCH_MS) this.#failures = 0;
    else await sleep(backoff(++this.#failures, BACKOFF_BASE_MS, CHEAP_BACKOFF_CAP_MS), signal);
  }

  #apply(event: WatchEvent): void {
    this.#heard();
    if (event.type === 'OPEN') {
      this.#recovered();
    } else if (event.type === 'BOOKMARK') {
      this.#version = event.version;
    } else {
      const key = keyOf(event.object);
      const before = this.store.get(key);
      const after =
        event.type === 'DELETED' ? undefined : this.options.transform(event.object, before, event.bytes);
      if (after) this.store.set(after);
      else this.store.delete(key);
      this.#version = event.object.metadata.resourceVersion;
      if (before !== after) this.options.onChange(before, after);
    }
  }

  /** Decides what a failure means for the view, and says how long to wait. */
  #failed(error: unknown): number {
    this.#failures++;
    if (error instanceof MalformedError || hasCode(error, 404, 410) || isTooLarge(error))
      this.#mustList = true;
    if (hasCode(error, 404) && !this.options.confirmAbsent) this.synced = false;
    if (hasCode(error, 410) || (hasCode(error, 404) && this.options.confirmAbsent && this.#failures === 1)) {
      this.options.onNotice({ kind: 'expired' });
    } else {
      this.failure = { error, since: this.failure?.since ?? performance.now() };
      this.options.onNotice({ kind: 'failed', error, failures: this.#failures });
    }
    const unheard = error instanceof ConnectionError && this.heardAt < this.activeAt;
    const cap = unheard || hasCode(error, 401, 403, 404, 503) ? CHEAP_BACKOFF_CAP_MS : BACKOFF_CAP_MS;
    const asked = error instanceof ApiError ? (error.retryAfterMs ?? 0) : 0;
    return Math.max(asked, backoff(this.#failures, BACKOFF_BASE_MS, cap));
  }

  #heard(): void {
    this.heardAt = this.activeAt = performance.now();
  }

  #recovered(): void {
    if (this.failure === undefined) return;
    this.failure = undefined;
    this.options.onNotice({ kind: 'recovered' });
  }
}

function keyOf({ metadata }: KubeObject): Named {
  return { namespace: metadata.namespace ?? '', name: metadata.name };
}

function isTooLarge(error: unknown): boolean {
  return hasCode(error, 504) && error.message.includes('Too large resource version');
}
