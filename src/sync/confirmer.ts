import { LRUCache } from 'lru-cache';
import type { Client } from '../kube/client.ts';
import { hasCode } from '../kube/errors.ts';
import { NAMESPACES, pathOf, type KubeObject } from '../kube/resource.ts';
import { ApiSource, asObject } from '../kube/source.ts';
import { readCsv, sourceOf } from '../olm/classify.ts';
import { CSVS, GROUPS, isNamespaceName, OLM_CONFIGS } from '../olm/names.ts';
import type { Planner } from '../olm/planner.ts';
import { readGroup, readNamespace, readOlmConfig } from '../olm/read.ts';
import type { CopyRecord, Stored, World } from '../olm/types.ts';
import { ClusterIndex, emptyStores, type Stores } from './cluster-index.ts';
import { UnconfirmedError } from './failures.ts';
import type { SlotTask } from './notices.ts';
import { stored } from './transform.ts';

/** A long batch of deletes is confirmed again this often, in case the primary has come back unseen. */
const MAX_AGE_MS = 10_000;

/** Asks the planner again, on a live read, before a batch of deletes: any of the caches may lag. */
export class Confirmer {
  readonly #reads = new LRUCache<string, { startedAt: number; world: Promise<World> }>({
    max: 32,
    ttl: MAX_AGE_MS,
    ttlAutopurge: true,
  });

  constructor(
    private readonly client: Client,
    private readonly planner: Planner,
    private readonly cached: World,
    private readonly signal: AbortSignal,
  ) {}

  /** Throws unless a read begun after the slot became dirty agrees that the copy should go. */
  async confirm(copy: CopyRecord, { since, cause }: SlotTask): Promise<void> {
    const sources = [...new Set([sourceOf(copy), copy.operatorNamespace ?? ''])].filter(isNamespaceName);
    // Namespaces relabelled one by one must not each cost a list of them all.
    const only = cause === 'namespace' ? copy.namespace : undefined;
    const key = `${sources.join()}/${copy.name}/${only ?? ''}`;
    let read = this.#reads.get(key);
    if (!read || read.startedAt < since) {
      read = { startedAt: performance.now(), world: this.#read(copy.name, sources, only) };
      this.#reads.set(key, read);
    }
    const world = await read.world.catch((error: unknown) => {
      if (this.#reads.peek(key) === read) this.#reads.delete(key);
      throw error;
    });
    if (this.planner.plan(world, copy, copy).verdict.kind !== 'unwanted') {
      throw new UnconfirmedError('a live read does not confirm the delete; the cache is behind');
    }
  }

  async #read(name: string, sources: string[], only: string | undefined): Promise<World> {
    const stores = emptyStores();
    const live = new ClusterIndex(stores);
    for (const namespace of sources) {
      const object = await this.#getCsv(namespace, name);
      const csv = object && readCsv(object, undefined, { stamp: false });
      if (csv?.kind !== 'primary') continue;
      live.csvChanged(undefined, csv);
      await this.#list(new ApiSource(this.client, GROUPS, { namespace }), (o) =>
        stores.groups.store.set(readGroup(o)),
      );
    }
    const kinds = [...live.primaries()].map((primary) => this.planner.intent(live, primary).targets?.kind);
    if (kinds.includes('all') || this.planner.policy.takeover) await this.#readConfig(stores);
    if (kinds.includes('all') || kinds.includes('selected')) {
      const selectors = only ? { fieldSelector: `metadata.name=${only}` } : undefined;
      const source = new ApiSource(this.client, NAMESPACES, { metadataOnly: true, selectors });
      await this.#list(source, (object) => stores.namespaces.store.set(readNamespace(object)));
    } else {
      for (const namespace of this.cached.namespaces().values()) stores.namespaces.store.set(namespace);
    }
    return live;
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
