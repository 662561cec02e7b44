import type { InformerNotice } from '../kube/informer/informer.ts';
import type { Resource } from '../kube/resource.ts';
import type { QueueNotice, Task } from '../kube/work-queue.ts';
import type { Write } from '../olm/next-write.ts';
import type { NamespacedName } from '../olm/types.ts';

/** What made a slot dirty. `resync` includes the first look after start-up or an election. */
export type Cause = 'drift' | 'namespace' | 'primary' | 'group' | 'config' | 'resync';

/** One dirty namespace of one primary, whose key is the lane. */
export interface SlotTask extends Task {
  readonly ref: NamespacedName;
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
  | { kind: 'watch'; resource: Resource; notice: InformerNotice };

export type Notify = (notice: Notice) => void;

const PRIORITY: Record<Cause, number> = {
  drift: 0,
  namespace: 1,
  primary: 2,
  group: 2,
  config: 2,
  resync: 2,
};

export function taskFor(ref: NamespacedName, source: string, cause: Cause): SlotTask {
  const id = `${ref.namespace}/${ref.name}`;
  return {
    id,
    lane: `${source}/${ref.name}`,
    priority: PRIORITY[cause],
    ref,
    cause,
    since: performance.now(),
  };
}
