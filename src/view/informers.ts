import type { Client } from '../kube/client/client.ts';
import { isServed } from '../kube/discovery.ts';
import {
  Informer,
  type InformerNotice,
  type InformerOptions,
  type Transform,
} from '../kube/informer/informer.ts';
import { NAMESPACES, type Resource } from '../kube/resource.ts';
import { ApiSource, type SourceOptions } from '../kube/informer/source.ts';
import { SharingParser } from '../kube/informer/sharing-parser.ts';
import type { Named } from '../kube/informer/store.ts';
import { untilAborted } from '../kube/timing.ts';
import { CSVS, GROUPS, OLM_CONFIGS } from '../olm/names.ts';
import { readGroup, readNamespace, readOlmConfig } from '../olm/read.ts';
import type { CsvRecord, NamespacedName } from '../olm/types.ts';
import { View } from './view.ts';
import { stored } from './transform.ts';

export type Change =
  | { kind: 'csv'; ref: NamespacedName; before: CsvRecord | undefined; after: CsvRecord | undefined }
  | { kind: 'group' | 'namespace'; namespace: string }
  | { kind: 'config' };

export interface CacheOptions {
  transform: Transform<CsvRecord>;
  watchTimeoutMs?: number;
  consistent?: boolean;
  /** Only CSVs of this name. */
  name?: string | undefined;
  /** Called in the middle of a relist too, so it should only note the change, and plan later. */
  onChange?: (change: Change) => void;
  onNotice?: (resource: Resource, notice: InformerNotice) => void;
}

export type Watch = Pick<Informer<Named>, 'synced' | 'failure' | 'heardAt' | 'activeAt' | 'run' | 'list'>;

/** Long enough for an API server to restart without costing the leader its lease on top. */
const GRACE_MS = 60_000;

/** The four informers, and the index over them. */
export class Informers {
  readonly index: View;
  readonly watches = new Map<Resource, Watch>();
  readonly #waiters: (() => void)[] = [];

  constructor(
    private readonly client: Client,
    private readonly options: CacheOptions,
  ) {
    const emit = (change: Change): void => options.onChange?.(change);
    const selectors = options.name ? { fieldSelector: `metadata.name=${options.name}` } : undefined;
    this.index = new View({
      // One stream for primaries and copies: with two, a copy could arrive first and look like an orphan.
      csvs: this.#inform<CsvRecord>(
        CSVS,
        { selectors, parse: new SharingParser().parse },
        {
          storeBy: 'name',
          transform: options.transform,
          onChange: (before, after) => {
            this.index.csvChanged(before, after);
            const { namespace, name } = (after ?? before) as CsvRecord;
            emit({ kind: 'csv', ref: { namespace, name }, before, after });
          },
        },
      ),
      groups: this.#inform(
        GROUPS,
        {},
        {
          storeBy: 'namespace',
          transform: (object) => readGroup(stored(object)),
          onChange: (before, after) => emit({ kind: 'group', namespace: (after ?? before)?.namespace ?? '' }),
        },
      ),
      namespaces: this.#inform(
        NAMESPACES,
        { metadataOnly: true },
        {
          storeBy: 'namespace',
          transform: (object) => readNamespace(stored(object)),
          onChange: (before, after) => emit({ kind: 'namespace', namespace: (after ?? before)?.name ?? '' }),
        },
      ),
      configs: this.#inform(
        OLM_CONFIGS,
        {},
        {
          storeBy: 'namespace',
          // No OLMConfig means that copies are on, so a stray 404 from a proxy would start a fan-out.
          confirmAbsent: async (signal) => !(await isServed(client, OLM_CONFIGS, signal)),
          transform: (object) => readOlmConfig(stored(object)),
          onChange: (before, after) => {
            if (Boolean(before?.copiesDisabled) !== Boolean(after?.copiesDisabled)) emit({ kind: 'config' });
          },
        },
      ),
    });
  }

  get synced(): boolean {
    for (const watch of this.watches.values()) if (!watch.synced) return false;
    return true;
  }

  /** The view is complete, and no watch has been failing for long. */
  get trusted(): boolean {
    for (const { synced, failure } of this.watches.values()) {
      if (!synced || (failure && performance.now() - failure.since > GRACE_MS)) return false;
    }
    return true;
  }

  /** Resolves to true once every informer has listed, or to false if the signal comes first. */
  async whenSynced(signal: AbortSignal): Promise<boolean> {
    if (!this.synced)
      await Promise.race([new Promise<void>((resolve) => this.#waiters.push(resolve)), untilAborted(signal)]);
    return !signal.aborted;
  }

  /** Lists and watches until the signal. */
  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([...this.watches.values()].map((watch) => watch.run(signal)));
  }

  /** Lists each kind once. CSVs come first, so that every copy's namespace is in the later list. */
  async load(signal: AbortSignal): Promise<void> {
    for (const watch of this.watches.values()) await watch.list(signal);
  }

  #inform<T extends Named>(
    resource: Resource,
    sourceOptions: SourceOptions,
    options: Pick<InformerOptions<T>, 'storeBy' | 'confirmAbsent' | 'transform' | 'onChange'>,
  ): Informer<T> {
    const { watchTimeoutMs, consistent, onNotice } = this.options;
    const informer = new Informer<T>({
      ...options,
      source: new ApiSource(this.client, resource, { ...sourceOptions, watchTimeoutMs }),
      consistent,
      onNotice: (notice) => {
        if (this.synced) for (const wake of this.#waiters.splice(0)) wake();
        onNotice?.(resource, notice);
      },
    });
    this.watches.set(resource, informer);
    return informer;
  }
}
