import { LRUCache } from 'lru-cache';
import { backoff, TokenBucket } from '../kube/timing.ts';
import type { Write } from '../olm/next-write.ts';
import type { FailureKind } from './notices.ts';

const BASE_MS = { raced: 1000, refused: 1000, unavailable: 250, failed: 250 };
const CAP_MS = { raced: 30_000, refused: 120_000, unavailable: 10_000, failed: 60_000 };

/** One rejection may be that copy's own fault. This many copies, with no success, are the primary's. */
const REJECTIONS_THAT_BLOCK = 3;

/** When each failed write may be tried again. A different write to the same slot need not wait. */
export class Retries {
  readonly #refs = new Map<string, { attempt: string; failures: number; notBefore: number }>();
  /** The slots in which each request content was rejected, unless the server has accepted it anywhere. */
  readonly #rejections = new LRUCache<string, Set<string> | 'accepted'>({ max: 1000 });
  /** client-go's overall limit, so that thousands of refused copies do not add up to a flood. */
  readonly #overall = new TokenBucket(10, 100);

  /** Infinity for a write that cannot succeed until the primary or the copy changes. */
  waitMs(id: string, write: Write): number {
    const rejected = this.#rejections.get(contentOf(write));
    if (rejected instanceof Set && rejected.size >= REJECTIONS_THAT_BLOCK) return Infinity;
    const last = this.#refs.get(id);
    return last?.attempt === attemptOf(write) ? last.notBefore - performance.now() : 0;
  }

  failed(id: string, write: Write, kind: FailureKind, retryAfterMs = 0): void {
    const attempt = attemptOf(write);
    const last = this.#refs.get(id);
    const failures = last?.attempt === attempt ? last.failures + 1 : 1;
    let wait = Infinity;
    if (kind !== 'rejected') {
      const shared = kind === 'refused' || kind === 'failed' ? this.#overall.reserve() : 0;
      wait = Math.max(retryAfterMs, shared, backoff(failures, BASE_MS[kind], CAP_MS[kind]));
    } else if (write.wanted) {
      const rejected = this.#rejections.get(contentOf(write)) ?? new Set<string>();
      if (rejected !== 'accepted') this.#rejections.set(contentOf(write), rejected.add(id));
    }
    this.#refs.set(id, { attempt, failures, notBefore: performance.now() + wait });
  }

  succeeded(id: string, write: Write): void {
    // Content that could be created can be stored, whatever happens to updates of single copies.
    if (write.verb === 'create') this.#rejections.set(contentOf(write, 'update'), 'accepted');
    this.#rejections.set(contentOf(write), 'accepted');
    this.forget(id);
  }

  forget(id: string): void {
    this.#refs.delete(id);
  }
}

function contentOf({ verb, wanted }: Write, asVerb = verb): string {
  return `${asVerb} ${wanted?.nonStatusCopyHash ?? ''} ${verb === 'status' ? wanted.statusCopyHash : ''}`;
}

function attemptOf(write: Write): string {
  return `${contentOf(write)} ${write.seen?.observedResourceVersion ?? ''}`;
}
