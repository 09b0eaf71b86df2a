import { type BackoffRange, backoffMs } from './backoff.ts';
import type { Timer } from './clock.ts';
import { coalesce } from './coalesce.ts';
import { messageOf } from './log.ts';
import type { Runtime } from './runtime.ts';

export type Outcome = 'done' | { readonly retryAfterMs: number };

export const RETRY: Outcome = { retryAfterMs: 0 };

export interface QueueOptions<K> {
  /**
   * Indexed by priority, 0 first: a job starts only while fewer than this many jobs are running.
   * Lower limits for later priorities keep room for urgent jobs, however slow the others are.
   */
  readonly slots: readonly number[];
  readonly backoff: BackoffRange;
  readonly work: (key: K) => Promise<Outcome>;
  /** While this is true, nothing starts. Call `wake` when it may have changed. */
  readonly isPaused?: () => boolean;
}

type Entry = { priority: number; failures: number } & (
  | { state: 'waiting' }
  | { state: 'running'; again: boolean; removed: boolean }
  | { state: 'backing-off'; timer: Timer; bypassBelow: number }
);

/** A work queue like client-go's, with priorities: each key is queued once and has one worker. */
export class KeyedQueue<K> {
  readonly #runtime: Runtime;
  readonly #options: QueueOptions<K>;
  readonly #entries = new Map<K, Entry>();
  readonly #waiting: Set<K>[];
  readonly #running = new Map<Promise<void>, number>();
  #stopped = false;

  constructor(runtime: Runtime, options: QueueOptions<K>) {
    this.#runtime = runtime;
    this.#options = options;
    this.#waiting = options.slots.map(() => new Set());
  }

  get size(): number {
    return this.#entries.size;
  }

  /** When the job that has run the longest began. */
  get busySince(): number | undefined {
    return this.#running.values().next().value;
  }

  hasWaiting(priority: number): boolean {
    return Boolean(this.#waiting[priority]?.size);
  }

  /** Whether the key is waiting for its first try, or in it. */
  isUntried(key: K): boolean {
    return this.#entries.get(key)?.failures === 0;
  }

  /** The latest priority counts. A key that is backing off waits, unless it has become more urgent. */
  add(key: K, priority: number): void {
    if (this.#stopped) return;
    const entry = this.#entries.get(key);
    if (!entry) return this.#enqueue(key, priority, 0);
    if (entry.state === 'running') entry.again = true;
    if (entry.state === 'waiting' && entry.priority !== priority) {
      this.#waiting[entry.priority]?.delete(key);
      return this.#enqueue(key, priority, entry.failures);
    }
    if (entry.state === 'backing-off' && priority < entry.bypassBelow) {
      entry.timer.cancel();
      return this.#enqueue(key, priority, entry.failures);
    }
    entry.priority = priority;
  }

  /** Drops the key with its backoff. A running job finishes, and is not repeated. */
  remove(key: K): void {
    const entry = this.#entries.get(key);
    if (entry?.state === 'running') {
      entry.again = false;
      entry.removed = true;
      return;
    }
    if (entry?.state === 'waiting') this.#waiting[entry.priority]?.delete(key);
    if (entry?.state === 'backing-off') entry.timer.cancel();
    this.#entries.delete(key);
  }

  /** Starts jobs once the current batch of `add` calls is over, so that priorities apply to it. */
  readonly wake = coalesce(() => this.#startJobs());

  /** Starts nothing more, and resolves when the running jobs have ended. */
  async stop(): Promise<void> {
    this.#stopped = true;
    for (const key of this.#entries.keys()) this.remove(key);
    await Promise.all(this.#running.keys());
  }

  #enqueue(key: K, priority: number, failures: number): void {
    this.#entries.set(key, { state: 'waiting', priority, failures });
    this.#waiting[priority]?.add(key);
    this.wake();
  }

  #startJobs(): void {
    if (this.#options.isPaused?.()) return;
    for (const [priority, keys] of this.#waiting.entries()) {
      for (const key of keys) {
        if (this.#running.size >= (this.#options.slots[priority] ?? 0)) return;
        keys.delete(key);
        const job: Promise<void> = this.#run(key, priority).finally(() => {
          this.#running.delete(job);
          this.wake();
        });
        this.#running.set(job, this.#runtime.clock.now());
      }
    }
  }

  async #run(key: K, priority: number): Promise<void> {
    const { clock, random, log } = this.#runtime;
    const failures = this.#entries.get(key)?.failures ?? 0;
    const entry: Entry = { state: 'running', again: false, removed: false, priority, failures };
    this.#entries.set(key, entry);
    const outcome = await this.#options.work(key).catch((error: unknown) => {
      log.failure('a queued job threw', 'bug', { error: messageOf(error) });
      return RETRY;
    });
    if (outcome === 'done' || entry.removed) {
      this.#entries.delete(key);
      if (entry.again) this.#enqueue(key, entry.priority, 0);
      return;
    }
    const next = { priority: entry.priority, failures: failures + 1 };
    const waitMs = outcome.retryAfterMs + backoffMs(next.failures, this.#options.backoff, random);
    const timer = clock.after(waitMs, () => this.#enqueue(key, backingOff.priority, next.failures));
    // A more urgent `add` may skip our own backoff, but never a server's Retry-After.
    const bypassBelow = outcome.retryAfterMs > 0 ? 0 : priority;
    const backingOff: Entry = { ...next, state: 'backing-off', timer, bypassBelow };
    this.#entries.set(key, backingOff);
  }
}
