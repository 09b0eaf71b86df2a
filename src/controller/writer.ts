import { isDeepStrictEqual } from 'node:util';
import type { ApiFailure } from '../kube/api.ts';
import type { Timer } from '../runtime/clock.ts';
import { KeyedQueue, type Outcome, RETRY } from '../runtime/keyed-queue.ts';
import type { LabelledCounter } from '../runtime/metrics.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { warning } from './events.ts';
import type { Urgency, Write } from './kind.ts';
import type { Workload } from './workload.ts';

// Most urgent first, with how many writes may be running when one of that urgency starts.
// Tests: writing.test.ts "slow writes of one urgency leave room".
const SCALING_SLOTS = { wake: 32, up: 24, routing: 16, down: 12, create: 12, routine: 8 };
const STATUS_SLOTS = { readiness: 8, status: 8, low: 4, lowest: 2 };
const SCALING_ORDER: readonly string[] = Object.keys(SCALING_SLOTS);
const STATUS_ORDER: readonly string[] = Object.keys(STATUS_SLOTS);
// The longest that a Retry-After may delay a write.
const MAX_RETRY_AFTER_MS = 30_000; // Test: refusals.test.ts "a Retry-After of an hour"
// Status writes pause this long after wake-ups had to queue, while the API server creates their pods.
const STATUS_PAUSE_MS = 2000; // Test: writing.test.ts "a storm of wake-ups"

export interface WriterOptions {
  /** Every `Write.kind` except `scale`. */
  readonly kinds: readonly string[];
  writeSignal(key: string): AbortSignal | undefined;
  /** The workload, with a plan that has seen every sample and change so far. */
  current(key: string): Workload | undefined;
  /** Asks for a later reconcile of the key. */
  mark(key: string): void;
}

const isStatus = (urgency: Urgency): boolean => urgency in STATUS_SLOTS;

/**
 * Sends the writes of each workload's newest plan, and decides nothing. Status has its own
 * queue, so scaling never waits for it.
 */
export class Writer {
  readonly #runtime: Runtime;
  readonly #options: WriterOptions;
  readonly #kinds: readonly string[];
  readonly #scaling: KeyedQueue<string>;
  readonly #status: KeyedQueue<string>;
  readonly #written: LabelledCounter<string>;
  readonly #failed: LabelledCounter<string>;
  #statusPause: Timer | undefined;

  constructor(runtime: Runtime, options: WriterOptions) {
    this.#runtime = runtime;
    this.#options = options;
    this.#kinds = [...new Set(['scale', ...options.kinds])];
    this.#scaling = new KeyedQueue(runtime, {
      slots: Object.values(SCALING_SLOTS),
      backoff: { firstMs: 200, maxMs: 10_000 }, // Test: writing.test.ts "sees few attempts"
      work: (job) => this.#work(job).finally(() => this.#afterScaling()),
    });
    this.#status = new KeyedQueue(runtime, {
      slots: Object.values(STATUS_SLOTS),
      backoff: { firstMs: 500, maxMs: 30_000 }, // Test: writing.test.ts "in a hot loop"
      work: (job) => this.#work(job),
      isPaused: () => this.inStorm,
    });
    const { metrics } = runtime;
    const byKind = { label: 'kind', values: this.#kinds };
    this.#written = metrics.counterBy({
      name: 'tidegate_writes_total',
      help: 'Writes for revisions that the API server took.',
      ...byKind,
    });
    this.#failed = metrics.counterBy({
      name: 'tidegate_write_failures_total',
      help: 'Writes for revisions that failed, and will be tried again if still needed.',
      ...byKind,
    });
    metrics.gaugeBy(
      {
        name: 'tidegate_write_queue_length',
        help: 'Writes that are waiting, running or backing off.',
        label: 'queue',
        values: ['scaling', 'status'],
      },
      (queue) => (queue === 'scaling' ? this.#scaling : this.#status).size,
    );
  }

  /** When the write that has run the longest began. */
  get busySince(): number {
    return Math.min(this.#scaling.busySince ?? Infinity, this.#status.busySince ?? Infinity);
  }

  /** While wake-ups have to queue, the API server's time is better spent on them than on status or Events. */
  get inStorm(): boolean {
    return this.#statusPause !== undefined || this.#wakesWaiting;
  }

  /** A job holds only a kind and a key. Its write is looked up when it starts. */
  queue({ key, writes }: Workload): void {
    for (const { kind, urgency } of writes) {
      const job = `${kind} ${key}`;
      if (isStatus(urgency)) this.#status.add(job, STATUS_ORDER.indexOf(urgency));
      else this.#scaling.add(job, SCALING_ORDER.indexOf(urgency));
      // A wake-up goes alone. Its result causes a reconcile, which queues the other writes.
      if (urgency === 'wake' && this.#scaling.isUntried(job)) return;
    }
  }

  forget(key: string): void {
    for (const kind of this.#kinds) {
      this.#scaling.remove(`${kind} ${key}`);
      this.#status.remove(`${kind} ${key}`);
    }
    this.#status.wake();
  }

  async stop(): Promise<void> {
    await Promise.all([this.#scaling.stop(), this.#status.stop()]);
    this.#statusPause?.cancel();
  }

  get #wakesWaiting(): boolean {
    return this.#scaling.hasWaiting(SCALING_ORDER.indexOf('wake'));
  }

  #afterScaling(): void {
    if (!this.#wakesWaiting) return this.#status.wake();
    this.#statusPause?.cancel();
    this.#statusPause = this.#runtime.clock.after(STATUS_PAUSE_MS, () => {
      this.#statusPause = undefined;
      this.#status.wake();
    });
  }

  async #work(job: string): Promise<Outcome> {
    const [kind, key] = job.split(' ') as [string, string];
    const options = this.#options;
    const newest = (): Write | undefined =>
      options.current(key)?.writes.find((write) => write.kind === kind);
    const [signal, workload, write] = [options.writeSignal(key), options.current(key), newest()];
    if (!signal || !workload || !write) return 'done';

    // A request may wait for seconds, as after a 429, so this is checked again before it is sent.
    const guard = (): boolean => {
      if (options.writeSignal(key) !== signal) return false;
      if (!write.stillWanted) return true;
      const plan = options.current(key)?.plan;
      return plan !== undefined && write.stillWanted(plan);
    };
    const result = await write.send({
      lane: isStatus(write.urgency) ? 'status' : 'scale',
      signal,
      guard,
    });
    if (!result.ok) return this.#retry(kind, workload, result);
    this.#written.add(kind);
    if (!isDeepStrictEqual(newest()?.value, write.value)) return 'done';
    // A webhook, a schema or another writer undid the write. Repeating it at once would be a hot loop.
    options.mark(key);
    return RETRY;
  }

  #retry(kind: string, workload: Workload, failure: ApiFailure): Outcome {
    const { status, message, retryAfterMs = 0 } = failure;
    if (failure.unsent) return { retryAfterMs };
    this.#failed.add(kind);
    workload.noteFailure(`${kind} write: ${message}`);
    // These are races with a deletion, which the watch is about to report.
    const deleted = status === 404 || /being terminated/.test(message);
    if (!deleted) {
      const fields = { revision: workload.key, status, cause: message };
      this.#runtime.log.failure('a write failed; trying again', `${kind} ${status}`, fields);
    }
    // An API server that is overloaded or failing would not take an Event either.
    const refused = status >= 400 && status < 429 && !deleted && status !== 409;
    if (refused) workload.emitEvent(warning('WriteFailed', `${kind} write: ${message}`));
    return { retryAfterMs: Math.min(retryAfterMs, MAX_RETRY_AFTER_MS) };
  }
}
