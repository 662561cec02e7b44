import type { Client } from '../kube/client/client.ts';
import { ConfigError, hasCode, messageOf } from '../kube/errors.ts';
import type { Policy } from '../olm/policy.ts';
import type { NamespacedName } from '../olm/types.ts';
import { Informers } from '../view/informers.ts';
import { Inspector, isRight, type Standing } from './inspect.ts';
import { csvTransform } from '../view/transform.ts';

export interface Goal {
  /** Every primary when absent. */
  primary?: NamespacedName | undefined;
  /** The primary and its copies are to be gone. */
  gone?: boolean;
}

export interface Convergence {
  right: number;
  outstanding: Standing[];
  /** The primary does not exist. That is no success, since a typo or a slow install would pass. */
  absent: boolean;
}

/**
 * Watches until the goal is met or the signal aborts, and says how things stood then.
 * Throws if there was no complete view to judge by.
 */
export async function converge(
  client: Client,
  policy: Policy,
  goal: Goal,
  signal: AbortSignal,
): Promise<Convergence> {
  const { primary, gone = false } = goal;
  const stop = new AbortController();
  const standings = new Map<string, Standing[]>();
  let dirty: Set<string> | undefined;
  let scheduled: NodeJS.Immediate | undefined;
  let fatal: unknown;

  const judge = (): Convergence => {
    if (!dirty) standings.clear();
    for (const name of dirty ?? cache.index.names()) standings.set(name, inspector.inspect(name));
    dirty = new Set();
    const all = [...standings.values()]
      .flat()
      .filter(({ namespace }) => !primary || namespace === primary.namespace);
    return {
      right: all.reduce((sum, { copies }) => sum + copies.right, 0),
      outstanding: gone ? all : all.filter((standing) => !isRight(standing)),
      absent: primary !== undefined && !gone && !all.some(({ exists }) => exists),
    };
  };
  const failure = (): unknown => [...cache.watches.values()].find((watch) => watch.failure)?.failure?.error;
  let met: Convergence | undefined;
  const schedule = (): void => {
    scheduled ??= setImmediate(() => {
      scheduled = undefined;
      if (!cache.synced || met) return;
      const result = judge();
      if (result.outstanding.length > 0 || result.absent) return;
      met = result;
      stop.abort();
    });
  };

  const cache: Informers = new Informers(client, {
    transform: csvTransform(policy.stamp),
    // A cached list could predate the change that the caller has just made.
    consistent: true,
    name: primary?.name,
    onChange: (change) => {
      if (change.kind === 'csv') dirty?.add(change.ref.name);
      else dirty = undefined;
      schedule();
    },
    onNotice: (_, notice) => {
      if (
        notice.kind === 'failed' &&
        (notice.error instanceof ConfigError || hasCode(notice.error, 401, 403))
      ) {
        fatal = notice.error;
        stop.abort();
      }
      schedule();
    },
  });
  const inspector = new Inspector(cache.index, policy);

  const abort = (): void => stop.abort();
  signal.throwIfAborted();
  signal.addEventListener('abort', abort);
  await cache.run(stop.signal);
  signal.removeEventListener('abort', abort);
  clearImmediate(scheduled);

  if (met) return met;
  if (fatal) throw fatal as Error;
  if (cache.synced && !failure()) return judge();
  const why = failure() ? messageOf(failure()) : 'the API server has not answered';
  throw new Error(`${messageOf(signal.reason)} without a complete view of the cluster: ${why}`);
}
