import type { InformerNotice } from '../kube/informer.ts';
import type { QueueNotice, Task } from '../kube/work-queue.ts';
import type { Write } from '../olm/next-write.ts';
import type { Slot } from '../olm/types.ts';

/** What made a slot dirty. `resync` includes the first look after start-up or an election. */
export type Cause = 'drift' | 'namespace' | 'primary' | 'group' | 'config' | 'resync';

/** One dirty namespace of one primary, whose key is the lane. */
export interface SlotTask extends Task {
  readonly slot: Slot;
  readonly cause: Cause;
  /** When it became dirty, on the monotonic clock. */
  readonly since: number;
}

export type FailureKind =
  /** Someone else wrote first, or the cache is behind the cluster. */
  | 'raced'
  /** Quota, admission or RBAC said no, perhaps only in this namespace. */
  | 'refused'
  /** Too large or invalid: the same request can never succeed. */
  | 'rejected'
  /** The server is away or asked us to slow down, so every other write would fail too. */
  | 'unavailable'
  | 'failed';

export type Verb = Write['verb'];

/** Everything that the controller tells the logs and the metrics. */
export type Notice =
  | { kind: 'wrote'; task: SlotTask; verb: Verb }
  | { kind: 'writeFailed'; task: SlotTask; verb: Verb; failure: FailureKind; message: string }
  | { kind: 'repaired'; task: SlotTask; verb: Verb; manager: string | undefined; tookMs: number }
  | { kind: 'avoided'; reason: 'echo' | 'unchanged' | 'damped'; count: number }
  | { kind: 'report'; level: 'debug' | 'info' | 'warn'; primary: string; reason: string; message: string }
  | { kind: 'takeover'; active: boolean }
  | { kind: 'resync' }
  | { kind: 'queue'; notice: QueueNotice }
  | { kind: 'watch'; resource: string; notice: InformerNotice; advice: string | undefined };

export type Notify = (notice: Notice) => void;

const PRIORITY: Record<Cause, number> = {
  drift: 0,
  namespace: 1,
  primary: 2,
  group: 2,
  config: 2,
  resync: 2,
};

export function taskFor(slot: Slot, source: string, cause: Cause): SlotTask {
  const id = `${slot.namespace}/${slot.name}`;
  return {
    id,
    lane: `${source}/${slot.name}`,
    priority: PRIORITY[cause],
    slot,
    cause,
    since: performance.now(),
  };
}
