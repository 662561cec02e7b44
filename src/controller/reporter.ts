import { LRUCache } from 'lru-cache';
import { formatDuration } from '../kube/duration.ts';
import { messageOf } from '../kube/errors.ts';
import { TokenBucket } from '../kube/timing.ts';
import { HOLDS, type Hold } from '../olm/intent.ts';
import { keyOf } from '../olm/names.ts';
import type { Verdict } from '../olm/planner.ts';
import type { Primary, NamespacedName } from '../olm/types.ts';
import type { Occurrence } from './events.ts';
import type { Notify } from './notices.ts';

/** As long as the API server keeps an Event, so that a lasting problem always has one. */
const REPEAT_AFTER_MS = 3_600_000;

/** Holds that every install, retarget or uninstall passes through. */
const PASSING: readonly Hold[] = ['NoPhase', 'Deleting', 'GroupMismatch'];

export const TAKEOVER_REMEDY =
  'set spec.features.disableCopiedCSVs in OLMConfig "cluster" and run with --takeover, or drop the shaping options';

/** Says each thing about a primary once, in the log and as an Event. */
export class Reporter {
  readonly #said = new LRUCache<string, true>({ max: 2000, ttl: REPEAT_AFTER_MS });
  readonly #budgets = new LRUCache<string, TokenBucket>({ max: 1000 });
  readonly #holds = new LRUCache<string, Hold>({ maxSize: 100_000, sizeCalculation: () => 1 });
  readonly #posts = new Set<Promise<void>>();

  constructor(
    private readonly notify: Notify,
    private readonly post: ((primary: Primary, occurrence: Occurrence) => Promise<void>) | undefined,
  ) {}

  hold(primary: Primary, hold: Hold | undefined): void {
    const previous = this.#holds.get(primary.uid);
    this.#holds.set(primary.uid, hold);
    const message = hold ? `copies are held (${hold}): ${HOLDS[hold]}` : 'copies are no longer held';
    if (hold && !PASSING.includes(hold)) this.#warn(primary, 'CopiesHeld', hold, message);
    else if (hold !== previous) this.#log('info', primary, hold ? 'CopiesHeld' : 'CopiesResumed', message);
  }

  conflicts({ namespace }: NamespacedName, verdict: Verdict): void {
    if (!('primary' in verdict)) return;
    const holder = verdict.primary.namespace;
    for (const loser of verdict.losers) {
      const why =
        verdict.kind === 'occupied' ? 'a real CSV has the name' : `the primary in ${holder} has the name`;
      this.#warn(
        loser,
        'CopyConflict',
        holder,
        `no copy in ${namespace}: ${why}; the copy follows when the name is free`,
      );
    }
  }

  /** The log has a line for every repair already. */
  reverted(primary: Primary, { namespace }: NamespacedName, manager: string | undefined): void {
    const message = `restored the copy in ${namespace}${manager ? ` after a change by ${manager}` : ''}`;
    this.#say('debug', primary, { type: 'Normal', reason: 'CopyReverted', key: namespace, message });
  }

  refused(primary: Primary, { namespace }: NamespacedName, why: string): void {
    this.#warn(
      primary,
      'CopyRefused',
      namespace,
      `the copy in ${namespace} was refused and will be retried: ${why}`,
    );
  }

  rejected(primary: Primary, version: string, why: string): void {
    this.#warn(
      primary,
      'CopyRejected',
      version,
      `a copy cannot be stored, and is not retried until the CSV changes: ${why}`,
    );
  }

  rival(primary: Primary, { namespace }: NamespacedName, manager: string | undefined): void {
    const who = manager
      ? `field manager ${manager} keeps changing`
      : 'another writer keeps removing all or part of';
    const message = `${who} the copy in ${namespace}; repairs are slowed until it stops`;
    this.#warn(primary, 'RivalWriter', `${namespace} ${manager ?? ''}`, message);
  }

  altered(primary: Primary, { namespace }: NamespacedName): void {
    const message = `the API server stored the copy in ${namespace} with changes, from a webhook or defaulting; they stand`;
    this.#say('info', primary, { type: 'Normal', reason: 'CopyAltered', key: '', message });
  }

  olmMayFight(primary: Primary): void {
    const message = `OLM manages this CSV with its copying on, and if running will undo shaped copies: ${TAKEOVER_REMEDY}`;
    if (this.#isNew(primary, 'OLMMayStillCopy', '')) this.#log('warn', primary, 'OLMMayStillCopy', message);
  }

  olmFights(primary: Primary, pauseMs: number): void {
    const message = `OLM is still copying and undoes shaped copies, so writes pause for ${formatDuration(pauseMs)}: ${TAKEOVER_REMEDY}`;
    this.#warn(primary, 'OLMStillCopying', '', message);
  }

  async flush(): Promise<void> {
    await Promise.all(this.#posts);
  }

  #warn(primary: Primary, reason: string, key: string, message: string): void {
    this.#say('warn', primary, { type: 'Warning', reason, key, message });
  }

  #say(level: 'debug' | 'info' | 'warn', primary: Primary, occurrence: Occurrence): void {
    const { reason, key, message } = occurrence;
    if (!this.#isNew(primary, reason, key)) return;
    this.#log(level, primary, reason, message);
    const post = this.post?.(primary, occurrence)
      .catch((error: unknown) => {
        this.#said.delete(`${primary.uid} ${reason} ${key}`);
        this.#log('info', primary, reason, `could not record the Event: ${messageOf(error)}`);
      })
      .finally(() => post && this.#posts.delete(post));
    if (post) this.#posts.add(post);
  }

  #isNew(primary: Primary, reason: string, key: string): boolean {
    const topic = `${primary.uid} ${reason}`;
    if (this.#said.has(`${topic} ${key}`)) return false;
    // client-go's limit on Events about one object: 25 at once, then one in five minutes.
    const budget = this.#budgets.get(topic) ?? new TokenBucket(1 / 300, 25);
    this.#budgets.set(topic, budget);
    if (!budget.tryTake()) return false;
    this.#said.set(`${topic} ${key}`, true);
    return true;
  }

  #log(level: 'debug' | 'info' | 'warn', primary: Primary, reason: string, message: string): void {
    this.notify({ kind: 'report', level, primary: keyOf(primary), reason, message });
  }
}
