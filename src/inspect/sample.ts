import type { Client } from '../kube/client/client.ts';
import { hasCode, messageOf } from '../kube/errors.ts';
import { countWrites, readServerCounters, type ServerCounters } from '../kube/request-counts.ts';
import { sleep } from '../kube/timing.ts';
import { CSVS, keyOf } from '../olm/names.ts';
import type { Change } from '../view/informers.ts';

/** This is part of audit's JSON. */
export interface Sample {
  seconds: number;
  /** Null where the API server's counters could not be used; `unavailable` then says why. */
  writes: number | null;
  writesPerSecond: number | null;
  unavailable: string | null;
  changes: number;
  /** Writes that changed nothing, where they are too many to be chance; otherwise 0. */
  wastedWrites: number;
  /** Copies that changed again and again, with no change of a primary to explain it. */
  rewritten: string[];
  hotLoop: boolean | null;
}

/** Requests in flight at either end of the sample, and ordinary conflicts, stay below this. */
const MIN_WASTED_WRITES = 10;
const MIN_UNEXPLAINED_CHANGES = 6;

/** Compares the writes that the API server counts with the changes that a watch shows. */
export class Sampler {
  #counting = false;
  #changes = 0;
  #interrupted = false;
  readonly #copyChanges = new Map<string, { name: string; count: number }>();
  readonly #primaryChanges = new Map<string, number>();

  onChange(change: Change): void {
    if (!this.#counting || change.kind !== 'csv') return;
    const { ref, before, after } = change;
    this.#changes++;
    if ((after ?? before)?.kind === 'primary') {
      this.#primaryChanges.set(ref.name, (this.#primaryChanges.get(ref.name) ?? 0) + 1);
    } else {
      this.#copyChanges.set(keyOf(ref), {
        name: ref.name,
        count: (this.#copyChanges.get(keyOf(ref))?.count ?? 0) + 1,
      });
    }
  }

  /** The CSV watch failed or expired, so it may have missed changes. */
  onGap(): void {
    this.#interrupted = true;
  }

  async measure(
    client: Client,
    ms: number,
    signal: AbortSignal,
    progress?: (line: string) => void,
  ): Promise<Sample> {
    const read = (): Promise<ServerCounters | string> =>
      readServerCounters(client, signal).catch((error: unknown) => {
        signal.throwIfAborted();
        if (!hasCode(error, 401, 403)) return `cannot read the API server's /metrics: ${messageOf(error)}`;
        return 'this user may not read the API server\'s /metrics; add to a ClusterRole: {nonResourceURLs: ["/metrics"], verbs: ["get"]}';
      });
    this.#counting = true;
    const before = await read();
    const startedAt = performance.now();
    for (let left = ms; left > 0; left = ms - (performance.now() - startedAt)) {
      progress?.(`sampling writes, ${Math.ceil(left / 1000)} s left`);
      await sleep(Math.min(left, 1000), signal);
      signal.throwIfAborted();
    }
    const seconds = (performance.now() - startedAt) / 1000;
    const after = await read();
    this.#counting = false;
    return this.#judge(seconds, this.#writesBetween(before, after));
  }

  #writesBetween(before: ServerCounters | string, after: ServerCounters | string): number | string {
    if (typeof before === 'string') return before;
    if (typeof after === 'string') return after;
    if (after.requests.length === 0) return 'its /metrics has no apiserver_request_total';
    if (before.startedAt !== after.startedAt)
      return 'the API server restarted, or two replicas answered; sample again';
    if (this.#interrupted) return 'the watch was interrupted; sample again';
    return countWrites(after, CSVS.plural) - countWrites(before, CSVS.plural);
  }

  #judge(seconds: number, counted: number | string): Sample {
    const changes = this.#changes;
    const writes = typeof counted === 'number' ? counted : null;
    const surplus = (writes ?? 0) - changes;
    const wastedWrites = surplus >= MIN_WASTED_WRITES && surplus > changes / 2 ? surplus : 0;
    // A change of a primary explains two of each copy: content, then status.
    const rewritten = [...this.#copyChanges]
      .filter(
        ([, { name, count }]) => count - 2 * (this.#primaryChanges.get(name) ?? 0) >= MIN_UNEXPLAINED_CHANGES,
      )
      .map(([key]) => key);
    const found = wastedWrites > 0 || rewritten.length > 0;
    return {
      seconds: Number(seconds.toFixed(1)),
      writes,
      writesPerSecond: writes === null ? null : Number((writes / seconds).toFixed(2)),
      unavailable: typeof counted === 'string' ? counted : null,
      changes,
      wastedWrites,
      rewritten,
      hotLoop: found || (writes === null ? null : false),
    };
  }
}
