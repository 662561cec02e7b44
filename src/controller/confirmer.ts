import { LRUCache } from 'lru-cache';
import type { Client } from '../kube/client/client.ts';
import { hasCode } from '../kube/errors.ts';
import { NAMESPACES, pathOf, type KubeObject } from '../kube/resource.ts';
import { ApiSource, asObject } from '../kube/informer/source.ts';
import { readCsv, sourceOf } from '../olm/classify.ts';
import { CSVS, GROUPS, isNamespaceName, OLM_CONFIGS } from '../olm/names.ts';
import type { Planner } from '../olm/planner.ts';
import { readGroup, readNamespace, readOlmConfig } from '../olm/read.ts';
import type { CopyRecord, NamespaceRecord, Stored, Lister } from '../olm/types.ts';
import { View, emptyStores, type Stores } from '../view/view.ts';
import { UnconfirmedError } from './failures.ts';
import type { SlotTask } from './notices.ts';
import { stored } from '../view/transform.ts';

/** A long batch of deletes is confirmed again this often, in case the primary has come back unseen. */
const MAX_AGE_MS = 10_000;

type Namespaces = ReadonlyMap<string, NamespaceRecord>;

/** Lets callers share a read, provided that it began after the time they name. */
class RecentReads<T> {
  readonly #reads = new LRUCache<string, { startedAt: number; result: Promise<T> }>({
    ttl: MAX_AGE_MS,
    ttlAutopurge: true,
  });

  async since(time: number, key: string, read: () => Promise<T>): Promise<T> {
    let recent = this.#reads.get(key);
    if (!recent || recent.startedAt < time)
      this.#reads.set(key, (recent = { startedAt: performance.now(), result: read() }));
    try {
      return await recent.result;
    } catch (error) {
      if (this.#reads.peek(key) === recent) this.#reads.delete(key);
      throw error;
    }
  }
}

/** Asks the planner again, on a live read, before a batch of deletes: any of the caches may lag. */
export class Confirmer {
  readonly #primaries = new RecentReads<{ live: Lister; needsLabels: boolean }>();
  readonly #namespaces = new RecentReads<Namespaces>();

  constructor(
    private readonly client: Client,
    private readonly planner: Planner,
    private readonly cached: Lister,
    private readonly signal: AbortSignal,
  ) {}

  /** Throws unless reads begun after the slot became dirty agree that the copy should go. */
  async confirm(copy: CopyRecord, { since, cause }: SlotTask): Promise<void> {
    const sources = [...new Set([sourceOf(copy), copy.operatorNamespace ?? ''])].filter(isNamespaceName);
    const key = `${sources.join()}/${copy.name}`;
    const { live, needsLabels } = await this.#primaries.since(since, key, () =>
      this.#readPrimaries(copy.name, sources),
    );
    // Namespaces relabelled one by one must not each cost a list of them all.
    const only = cause === 'namespace' ? copy.namespace : '';
    const namespaces = needsLabels
      ? await this.#namespaces.since(since, only, () => this.#readNamespaces(only))
      : this.cached.namespaces();
    const lister: Lister = {
      names: () => live.names(),
      csvsNamed: (name) => live.csvsNamed(name),
      primariesNamed: (name) => live.primariesNamed(name),
      groupsIn: (namespace) => live.groupsIn(namespace),
      config: () => live.config(),
      namespaces: () => namespaces,
    };
    if (this.planner.plan(lister, copy, copy).verdict.kind !== 'unwanted') {
      throw new UnconfirmedError('a live read does not confirm the delete; the cache is behind');
    }
  }

  async #readPrimaries(name: string, sources: string[]): Promise<{ live: Lister; needsLabels: boolean }> {
    const stores = emptyStores();
    const live = new View(stores);
    for (const namespace of sources) {
      const object = await this.#getCsv(namespace, name);
      const csv = object && readCsv(object, undefined, { stamp: false });
      if (csv?.kind !== 'primary') continue;
      live.csvChanged(undefined, csv);
      await this.#list(new ApiSource(this.client, GROUPS, { namespace }), (group) =>
        stores.groups.store.set(readGroup(group)),
      );
    }
    const kinds = [...live.primaries()].map((primary) => this.planner.intent(live, primary).targets?.kind);
    if (kinds.includes('all') || this.planner.policy.takeover) await this.#readConfig(stores);
    return { live, needsLabels: kinds.includes('all') || kinds.includes('selected') };
  }

  async #readNamespaces(only: string): Promise<Namespaces> {
    const namespaces = new Map<string, NamespaceRecord>();
    const selectors = only ? { fieldSelector: `metadata.name=${only}` } : undefined;
    const source = new ApiSource(this.client, NAMESPACES, { metadataOnly: true, selectors });
    await this.#list(source, (object) => namespaces.set(object.metadata.name, readNamespace(object)));
    return namespaces;
  }

  async #getCsv(namespace: string, name: string): Promise<Stored | undefined> {
    try {
      return stored(
        asObject(await this.client.json({ path: pathOf(CSVS, namespace, name), signal: this.signal })),
      );
    } catch (error) {
      // A 404 from a proxy, or for the whole kind, says nothing about this primary.
      if (hasCode(error, 404) && error.status.details?.name === name) return undefined;
      throw error;
    }
  }

  async #readConfig({ configs }: Stores): Promise<void> {
    try {
      await this.#list(new ApiSource(this.client, OLM_CONFIGS), (object) =>
        configs.store.set(readOlmConfig(object)),
      );
    } catch (error) {
      if (!hasCode(error, 404)) throw error;
    }
  }

  async #list(source: ApiSource, onItem: (object: Stored) => void): Promise<void> {
    await source.list({ kind: 'latest' }, (object: KubeObject) => onItem(stored(object)), this.signal);
  }
}
