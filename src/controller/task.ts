import { LRUCache } from 'lru-cache';
import { keyOf } from '../olm/names.ts';
import type { NamespacedName } from '../olm/types.ts';

/** Why a copy is looked at. It is only ever reported. `resync` includes start-up and an election. */
export type Cause = 'drift' | 'namespace' | 'primary' | 'group' | 'config' | 'resync';

/** How the queue schedules it. `contested` and `retry` are repeats, which wait for the budget. */
export type TaskClass = 'repair' | 'namespace' | 'change' | 'sweep' | 'contested' | 'retry';

/** Someone else's change to a copy. */
export interface Drift {
  readonly at: number;
  readonly manager: string | undefined;
}

/** One dirty namespace of one primary. */
export interface CopyTask {
  /** The copy's key. */
  readonly id: string;
  /** The primary's key. */
  readonly lane: string;
  readonly class: TaskClass;
  readonly ref: NamespacedName;
  readonly cause: Cause;
  /** When it became dirty. */
  readonly since: number;
  /** The latest, if the write is a repair. */
  readonly drift: Drift | undefined;
  /** It was put off until OLM is done with the copy. */
  readonly awaitsOlm?: boolean;
}

const CLASS_OF: Record<Cause, TaskClass> = {
  drift: 'repair',
  namespace: 'namespace',
  primary: 'change',
  group: 'change',
  config: 'sweep',
  resync: 'sweep',
};

/** A fan-out queues a task for every target, and they can all share one string. */
const lanes = new LRUCache<string, string>({ max: 1000, memoMethod: (key) => key });

export function copyTask(
  ref: NamespacedName,
  home: string,
  cause: Cause,
  now: number,
  manager?: string,
): CopyTask {
  return {
    id: keyOf(ref),
    lane: lanes.memo(keyOf({ namespace: home, name: ref.name })),
    class: CLASS_OF[cause],
    // Not the caller's: V8 would learn that those live long, and put every one of a pass in its old space.
    ref: { namespace: ref.namespace, name: ref.name },
    cause,
    since: now,
    drift: cause === 'drift' ? { at: now, manager } : undefined,
  };
}

export function isBudgeted(task: CopyTask): boolean {
  return task.class === 'contested' || task.class === 'retry';
}

/** Drift is never merged away, so that every revert is reported as one. All else keeps its place. */
export function mergeTasks(earlier: CopyTask, later: CopyTask): CopyTask {
  if (!later.drift || later.drift === earlier.drift) return earlier;
  return { ...later, class: isBudgeted(earlier) ? earlier.class : later.class, since: earlier.since };
}
