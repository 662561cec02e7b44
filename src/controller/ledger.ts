import { attachmentsOf } from '../olm/classify.ts';
import { COPIED_FROM, keyOf, OPERATOR_NAMESPACE } from '../olm/names.ts';
import type { Write } from '../olm/next-write.ts';
import type { CopyRecord, CsvRecord, Metadata, NamespacedName } from '../olm/types.ts';

/** Our writes to one slot, from the first request until the cache has caught up with the last. */
interface Pending {
  inFlight: boolean;
  at: number;
  /** The watch has shown a change since the latest request began. */
  heard: boolean;
  /** Versions that our writes replaced. Each write names the version it replaces, so none lies between. */
  superseded: string[];
  /** We created the copy, and the watch has said nothing of the slot since. */
  absenceSuperseded: boolean;
  /** The copy as our last write left it, and the version whose event will say so. */
  assumed: CopyRecord | undefined;
  echo: string | undefined;
  /** Ends the wait in `echoed`. */
  wake: ((echoed: boolean) => void) | undefined;
}

type Hashes = Pick<CopyRecord, 'nonStatusCopyHash' | 'statusCopyHash'>;

/** Remembers our own writes, so that neither their echoes nor a cache behind them cause more. */
export class Ledger {
  readonly #pending = new Map<string, Pending>();
  /** Copies that the server stored differently from how we sent them. */
  readonly #settled = new Map<string, { sent: Hashes; got: Hashes }>();

  constructor(private readonly onAltered: (copy: CopyRecord) => void) {}

  /** What to plan on: the cached record, corrected by what we know. */
  view(ref: NamespacedName, cached: CsvRecord | undefined): CsvRecord | undefined {
    if (this.#pending.size === 0 && this.#settled.size === 0) return cached;
    const key = keyOf(ref);
    const pending = this.#pending.get(key);
    if (pending?.assumed && isBehind(pending, cached)) return pending.assumed;
    const settled = this.#settled.get(key);
    if (!settled || cached?.kind !== 'copy') return cached;
    const asSent = (part: keyof Hashes): string =>
      cached[part] === settled.got[part] ? settled.sent[part] : cached[part];
    return {
      ...cached,
      nonStatusCopyHash: asSent('nonStatusCopyHash'),
      statusCopyHash: asSent('statusCopyHash'),
    };
  }

  begin(ref: NamespacedName, write: Write): void {
    const key = keyOf(ref);
    const earlier = this.#pending.get(key);
    this.#pending.set(key, {
      inFlight: true,
      at: performance.now(),
      heard: false,
      superseded: earlier?.superseded ?? [],
      absenceSuperseded: earlier?.absenceSuperseded ?? !write.seen,
      assumed: earlier?.assumed,
      echo: earlier?.echo,
      wake: undefined,
    });
  }

  /** Ends a write that succeeded. Returns false if someone else has written since. */
  succeeded(
    ref: NamespacedName,
    write: Write,
    reply: Metadata | undefined,
    cached: CsvRecord | undefined,
  ): boolean {
    const key = keyOf(ref);
    const pending = this.#pending.get(key);
    if (!pending) return true;
    if (write.seen) pending.superseded.push(write.seen.observedResourceVersion);
    pending.assumed = assume(ref, write, reply);
    pending.echo = reply?.resourceVersion;
    pending.inFlight = false;
    // The echo of a write can arrive before its reply.
    return this.#resolve(key, pending, cached) === 'echo';
  }

  /** Ends a write that failed. Returns true if the copy changed meanwhile, and not by an earlier write of ours. */
  failed(ref: NamespacedName, cached: CsvRecord | undefined): boolean {
    const key = keyOf(ref);
    const pending = this.#pending.get(key);
    if (!pending) return false;
    pending.inFlight = false;
    return this.#resolve(key, pending, cached) === 'foreign' && pending.heard;
  }

  /** Says whose change a watch event shows. That is `unknown` until the write in flight has ended. */
  observe(ref: NamespacedName, cached: CsvRecord | undefined): 'echo' | 'foreign' | 'unknown' {
    const key = keyOf(ref);
    if (!cached) this.#settled.delete(key);
    const pending = this.#pending.get(key);
    if (!pending) return 'foreign';
    pending.absenceSuperseded = false;
    pending.heard = true;
    return pending.inFlight ? 'unknown' : this.#resolve(key, pending, cached);
  }

  /** Resolves to true once the watch has caught up with the slot's writes, or to false if we stop waiting. */
  echoed(ref: NamespacedName, patienceMs: number): Promise<boolean> {
    const pending = this.#pending.get(keyOf(ref));
    if (!pending) return Promise.resolve(true);
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, patienceMs, false);
      pending.wake = (echoed) => {
        clearTimeout(timer);
        resolve(echoed);
      };
    });
  }

  /** Ends every wait in `echoed`, for when the watch has stopped. */
  giveUp(): void {
    for (const { wake } of this.#pending.values()) wake?.(false);
  }

  /** Stops waiting for old echoes: a relist shows nothing of a copy that came and went. */
  expire(olderThanMs: number): void {
    const cutoff = performance.now() - olderThanMs;
    for (const [key, { inFlight, at, wake }] of this.#pending) {
      if (inFlight || at > cutoff) continue;
      this.#pending.delete(key);
      wake?.(false);
    }
  }

  #resolve(key: string, pending: Pending, cached: CsvRecord | undefined): 'echo' | 'foreign' {
    const { assumed, echo } = pending;
    const echoed = assumed && cached?.kind === 'copy' && cached.observedResourceVersion === echo;
    if (assumed && !echoed && isBehind(pending, cached)) return 'echo';
    this.#pending.delete(key);
    pending.wake?.(true);
    if (!echoed) return assumed && !echo && !cached ? 'echo' : 'foreign';

    if (
      cached.nonStatusCopyHash === assumed.nonStatusCopyHash &&
      cached.statusCopyHash === assumed.statusCopyHash
    ) {
      this.#settled.delete(key);
    } else {
      this.#settled.set(key, { sent: assumed, got: cached });
      if (assumed.statusCopyHash !== NO_STATUS) this.onAltered(assumed);
    }
    return 'echo';
  }
}

function isBehind({ superseded, absenceSuperseded }: Pending, cached: CsvRecord | undefined): boolean {
  return cached
    ? cached.kind === 'copy' && superseded.includes(cached.observedResourceVersion)
    : absenceSuperseded;
}

/** Equal to no hash: a create cannot set the status. */
const NO_STATUS = '';

/** The copy as a write that succeeded has left it. */
export function assume(
  ref: NamespacedName,
  { verb, wanted, seen }: Write,
  reply: Metadata | undefined,
): CopyRecord {
  if (!wanted || !reply) {
    const record = seen as CopyRecord;
    const finalizers = verb === 'release' ? [] : (record.attachments?.finalizers ?? []);
    return { ...record, attachments: { finalizers, ownerReferences: [], deleting: true } };
  }
  return {
    kind: 'copy',
    namespace: ref.namespace,
    name: ref.name,
    uid: reply.uid,
    copiedFrom: wanted.content.labels[COPIED_FROM],
    operatorNamespace: wanted.content.annotations[OPERATOR_NAMESPACE],
    attachments: attachmentsOf(reply),
    manager: undefined,
    changedAt: seen?.changedAt ?? 0,
    specHash: '',
    nonStatusCopyHash: wanted.nonStatusCopyHash,
    statusCopyHash: verb === 'status' ? wanted.statusCopyHash : (seen?.statusCopyHash ?? NO_STATUS),
    observedGeneration: reply.generation ?? 0,
    observedResourceVersion: reply.resourceVersion,
  };
}
