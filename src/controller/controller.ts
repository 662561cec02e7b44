import type { Client } from '../kube/client/client.ts';
import type { InformerNotice } from '../kube/informer/informer.ts';
import type { Resource } from '../kube/resource.ts';
import { watchSilenceLimit } from '../kube/informer/source.ts';
import { CSVS } from '../olm/names.ts';
import { Planner } from '../olm/planner.ts';
import type { Policy } from '../olm/policy.ts';
import { Informers, type Change } from '../view/informers.ts';
import { Census, type Counts } from '../view/counts.ts';
import type { Notify } from './notices.ts';
import { Reconciler } from './reconciler.ts';
import { Router } from './router.ts';
import { csvTransform } from '../view/transform.ts';

export interface ControllerOptions {
  client: Client;
  policy: Policy;
  concurrency: number;
  /** 0 for never. */
  resyncMs: number;
  watchTimeoutMs: number;
  dryRun: boolean;
  isLeader: () => boolean;
  notify: Notify;
}

/** No echo takes this long on a watch that works. */
const ECHO_TIMEOUT_MS = 60_000;
/** More than any backoff or Retry-After, so that an absent API server never counts as being stuck. */
const STUCK_MARGIN_MS = 600_000;

/** Keeps a warm cache at all times, and reconciles while it leads. */
export class Controller {
  readonly cache: Informers;
  readonly #planner: Planner;
  readonly #census: Census;
  #term: { reconciler: Reconciler; router: Router } | undefined;
  #stopped = false;

  constructor(private readonly options: ControllerOptions) {
    this.#planner = new Planner(options.policy);
    this.cache = new Informers(options.client, {
      transform: csvTransform(options.policy.stamp),
      watchTimeoutMs: options.watchTimeoutMs,
      onChange: (change) => this.#changed(change),
      onNotice: (resource, notice) => this.#noticed(resource, notice),
    });
    this.#census = new Census(this.cache.index, this.#planner);
  }

  /** Resolves once the signal has come and the writes in flight have finished. */
  async run(signal: AbortSignal): Promise<void> {
    const { resyncMs } = this.options;
    const timer = resyncMs > 0 ? setInterval(() => this.#resync(ECHO_TIMEOUT_MS), resyncMs) : undefined;
    await this.cache.run(signal);
    clearInterval(timer);
    this.#stopped = true;
    this.#term?.router.close();
    await this.#term?.reconciler.drain();
  }

  /** To be called when leadership is won or lost. Nothing is written until every informer has synced. */
  leadershipChanged(): void {
    const { client, concurrency, dryRun, isLeader, notify } = this.options;
    if (this.#term && !isLeader()) {
      this.#term.router.close();
      this.#term.reconciler.abort();
      void this.#term.reconciler.drain();
      this.#term = undefined;
    } else if (!this.#term && !this.#stopped && isLeader() && this.cache.synced) {
      const lister = this.cache.index;
      const mayWrite = (): boolean => isLeader() && this.cache.trusted;
      const reconciler = new Reconciler({
        client,
        planner: this.#planner,
        lister,
        concurrency,
        dryRun,
        mayWrite,
        notify,
      });
      this.#term = { reconciler, router: new Router(lister, this.#planner, reconciler, notify) };
      this.#announceTakeover();
      this.#resync(0);
    }
  }

  get queue(): Reconciler['queue'] | undefined {
    return this.#term?.reconciler.queue;
  }

  /** Undefined while the view is incomplete. */
  counts(): Counts | undefined {
    const ledger = this.#term?.reconciler.ledger;
    if (!this.cache.synced) return undefined;
    return this.#census.take(Date.now() / 1000, ledger && ((ref, cached) => ledger.view(ref, cached)));
  }

  whyNotReady(): string | undefined {
    for (const [{ plural }, { synced, failure }] of this.cache.watches) {
      if (failure !== undefined) return `the watch of ${plural} is failing`;
      if (!synced) return `${plural} have not been listed yet`;
    }
    return undefined;
  }

  /** Names a loop that has outlived all its own timeouts, which only a restart will cure. */
  whyStuck(): string | undefined {
    const { client, watchTimeoutMs } = this.options;
    const limit = STUCK_MARGIN_MS + 10 * client.timeoutMs;
    for (const [{ plural }, { activeAt }] of this.cache.watches) {
      const stuck = performance.now() - activeAt > limit + watchSilenceLimit(watchTimeoutMs);
      if (stuck) return `the informer of ${plural} has stopped`;
    }
    return this.queue?.runningForMs().some((ms) => ms > limit) ? 'a write has not ended' : undefined;
  }

  #changed(change: Change): void {
    if (change.kind === 'config' && this.#term) this.#announceTakeover();
    this.#term?.router.route(change);
  }

  #noticed(resource: Resource, notice: InformerNotice): void {
    this.options.notify({ kind: 'watch', resource, notice });
    if (notice.kind === 'recovered') this.#resync(ECHO_TIMEOUT_MS);
    if (notice.kind !== 'listed') return;
    if (this.#term) this.#resync(resource === CSVS ? 0 : ECHO_TIMEOUT_MS);
    else this.leadershipChanged();
  }

  /** Goes over the whole cache, which costs the API server nothing. */
  #resync(echoTimeoutMs: number): void {
    if (!this.#term || !this.cache.synced) return;
    this.#term.reconciler.ledger.expire(echoTimeoutMs);
    this.#term.router.markAll('resync');
    this.options.notify({ kind: 'resync' });
  }

  #announceTakeover(): void {
    const active = this.cache.index.config()?.copiesDisabled === true;
    if (this.options.policy.takeover) this.options.notify({ kind: 'takeover', active });
  }
}
