import { setMaxListeners } from 'node:events';
import type { Client } from '../kube/client/client.ts';
import { ApiError, messageOf } from '../kube/errors.ts';
import { backoff } from '../kube/timing.ts';
import { WorkQueue } from '../kube/work-queue.ts';
import { sourceOf } from '../olm/classify.ts';
import { keyOf } from '../olm/names.ts';
import type { Write } from '../olm/next-write.ts';
import type { Plan, Planner } from '../olm/planner.ts';
import type { CsvRecord, Metadata, Primary, NamespacedName, Lister } from '../olm/types.ts';
import { Confirmer } from './confirmer.ts';
import { COPY_DAMPING, Damping, OLM_DAMPING } from './damping.ts';
import { postEvent } from './events.ts';
import { classifyFailure, UnconfirmedError } from './failures.ts';
import { Ledger } from './ledger.ts';
import { taskFor, type Cause, type Notify, type SlotTask } from './notices.ts';
import { Reporter } from './reporter.ts';
import { Retries } from './retries.ts';
import { Writer } from './writer.ts';

export interface ReconcilerOptions {
  client: Client;
  planner: Planner;
  lister: Lister;
  concurrency: number;
  dryRun: boolean;
  /** Asked at the last moment before each write: the view is complete, and we lead. */
  mayWrite: () => boolean;
  notify: Notify;
}

/** `overwritten` and `outrun`: someone else changed the copy, just after our write or just before it. */
type Outcome = 'written' | 'overwritten' | 'outrun' | 'failed';

/** An echo that takes longer no longer holds up a fan-out, so a stalled watch slows it but cannot stop it. */
const ECHO_PATIENCE_MS = 1000;

/** Carries out the planner's writes, slot by slot, for one term of leadership. */
export class Reconciler {
  readonly queue: WorkQueue<SlotTask>;
  readonly ledger: Ledger;
  readonly reporter: Reporter;
  /** Primaries that are left alone for a while, by key. */
  readonly truces = new Damping(OLM_DAMPING);
  readonly #damping = new Damping(COPY_DAMPING);
  readonly #retries = new Retries();
  readonly #writer: Writer;
  readonly #confirmer: Confirmer;
  readonly #aborter = new AbortController();
  #outages = 0;
  #draining = false;

  constructor(private readonly options: ReconcilerOptions) {
    const { client, planner, lister, notify } = options;
    setMaxListeners(0, this.#aborter.signal);
    const guard = {
      signal: this.#aborter.signal,
      beforeSend: (): void => {
        if (!options.mayWrite()) throw new Error('not the leader, or the view is incomplete');
      },
    };
    this.#writer = new Writer(client, guard);
    this.#confirmer = new Confirmer(client, planner, lister, guard.signal);
    this.reporter = new Reporter(
      notify,
      options.dryRun ? undefined : (...event) => postEvent(client, guard, ...event),
    );
    this.ledger = new Ledger((copy) => {
      const primary = this.#primaryOf(copy, sourceOf(copy));
      if (primary) this.reporter.altered(primary, copy);
    });
    this.queue = new WorkQueue(
      options.concurrency,
      (task) => this.#turn(task),
      (notice) => notify({ kind: 'queue', notice }),
    );
  }

  /** Queues the slot under its primary's key if it needs a write, and says what the planner found. */
  examine(ref: NamespacedName, cause: Cause): Plan {
    const plan = this.#plan(ref);
    const { verdict, write } = plan;
    if (verdict.losers.length > 0) this.reporter.conflicts(ref, verdict);
    if (write) {
      const source =
        verdict.kind === 'wanted' ? verdict.primary.namespace : write.seen && sourceOf(write.seen);
      this.queue.add(taskFor(ref, source ?? '', cause));
    } else {
      this.#retries.forget(keyOf(ref));
      this.queue.cancelDelayed(keyOf(ref));
    }
    return plan;
  }

  /** Lets the writes in flight finish. */
  async drain(): Promise<void> {
    this.#draining = true;
    this.ledger.giveUp();
    await this.queue.close();
    await this.reporter.flush();
  }

  /** Cuts off the writes in flight. */
  abort(): void {
    this.#aborter.abort(new Error('no longer the leader'));
  }

  #cached({ namespace, name }: NamespacedName): CsvRecord | undefined {
    return this.options.lister.csvsNamed(name).get(namespace);
  }

  #primaryOf({ name }: NamespacedName, source: string): Primary | undefined {
    return this.options.lister.primariesNamed(name).get(source);
  }

  #plan(ref: NamespacedName): Plan {
    return this.options.planner.plan(this.options.lister, ref, this.ledger.view(ref, this.#cached(ref)));
  }

  /** Planned again here, so that a task that waited writes the newest primary. */
  async #turn(task: SlotTask): Promise<void> {
    const { notify, dryRun, mayWrite } = this.options;
    const { ref, cause } = task;
    // Whatever makes writing possible again is followed by a resync.
    if (!mayWrite()) return;
    const { verdict, write } = this.#plan(ref);
    if (!write) {
      this.#retries.forget(task.id);
      return;
    }
    const primary =
      verdict.kind === 'wanted' ? verdict.primary : write.seen && this.#primaryOf(ref, sourceOf(write.seen));
    if (dryRun) notify({ kind: 'wrote', task, verb: write.verb });
    if (dryRun || this.#postpone(task, write, primary)) return;

    let outcome = await this.#attempt(task, write, primary);
    let writes = 1;
    const next = outcome === 'written' && write.verb !== 'status' ? this.#plan(ref).write : undefined;
    if (next?.verb === 'status' && this.#retries.waitMs(task.id, next) <= 0) {
      outcome = await this.#attempt(task, next, primary);
      writes++;
    }
    // A resync can be the first to reach a repair that was postponed.
    const fighting = cause === 'drift' || (cause === 'resync' && this.#damping.has(task.id));
    if (fighting && (outcome !== 'failed' || writes > 1)) this.#damping.strike(task.id, writes);
    if (cause === 'drift' && (outcome === 'written' || outcome === 'overwritten')) {
      const manager = write.seen?.manager;
      notify({ kind: 'repaired', task, verb: write.verb, manager, tookMs: performance.now() - task.since });
      if (primary && write.wanted) this.reporter.reverted(primary, ref, manager);
    }
    // Anything may have changed while the request was out.
    if (outcome === 'written') this.examine(ref, 'primary');
    else this.examine(ref, outcome === 'failed' ? cause : 'drift');
  }

  #postpone(task: SlotTask, write: Write, primary: Primary | undefined): boolean {
    const damped = task.cause === 'primary' ? 0 : this.#damping.waitMs(task.id);
    const truce = primary ? this.truces.waitMs(keyOf(primary)) : 0;
    const wait = Math.max(damped, truce, this.#retries.waitMs(task.id, write));
    if (wait <= 0) return false;
    if (damped > 0 || truce > 0) this.options.notify({ kind: 'avoided', reason: 'damped', count: 1 });
    if (damped > 0 && primary) this.reporter.rival(primary, task.ref, write.seen?.manager);
    if (wait < Infinity) this.queue.addAfter(task, wait);
    return true;
  }

  async #attempt(task: SlotTask, write: Write, primary: Primary | undefined): Promise<Outcome> {
    const { ref } = task;
    this.ledger.begin(ref, write);
    try {
      if (write.verb === 'delete') {
        await this.#confirmer.confirm(write.seen, task);
        if (this.#plan(ref).write?.verb !== 'delete')
          throw new UnconfirmedError('the copy is wanted again, or gone');
      }
      const reply = await this.#writer.perform(ref, write);
      this.#outages = 0;
      this.#retries.succeeded(task.id, write);
      this.options.notify({ kind: 'wrote', task, verb: write.verb });
      if (!this.ledger.succeeded(ref, write, reply, this.#cached(ref))) return 'overwritten';
      return task.cause === 'drift' || this.#draining ? 'written' : await this.#awaitEcho(ref, reply);
    } catch (error) {
      const outrun = this.ledger.failed(ref, this.#cached(ref));
      if (!this.#aborter.signal.aborted) this.#failed(task, write, primary, error);
      return outrun ? 'outrun' : 'failed';
    }
  }

  /**
   * A busy server accepts writes faster than it sends their events, and drift would queue up behind those
   * for seconds. The echo also shows that the server has the copy in its cache, so the status write that
   * follows need not read it back from etcd.
   */
  async #awaitEcho(ref: NamespacedName, reply: Metadata | undefined): Promise<Outcome> {
    if (!(await this.ledger.echoed(ref, ECHO_PATIENCE_MS)) || !reply) return 'written';
    // Someone else's change can come in the same read as the echo.
    const cached = this.#cached(ref);
    const ours = cached?.kind === 'copy' && cached.observedResourceVersion === reply.resourceVersion;
    return ours ? 'written' : 'overwritten';
  }

  #failed(task: SlotTask, write: Write, primary: Primary | undefined, error: unknown): void {
    const failure = classifyFailure(error);
    const message = messageOf(error);
    const retryAfterMs = error instanceof ApiError ? error.retryAfterMs : undefined;
    this.#retries.failed(task.id, write, failure, retryAfterMs);
    this.options.notify({ kind: 'writeFailed', task, verb: write.verb, failure, message });
    if (failure === 'unavailable') {
      const rounds = Math.ceil(++this.#outages / this.options.concurrency);
      this.queue.pause(Math.max(retryAfterMs ?? 0, backoff(rounds, 100, 5000)));
    }
    if (primary && failure === 'refused') this.reporter.refused(primary, task.ref, message);
    if (primary && failure === 'rejected')
      this.reporter.rejected(primary, write.wanted?.nonStatusCopyHash ?? '', message);
  }
}
