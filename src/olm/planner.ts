import { sourceOf } from './classify.ts';
import { intentOf, type Intent, type Targets } from './intent.ts';
import { TAKEOVER_SOURCE } from './names.ts';
import { nextWrite, type Write } from './next-write.ts';
import { excludes, type Policy } from './policy.ts';
import { project } from './project.ts';
import { matches } from './selector.ts';
import type {
  CopyRecord,
  CsvRecord,
  Group,
  NamespaceRecord,
  Primary,
  NamespacedName,
  WantedCopy,
  Lister,
} from './types.ts';

/** What belongs in one slot. `losers` want the slot too, and are in conflict. */
export type Verdict = { losers: readonly Primary[] } & (
  | { kind: 'wanted'; primary: Primary; wanted: WantedCopy }
  | { kind: 'held'; primary: Primary }
  /** A real CSV has the name. */
  | { kind: 'occupied'; primary: Primary }
  | { kind: 'unwanted' }
  /** The namespace is missing or terminating. */
  | { kind: 'closed' }
  /** Under takeover: still OLM's business. */
  | { kind: 'olm' }
);

export interface Plan {
  verdict: Verdict;
  write: Write | undefined;
}

const NOBODY: readonly Primary[] = [];

/** Decides what each slot should hold. Pure: what it remembers only saves it from working things out twice. */
export class Planner {
  readonly #known = new WeakMap<
    Primary,
    { group: Group | undefined; groups: number; intent: Intent; wanted?: WantedCopy }
  >();

  constructor(readonly policy: Policy) {}

  plan(lister: Lister, ref: NamespacedName, seen: CsvRecord | undefined): Plan {
    const verdict = this.#judge(lister, ref, seen);
    const copy = seen?.kind === 'copy' ? seen : undefined;
    if (verdict.kind === 'wanted') return { verdict, write: nextWrite(verdict.wanted, copy) };
    return { verdict, write: verdict.kind === 'unwanted' ? nextWrite(undefined, copy) : undefined };
  }

  intent(lister: Lister, primary: Primary): Intent {
    const groups = lister.groupsIn(primary.namespace);
    const group = groups.values().next().value;
    let known = this.#known.get(primary);
    if (!known || known.group !== group || known.groups !== groups.size) {
      known = { group, groups: groups.size, intent: intentOf(primary, groups) };
      this.#known.set(primary, known);
    }
    return known.intent;
  }

  /** Every namespace in which a copy of this name is or may be wanted. */
  namespacesFor(lister: Lister, name: string): Iterable<string> {
    const namespaces = new Set<string>();
    for (const primary of lister.primariesNamed(name).values()) {
      const { targets } = this.intent(lister, primary);
      if (targets && targets.kind !== 'listed') return lister.namespaces().keys();
      for (const target of targets?.namespaces ?? [])
        if (target !== primary.namespace) namespaces.add(target);
    }
    for (const csv of lister.csvsNamed(name).values()) if (csv.kind === 'copy') namespaces.add(csv.namespace);
    return namespaces;
  }

  #judge(lister: Lister, ref: NamespacedName, seen: CsvRecord | undefined): Verdict {
    const namespace = lister.namespaces().get(ref.namespace);
    if (!namespace || namespace.terminating) return { kind: 'closed', losers: NOBODY };
    const primaries = lister.primariesNamed(ref.name);
    const incumbent = seen?.kind === 'copy' ? incumbentOf(seen, primaries) : undefined;

    const claimants: Primary[] = [];
    let holder: Primary | undefined;
    let targetedByOlm = false;
    for (const primary of primaries.values()) {
      if (primary.namespace === ref.namespace) continue;
      const { kind, targets } = this.intent(lister, primary);
      if (targets ? !this.#includes(lister, targets, namespace) : primary !== incumbent) continue;
      if (kind === 'active') claimants.push(primary);
      else if (!holder || primary === incumbent) holder = primary;
      if (targets && targets.kind !== 'all' && (kind === 'active' || primary === incumbent))
        targetedByOlm = true;
    }
    if (this.policy.takeover && (targetedByOlm || !this.takesOver(lister, ref.namespace))) {
      return { kind: 'olm', losers: NOBODY };
    }
    if (seen?.kind === 'primary') return { kind: 'occupied', primary: seen, losers: claimants };
    if (holder && (holder === incumbent || (!seen && claimants.length === 0))) {
      return { kind: 'held', primary: holder, losers: claimants };
    }

    if (claimants.length > 1) claimants.sort((a, b) => (a.namespace < b.namespace ? -1 : 1));
    const winner = incumbent && claimants.includes(incumbent) ? incumbent : claimants[0];
    if (winner) {
      const losers = claimants.length > 1 ? claimants.filter((primary) => primary !== winner) : NOBODY;
      return { kind: 'wanted', primary: winner, wanted: this.#wanted(winner), losers };
    }
    const olmsLeftover = this.policy.takeover && seen && seen.copiedFrom !== TAKEOVER_SOURCE;
    return { kind: olmsLeftover ? 'olm' : 'unwanted', losers: NOBODY };
  }

  /** Whether OLM has stopped copying all-namespaces operators into a namespace. */
  takesOver(lister: Lister, namespace: string): boolean {
    return lister.config()?.copiesDisabled === true && !this.policy.protectedNamespaces.has(namespace);
  }

  #includes(lister: Lister, targets: Targets, namespace: NamespaceRecord): boolean {
    switch (targets.kind) {
      case 'listed':
        return targets.namespaces.has(namespace.name);
      case 'selected':
        return matches(targets.selector, namespace.labels);
      case 'all':
        return (
          (this.policy.takeover || !this.takesOver(lister, namespace.name)) &&
          !excludes(this.policy, namespace)
        );
    }
  }

  /** Only for a primary whose intent was just found active. */
  #wanted(primary: Primary): WantedCopy {
    const known = this.#known.get(primary);
    if (known?.intent.kind !== 'active') throw new Error(`${primary.name} wants no copy`);
    return (known.wanted ??= project(primary, known.intent.group.name, this.policy));
  }
}

/** A copy names its primary twice, so that damage to one mark does not orphan it. */
function incumbentOf(copy: CopyRecord, primaries: ReadonlyMap<string, Primary>): Primary | undefined {
  return primaries.get(sourceOf(copy)) ?? primaries.get(copy.operatorNamespace ?? '');
}
