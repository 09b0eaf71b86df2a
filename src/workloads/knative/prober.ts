import { warning } from '../../controller/events.ts';
import type { ProbeActivator } from './activator/probe.ts';
import { KeyedQueue, type Outcome, RETRY } from '../../runtime/keyed-queue.ts';
import type { LabelledCounter } from '../../runtime/metrics.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import type { KnativeWorkload } from './caches.ts';

// Probes at once, each on a connection of its own.
const MAX_IN_FLIGHT = 32;
// An activator answers a probe itself, without waiting for a pod.
const DEADLINE_MS = 3000;
// Probes fail until the change of endpoints reaches every node, so only later failures are reported.
const REPORT_AFTER_MS = 10_000; // Test: zero.test.ts "probes that fail at first"

/** Asks, for each revision that is about to lose its last pod, whether the activator answers. */
export class Prober {
  /** When the last probe that the activator answered was sent. */
  readonly passedAt = new WeakMap<KnativeWorkload, number>();
  readonly #runtime: Runtime;
  readonly #send: ProbeActivator;
  readonly #onPassed: (key: string) => void;
  readonly #queue: KeyedQueue<KnativeWorkload>;
  readonly #inFlight = new Set<AbortController>();
  readonly #startedAt = new Map<KnativeWorkload, number>();
  readonly #outcomes: LabelledCounter<'passed' | 'failed'>;

  constructor(runtime: Runtime, send: ProbeActivator, onPassed: (key: string) => void) {
    this.#runtime = runtime;
    this.#send = send;
    this.#onPassed = onPassed;
    this.#queue = new KeyedQueue(runtime, {
      slots: [MAX_IN_FLIGHT],
      backoff: { firstMs: 1000, maxMs: 4000 }, // Test: zero.test.ts "while the probe fails"
      work: (workload) => this.#probe(workload),
    });
    this.#outcomes = runtime.metrics.counterBy({
      name: 'tidegate_activator_probes_total',
      help: 'Probes for the activator, sent before a revision loses its last pod.',
      label: 'outcome',
      values: ['passed', 'failed'],
    });
  }

  start(workload: KnativeWorkload): void {
    if (!this.#startedAt.has(workload)) this.#startedAt.set(workload, this.#runtime.clock.now());
    this.#queue.add(workload, 0);
  }

  cancel(workload: KnativeWorkload): void {
    if (this.#startedAt.delete(workload)) this.#queue.remove(workload);
  }

  stop(): Promise<void> {
    for (const attempt of this.#inFlight) attempt.abort();
    return this.#queue.stop();
  }

  async #probe(workload: KnativeWorkload): Promise<Outcome> {
    const { clock, log } = this.#runtime;
    const { subject: pa, sks } = workload.objects;
    const service = sks?.routing.serviceName ?? '';
    const protocol = pa.protocolType === 'h2c' ? 'h2c' : 'http1';
    const sentAt = clock.now();
    const attempt = new AbortController();
    const deadline = clock.after(DEADLINE_MS, () => attempt.abort());
    this.#inFlight.add(attempt);
    const result = await this.#send({ service, namespace: pa.namespace, protocol }, attempt.signal);
    this.#inFlight.delete(attempt);
    deadline.cancel();
    this.#outcomes.add(result.passed ? 'passed' : 'failed');
    const startedAt = this.#startedAt.get(workload);
    if (startedAt === undefined) return 'done';
    if (result.passed) {
      this.passedAt.set(workload, sentAt);
      this.#onPassed(workload.key);
      return 'done';
    }
    workload.noteFailure(`activator probe: ${result.message}`);
    if (clock.now() - startedAt > REPORT_AFTER_MS) {
      const fields = { revision: workload.key, cause: result.message };
      log.failure('the activator is not in the path, so the last pod stays', 'probe', fields);
      workload.emitEvent(warning('ActivatorNotInPath', result.message));
    }
    return RETRY;
  }
}
