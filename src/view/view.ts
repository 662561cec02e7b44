import { Store } from '../kube/informer/store.ts';
import { OLM_CONFIG_NAME } from '../olm/names.ts';
import type { CsvRecord, Group, NamespaceRecord, OlmConfig, Primary, Lister } from '../olm/types.ts';

/** Each store is reached through its owner, since an informer replaces it whole on a relist. */
export interface Stores {
  csvs: { readonly store: Store<CsvRecord> };
  groups: { readonly store: Store<Group> };
  namespaces: { readonly store: Store<NamespaceRecord> };
  configs: { readonly store: Store<OlmConfig> };
}

export function emptyStores(): Stores {
  return {
    csvs: { store: new Store('name') },
    groups: { store: new Store('namespace') },
    namespaces: { store: new Store('namespace') },
    configs: { store: new Store('namespace') },
  };
}

/** The planner's view of the stores. It adds one index, of primaries, and copies nothing. */
export class View implements Lister {
  readonly #primaries = new Store<Primary>('name');

  constructor(private readonly stores: Stores) {}

  /** To be called for every change to the CSV store. */
  csvChanged(before: CsvRecord | undefined, after: CsvRecord | undefined): void {
    if (after?.kind === 'primary') this.#primaries.set(after);
    else if (before?.kind === 'primary') this.#primaries.delete(before);
  }

  primaries(): Iterable<Primary> {
    return this.#primaries.values();
  }

  names(): Iterable<string> {
    return this.stores.csvs.store.bucketKeys();
  }

  csvsNamed(name: string): ReadonlyMap<string, CsvRecord> {
    return this.stores.csvs.store.bucket(name);
  }

  primariesNamed(name: string): ReadonlyMap<string, Primary> {
    return this.#primaries.bucket(name);
  }

  groupsIn(namespace: string): ReadonlyMap<string, Group> {
    return this.stores.groups.store.bucket(namespace);
  }

  namespaces(): ReadonlyMap<string, NamespaceRecord> {
    return this.stores.namespaces.store.bucket('');
  }

  config(): OlmConfig | undefined {
    return this.stores.configs.store.bucket('').get(OLM_CONFIG_NAME);
  }
}
