import { sourceOf } from '../olm/classify.ts';
import { isOlmManaged } from '../olm/intent.ts';
import { keyOf } from '../olm/names.ts';
import type { Planner } from '../olm/planner.ts';
import { excludes, shapesContent } from '../olm/policy.ts';
import type { CopyRecord, Primary, NamespacedName } from '../olm/types.ts';
import type { Change } from '../view/informers.ts';
import type { View } from '../view/view.ts';
import type { Cause, Notify } from './notices.ts';
import type { Reconciler } from './reconciler.ts';

/** A primary that keeps changing is gone over no more often than this, so its bursts coalesce. */
const PASS_INTERVAL_MS = 500;

/** OLM's field manager is the name of its binary. */
const OLM_MANAGER = /^olm\b/;

/** Works out which slots a change makes dirty. Primaries of one name compete, so they are gone over together. */
export class Router {
  readonly #dirtySlots = new Map<string, { ref: NamespacedName; cause: Cause }>();
  readonly #dirtyNames = new Map<string, Cause>();
  readonly #cooling = new Map<string, NodeJS.Timeout>();
  #flush: NodeJS.Immediate | undefined;

  constructor(
    private readonly index: View,
    private readonly planner: Planner,
    private readonly reconciler: Reconciler,
    private readonly notify: Notify,
  ) {}

  route(change: Change): void {
    switch (change.kind) {
      case 'csv':
        return this.#routeCsv(change);
      case 'namespace':
        for (const name of this.index.names())
          this.#markSlot({ namespace: change.namespace, name }, 'namespace');
        return;
      case 'group':
        for (const { namespace, name } of this.index.primaries()) {
          if (namespace === change.namespace) this.#markName(name, 'group');
        }
        return;
      case 'config':
        this.reconciler.truces.clear();
        return this.markAll('config');
    }
  }

  markAll(cause: Cause): void {
    for (const name of this.index.names()) this.#markName(name, cause);
  }

  close(): void {
    clearImmediate(this.#flush);
    for (const timer of this.#cooling.values()) clearTimeout(timer);
  }

  #routeCsv({ ref, before, after }: Change & { kind: 'csv' }): void {
    const origin = this.reconciler.ledger.observe(ref, after);
    if (before?.kind === 'primary' || after?.kind === 'primary') {
      this.#markName(ref.name, 'primary');
    } else if (origin === 'foreign') {
      this.#markSlot(ref, 'drift');
    } else {
      this.notify({ kind: 'avoided', reason: 'echo', count: 1 });
      // The copy may have become wanted again since our delete, while the cache still showed it as right.
      // A write in flight looks at its slot again when it ends, and can then tell a rival's delete from ours.
      if (origin === 'echo' && !after) this.#markSlot(ref, 'primary');
    }
  }

  #markSlot(ref: NamespacedName, cause: Cause): void {
    const key = keyOf(ref);
    if (cause === 'drift' || !this.#dirtySlots.has(key)) this.#dirtySlots.set(key, { ref, cause });
    this.#schedule();
  }

  #markName(name: string, cause: Cause): void {
    if (this.#dirtyNames.has(name) && cause === 'resync') return;
    this.#dirtyNames.set(name, cause);
    this.#schedule();
  }

  #schedule(): void {
    this.#flush ??= setImmediate(() => {
      this.#flush = undefined;
      for (const { ref, cause } of this.#dirtySlots.values()) this.#examineSlot(ref, cause);
      this.#dirtySlots.clear();
      for (const [name, cause] of this.#dirtyNames) if (!this.#cooling.has(name)) this.#pass(name, cause);
    });
  }

  #examineSlot(ref: NamespacedName, cause: Cause): void {
    const { verdict, write } = this.reconciler.examine(ref, cause);
    if (cause !== 'drift') return;
    if (!write && verdict.kind === 'wanted') this.notify({ kind: 'avoided', reason: 'unchanged', count: 1 });
    if (write?.seen) this.#yieldToOlm(write.seen);
  }

  #pass(name: string, cause: Cause): void {
    const { index, planner, reconciler } = this;
    this.#dirtyNames.delete(name);
    for (const primary of index.primariesNamed(name).values()) {
      const intent = planner.intent(index, primary);
      reconciler.reporter.hold(primary, intent.kind === 'held' ? intent.reason : undefined);
      if (intent.kind === 'active' && this.#mayFightOlm(primary, intent.targets.kind === 'all')) {
        reconciler.reporter.olmMayFight(primary);
      }
    }
    let unchanged = 0;
    for (const namespace of planner.namespacesFor(index, name)) {
      const { verdict, write } = reconciler.examine({ namespace, name }, cause);
      if (verdict.kind === 'wanted' && !write) unchanged++;
    }
    this.notify({ kind: 'avoided', reason: 'unchanged', count: unchanged });
    if (cause === 'resync') return;
    const timer = setTimeout(() => {
      this.#cooling.delete(name);
      if (this.#dirtyNames.has(name)) this.#schedule();
    }, PASS_INTERVAL_MS);
    this.#cooling.set(name, timer);
  }

  #mayFightOlm(primary: Primary, global: boolean): boolean {
    const { policy } = this.planner;
    if (policy.takeover || !isOlmManaged(primary) || (global && this.index.config()?.copiesDisabled))
      return false;
    return shapesContent(policy) || (global && Boolean(policy.excludeNamespace ?? policy.namespaceSelector));
  }

  /** OLM writing a copy that we shape shows that it is running and will undo every other one too. */
  #yieldToOlm(copy: CopyRecord): void {
    const { policy } = this.planner;
    const { truces, reporter } = this.reconciler;
    const primary = this.index.primariesNamed(copy.name).get(sourceOf(copy));
    const namespace = this.index.namespaces().get(copy.namespace);
    if (policy.takeover || !primary || !namespace || !OLM_MANAGER.test(copy.manager ?? '')) return;
    const key = keyOf(primary);
    if (!(shapesContent(policy) || excludes(policy, namespace)) || truces.waitMs(key) > 0) return;
    truces.strike(key);
    reporter.olmFights(primary, truces.waitMs(key));
  }
}
