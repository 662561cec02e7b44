import type { Clock } from '../kube/clock.ts';
import { backoff } from '../kube/timing.ts';
import type { Write } from '../olm/next-write.ts';
import type { FailureKind } from './failures.ts';
import type { CopyTask, Drift } from './task.ts';

const BASE_MS = 100;
const CAP_MS = 120_000;
/** A write has stood if nobody undoes it for this long, or for twice the copy's wait if that is longer. */
export const STANDS_MS = 30_000;

/** Why the next write to a copy is a repeat. */
export interface Setback {
  readonly reason: FailureKind | 'rival';
  /** The server's reason, or the rival's field manager. */
  readonly detail: string | undefined;
  /** When the run of setbacks began, and how many it has had. */
  readonly since: number;
  readonly count: number;
}

interface History {
  task: CopyTask;
  verb: Write['verb'];
  /** When our last write ended. */
  at: number;
  failures: number;
  undone: number;
  waitMs: number;
  since: number | undefined;
  setback: Setback | undefined;
}

/** One backoff per copy. Nothing is terminal, and one copy's failure says nothing about another's. */
export class Backoff {
  readonly #copies = new Map<string, History>();

  constructor(private readonly clock: Clock) {}

  /**
   * Undefined for a first attempt. The wait runs from our last write, so an edit long after it is reverted
   * at once. What is `free` is too ordinary to draw on the budget: a first 409, or a first removal by another.
   */
  repeat(id: string, { verb }: Write): { setback: Setback; waitMs: number; free: boolean } | undefined {
    const last = this.#copies.get(id);
    // Whatever kept a copy from being written has no bearing on its removal.
    if (!last?.setback || (verb === 'delete' && last.verb !== 'delete')) return undefined;
    const { reason, count } = last.setback;
    return {
      setback: last.setback,
      waitMs: last.at + last.waitMs - this.clock.now(),
      free: count === 1 && (reason === 'raced' || (reason === 'rival' && verb === 'create')),
    };
  }

  setback(id: string): Setback | undefined {
    return this.#copies.get(id)?.setback;
  }

  *setbacks(): Generator<[CopyTask, Setback]> {
    for (const { task, setback } of this.#copies.values()) if (setback) yield [task, setback];
  }

  succeeded(task: CopyTask, write: Write): void {
    const last = this.#wrote(task, write);
    last.failures = 0;
    last.setback = undefined;
    if (last.undone === 0) last.since = undefined;
  }

  failed(task: CopyTask, write: Write, kind: FailureKind, message: string, retryAfterMs: number): Setback {
    const last = this.#wrote(task, write);
    last.failures++;
    const setback = this.#setBack(last, kind, message);
    last.waitMs = Math.max(last.waitMs, Math.min(retryAfterMs, CAP_MS));
    return setback;
  }

  /** Someone else has made the copy wrong. Returns whether that undid a write of ours before it had stood. */
  undone(id: string, { at, manager }: Drift): boolean {
    const last = this.#copies.get(id);
    if (!last || last.setback || at < last.at) return false;
    if (this.#hasStood(last, at)) return !this.#copies.delete(id);
    last.undone++;
    this.#setBack(last, 'rival', manager);
    return true;
  }

  /** The copy needs no write, so nothing is waiting. A rival's rounds still count until our last write has stood. */
  resolved(id: string): void {
    const last = this.#copies.get(id);
    if (!last?.setback) return;
    last.setback = undefined;
    last.failures = 0;
    if (last.undone === 0) this.#copies.delete(id);
  }

  forgetWhatHasStood(): void {
    const now = this.clock.now();
    for (const [id, last] of this.#copies)
      if (!last.setback && this.#hasStood(last, now)) this.#copies.delete(id);
  }

  #hasStood(last: History, time: number): boolean {
    return time - last.at > Math.max(STANDS_MS, last.undone > 0 ? 2 * last.waitMs : 0);
  }

  #wrote(task: CopyTask, { verb }: Write): History {
    const at = this.clock.now();
    const last = this.#copies.get(task.id);
    if (last && (last.setback ?? !this.#hasStood(last, at))) return Object.assign(last, { task, verb, at });
    const first = { task, verb, at, failures: 0, undone: 0, waitMs: 0, since: undefined, setback: undefined };
    this.#copies.set(task.id, first);
    return first;
  }

  #setBack(last: History, reason: Setback['reason'], detail: string | undefined): Setback {
    const count = last.failures + last.undone;
    last.waitMs = backoff(count, BASE_MS, CAP_MS, this.clock);
    return (last.setback = { reason, detail, count, since: (last.since ??= this.clock.now()) });
  }
}
