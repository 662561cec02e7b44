import type { Client } from '../kube/client/client.ts';
import { ConfigError, hasCode, messageOf } from '../kube/errors.ts';
import type { Settings } from '../olm/settings.ts';
import type { NamespacedName } from '../olm/types.ts';
import { Informers } from '../view/informers.ts';
import { Inspector, isRight, TAKEOVER_PROBLEMS, type Standing } from './inspect.ts';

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
  /** A takeover is asked for, and OLM is still copying. */
  standingDown: boolean;
}

export function isMet({ outstanding, absent, standingDown }: Convergence): boolean {
  return outstanding.length === 0 && !absent && !standingDown;
}

/**
 * Watches until the goal is met or the signal aborts, and says how things stood then.
 * Throws if there was no complete view to judge by.
 */
export async function converge(
  client: Client,
  settings: Settings,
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
    const { view, planner } = informers;
    // Whether anything is left does not depend on whose it is.
    if (!dirty) inspector = new Inspector(view, gone ? planner.olmPlanner() : planner);
    if (!dirty) standings.clear();
    for (const name of dirty ?? view.names())
      standings.set(name, inspector.inspect(name, { now: Date.now() }));
    const concerned = !primary || view.widePrimaries(primary.name).has(primary.namespace);
    const state = concerned ? inspector.planner.takeoverState(view) : 'off';
    if (state === 'foreign') throw new ConfigError(TAKEOVER_PROBLEMS.foreign);
    dirty = new Set();
    const all = [...standings.values()]
      .flat()
      .filter(({ namespace }) => !primary || namespace === primary.namespace);
    return {
      right: all.reduce((sum, { copies }) => sum + copies.right, 0),
      outstanding: gone ? all : all.filter((standing) => !isRight(standing) || standing.copies.settling > 0),
      absent: primary !== undefined && !gone && !all.some(({ exists }) => exists),
      standingDown: state === 'standing_down',
    };
  };
  const failure = (): unknown =>
    [...informers.watches.values()].find((watch) => watch.failure)?.failure?.error;
  let met: Convergence | undefined;
  const schedule = (): void => {
    scheduled ??= setImmediate(() => {
      scheduled = undefined;
      if (!informers.current || met) return;
      try {
        const result = judge();
        if (!isMet(result)) return;
        met = result;
      } catch (error) {
        fatal = error;
      }
      stop.abort();
    });
  };

  const informers: Informers = new Informers(client, {
    settings,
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
  let inspector = new Inspector(informers.view, informers.planner);

  const abort = (): void => stop.abort();
  signal.throwIfAborted();
  signal.addEventListener('abort', abort);
  await informers.run(stop.signal);
  signal.removeEventListener('abort', abort);
  clearImmediate(scheduled);

  if (met) return met;
  if (fatal) throw fatal as Error;
  if (informers.synced && !failure()) return judge();
  const why = failure() ? messageOf(failure()) : 'the API server has not answered';
  throw new Error(`${messageOf(signal.reason)} without a complete view of the cluster: ${why}`);
}
