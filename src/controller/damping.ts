import { LRUCache } from 'lru-cache';

export interface DampingRule {
  /** Strikes that cost nothing. After them each round waits twice as long as the last. */
  free: number;
  baseMs: number;
  capMs: number;
  /** A key is forgiven after this long, or twice its current wait, without a strike. */
  forgetMs: number;
}

/** Six writes at once, then repairs after 1, 2 and 4 s: at most 13 writes in 8 s, however fast the rival. */
export const COPY_DAMPING: DampingRule = { free: 6, baseMs: 1000, capMs: 120_000, forgetMs: 30_000 };
/** For a whole primary whose shaped copies OLM keeps undoing. */
export const OLM_DAMPING: DampingRule = { free: 1, baseMs: 60_000, capMs: 1_800_000, forgetMs: 600_000 };

interface History {
  strikes: number;
  rounds: number;
  at: number;
}

/** Slows down a fight with another writer. */
export class Damping {
  // Bounded by size and not by `max`, for which the cache would allocate everything up front.
  readonly #history = new LRUCache<string, History>({ maxSize: 100_000, sizeCalculation: () => 1 });

  constructor(private readonly rule: DampingRule) {}

  /** Records one round of the fight, which cost this many writes. */
  strike(key: string, writes = 1): void {
    const now = performance.now();
    const last = this.#current(key) ?? { strikes: 0, rounds: 0, at: now };
    const strikes = last.strikes + writes;
    // The wait settles near the rival's own pace, and does not grow against one that is slower.
    const slower = last.rounds > 0 && now - last.at > 2 * this.#delay(last);
    const rounds = strikes < this.rule.free ? 0 : Math.max(1, last.rounds + (slower ? -1 : 1));
    this.#history.set(key, { strikes, rounds, at: now });
  }

  /** Whether the key has strikes that are not forgiven yet. */
  has(key: string): boolean {
    return this.#current(key) !== undefined;
  }

  waitMs(key: string): number {
    const history = this.#current(key);
    return history ? history.at + this.#delay(history) - performance.now() : 0;
  }

  clear(): void {
    this.#history.clear();
  }

  #delay({ rounds }: History): number {
    return rounds === 0 ? 0 : Math.min(this.rule.capMs, this.rule.baseMs * 2 ** (rounds - 1));
  }

  #current(key: string): History | undefined {
    const history = this.#history.get(key);
    if (!history || performance.now() - history.at < Math.max(this.rule.forgetMs, 2 * this.#delay(history))) {
      return history;
    }
    this.#history.delete(key);
    return undefined;
  }
}
