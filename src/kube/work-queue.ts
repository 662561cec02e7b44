export interface Task {
  /** A task never runs twice at once, and runs again if it is added meanwhile. */
  readonly id: string;
  /** Lanes of one priority take turns. */
  readonly lane: string;
  /** 0 runs first, and one worker is kept free for it. */
  readonly priority: number;
}

export type QueueNotice =
  | { kind: 'added' | 'merged' | 'retried' }
  | { kind: 'started'; waitedMs: number }
  | { kind: 'finished'; tookMs: number }
  | { kind: 'laneDrained'; lane: string };

interface Entry<T> {
  task: T;
  addedAt: number;
}

/** A first-in, first-out set. One live iterator, since a new one would skip every deleted entry again. */
class Fifo<T> {
  readonly items = new Set<T>();
  readonly #cursor = this.items.values();

  /** Only while not empty. */
  shift(): T {
    const item = this.#cursor.next().value as T;
    this.items.delete(item);
    return item;
  }
}

/** A bounded pool that takes tasks by priority, then fairly between lanes, then in order. */
export class WorkQueue<T extends Task> {
  readonly #levels: Map<string, Fifo<Entry<T>>>[] = [];
  readonly #waiting = new Map<string, Entry<T>>();
  readonly #running = new Map<string, { startedAt: number; done: Promise<void>; again?: T }>();
  readonly #delayed = new Map<string, { timer: NodeJS.Timeout; dueAt: number }>();
  readonly #laneSizes = new Map<string, number>();
  #pause: { timer: NodeJS.Timeout; until: number } | undefined;
  #pumpScheduled = false;
  #open = true;

  constructor(
    private readonly concurrency: number,
    /** Handles its own failures: a rejection is a bug, and ends the process. */
    private readonly work: (task: T) => Promise<void>,
    private readonly onNotice: (notice: QueueNotice) => void,
  ) {}

  get depth(): number {
    return this.#waiting.size;
  }

  runningForMs(): number[] {
    return [...this.#running.values()].map(({ startedAt }) => performance.now() - startedAt);
  }

  laneSize(lane: string): number {
    return this.#laneSizes.get(lane) ?? 0;
  }

  add(task: T): void {
    if (!this.#open) return;
    const running = this.#running.get(task.id);
    if (running) {
      if (!running.again || task.priority < running.again.priority) running.again = task;
      return;
    }
    const waiting = this.#waiting.get(task.id);
    this.onNotice({ kind: waiting ? 'merged' : 'added' });
    if (waiting && waiting.task.priority <= task.priority) return;
    this.#resize(task.lane, 1);
    if (waiting) this.#withdraw(waiting);
    const entry = { task, addedAt: waiting?.addedAt ?? performance.now() };
    const lanes = (this.#levels[task.priority] ??= new Map());
    if (!lanes.has(task.lane)) lanes.set(task.lane, new Fifo());
    lanes.get(task.lane)?.items.add(entry);
    this.#waiting.set(task.id, entry);
    if (this.#pumpScheduled) return;
    // Deferred, so that everything added in one turn of the event loop is ordered together.
    this.#pumpScheduled = true;
    queueMicrotask(() => {
      this.#pumpScheduled = false;
      this.#pump();
    });
  }

  /** Of several delays for one task, the earliest stands. */
  addAfter(task: T, ms: number): void {
    const dueAt = performance.now() + ms;
    const earlier = this.#delayed.get(task.id);
    if (!this.#open || (earlier && earlier.dueAt <= dueAt + 1)) return;
    clearTimeout(earlier?.timer);
    this.onNotice({ kind: 'retried' });
    const timer = setTimeout(() => {
      this.#delayed.delete(task.id);
      this.add(task);
    }, Math.ceil(ms));
    this.#delayed.set(task.id, { timer, dueAt });
  }

  cancelDelayed(id: string): void {
    clearTimeout(this.#delayed.get(id)?.timer);
    this.#delayed.delete(id);
  }

  /** Starts nothing new for a while. */
  pause(ms: number): void {
    const until = performance.now() + ms;
    if (!this.#open || (this.#pause && this.#pause.until >= until)) return;
    clearTimeout(this.#pause?.timer);
    const timer = setTimeout(() => {
      this.#pause = undefined;
      this.#pump();
    }, ms);
    this.#pause = { timer, until };
  }

  /** Drops what has not started and waits for what has. */
  async close(): Promise<void> {
    this.#open = false;
    clearTimeout(this.#pause?.timer);
    for (const id of this.#delayed.keys()) this.cancelDelayed(id);
    await Promise.all([...this.#running.values()].map(({ done }) => done));
  }

  #pump(): void {
    while (this.#open && !this.#pause && this.#running.size < this.concurrency) {
      const lastWorker = this.concurrency > 1 && this.#running.size === this.concurrency - 1;
      const entry = this.#next(lastWorker ? 1 : this.#levels.length);
      if (!entry) return;
      const { task } = entry;
      const startedAt = performance.now();
      this.#waiting.delete(task.id);
      this.onNotice({ kind: 'started', waitedMs: startedAt - entry.addedAt });
      const done = Promise.resolve(task)
        .then(this.work)
        .then(() => this.#finish(task, startedAt));
      this.#running.set(task.id, { startedAt, done });
    }
  }

  #finish(task: T, startedAt: number): void {
    const again = this.#running.get(task.id)?.again;
    this.#running.delete(task.id);
    this.onNotice({ kind: 'finished', tookMs: performance.now() - startedAt });
    if (again) this.add(again);
    this.#resize(task.lane, -1);
    this.#pump();
  }

  #next(levels: number): Entry<T> | undefined {
    for (let priority = 0; priority < levels; priority++) {
      const lanes = this.#levels[priority];
      const first = lanes?.entries().next().value;
      if (!lanes || !first) continue;
      const [lane, fifo] = first;
      const entry = fifo.shift();
      lanes.delete(lane);
      if (fifo.items.size > 0) lanes.set(lane, fifo);
      return entry;
    }
    return undefined;
  }

  #withdraw(entry: Entry<T>): void {
    const { lane, priority } = entry.task;
    const fifo = this.#levels[priority]?.get(lane);
    fifo?.items.delete(entry);
    if (fifo?.items.size === 0) this.#levels[priority]?.delete(lane);
    this.#resize(lane, -1);
  }

  #resize(lane: string, by: number): void {
    const size = this.laneSize(lane) + by;
    if (size > 0) {
      this.#laneSizes.set(lane, size);
    } else {
      this.#laneSizes.delete(lane);
      this.onNotice({ kind: 'laneDrained', lane });
    }
  }
}
