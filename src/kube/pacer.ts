import type { Clock } from './clock.ts';
import { Pace } from './pace.ts';

/** `paced` tasks keep to their lane's pace, and go one at a time around a `leading` one. */
export type Pacing = 'paced' | 'leading';

interface Running {
  lane: string;
  pacing: Pacing;
  startedAt: number;
}

/** A task that has run this long may be hung, and no longer counts against its lane's pace. */
const OVERDUE_MS = 1000;
/**
 * The way stays clear for this many times as long as a leading task took. They come in bursts, and what
 * is in flight cannot be called back. So a quick server loses little, and a slow one is spared longer.
 */
const CLEAR_FOR = 4;
/** No task holds up other lanes for longer, or one lane's slow webhook would slow them all. */
const LONGEST_CLEAR_MS = 250;

/** Holds back bulk work that would only queue up in the server. */
export class Pacer {
  readonly #running = new Map<string, Running>();
  readonly #paces = new Map<string, Pace>();
  #clearUntil = 0;

  constructor(private readonly clock: Clock) {}

  /** 0 if a paced task of this lane may start. Otherwise when to ask again, unless a task ends first. */
  waitMs(lane: string): number {
    const clearMs = this.#clearMs();
    const ahead = this.#untilAged(LONGEST_CLEAR_MS, 'paced');
    if (clearMs > 0 && ahead.length > 0) return Math.min(clearMs, ...ahead);
    const own = this.#untilAged(OVERDUE_MS, 'paced', lane);
    return own.length < (this.#paces.get(lane)?.limit ?? 1) ? 0 : Math.min(...own);
  }

  started(id: string, lane: string, pacing: Pacing): void {
    this.#running.set(id, { lane, pacing, startedAt: this.clock.now() });
  }

  finished(id: string): void {
    const task = this.#running.get(id);
    if (!task) return;
    const now = this.clock.now();
    const tookMs = now - task.startedAt;
    if (task.pacing === 'leading') {
      this.#clearUntil = Math.max(this.#clearUntil, now + Math.min(LONGEST_CLEAR_MS, CLEAR_FOR * tookMs));
    } else if (this.#clearMs() === 0) {
      // A time taken beside leading tasks would pass for that of a lone one, and raise the pace.
      const pace = this.#paces.get(task.lane) ?? new Pace();
      this.#paces.set(task.lane, pace);
      pace.observe(tookMs, this.#untilAged(OVERDUE_MS, 'paced', task.lane).length);
    }
    this.#running.delete(id);
  }

  forget(lane: string): void {
    this.#paces.delete(lane);
  }

  #clearMs(): number {
    return Math.max(0, this.#clearUntil - this.clock.now(), ...this.#untilAged(LONGEST_CLEAR_MS, 'leading'));
  }

  /** How long until each such task has run for `ageMs`, for those that have not yet. */
  #untilAged(ageMs: number, pacing: Pacing, lane?: string): number[] {
    return [...this.#running.values()]
      .filter((task) => task.pacing === pacing && (lane ?? task.lane) === task.lane)
      .map(({ startedAt }) => startedAt + ageMs - this.clock.now())
      .filter((ms) => ms > 0);
  }
}
