import type { ProbeActivator } from '../workloads/knative/activator/probe.ts';
import { KeyedQueue, type Outcome, RETRY } from '../runtime/keyed-queue.ts';
import type { LabelledCounter } from '../runtime/metrics.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { Revision } from './revision.ts';

const MAX_IN_FLIGHT = 32;
const DEADLINE_MS = 3000;
// The first probes may fail while a new route spreads.
const PATIENCE_MS = 10_000;

export interface ProberOptions {
  readonly probe: ProbeActivator;
  onPassed(revision: Revision): void;
  onStuck(revision: Revision, message: string): void;
}

/** Asks, for each revision that is about to lose its last pod, whether the activator answers. */
export class Prober {
  readonly #runtime: Runtime;
  readonly #options: ProberOptions;
  readonly #queue: KeyedQueue<Revision>;
  readonly #inFlight = new Set<AbortController>();
  readonly #since = new Map<Revision, number>();
  readonly #outcomes: LabelledCounter<'passed' | 'failed'>;

  constructor(runtime: Runtime, options: ProberOptions) {
    this.#runtime = runtime;
    this.#options = options;
    this.#queue = new KeyedQueue(runtime, {
      slots: [MAX_IN_FLIGHT],
      backoff: { firstMs: 1000, maxMs: 4000 },
      work: (revision) => this.#probe(revision),
    });
    this.#outcomes = runtime.metrics.counterBy({
      name: 'tidegate_activator_probes_total',
      help: 'Probes for the activator, sent before a revision loses its last pod.',
      label: 'outcome',
      values: ['passed', 'failed'],
    });
  }

  start(revision: Revision): void {
    if (!this.#since.has(revision)) this.#since.set(revision, this.#runtime.clock.now());
    this.#queue.add(revision, 0);
  }

  cancel(revision: Revision): void {
    if (this.#since.delete(revision)) this.#queue.remove(revision);
  }

  stop(): Promise<void> {
    for (const attempt of this.#inFlight) attempt.abort();
    return this.#queue.stop();
  }

  async #probe(revision: Revision): Promise<Outcome> {
    const { clock, log } = this.#runtime;
    const { pa, sks } = revision.objects;
    const service = sks?.routing.serviceName ?? '';
    const protocol = pa.protocolType === 'h2c' ? 'h2c' : 'http1';
    const sentAt = clock.now();
    const attempt = new AbortController();
    const deadline = clock.after(DEADLINE_MS, () => attempt.abort());
    this.#inFlight.add(attempt);
    const result = await this.#options.probe(
      { service, namespace: pa.namespace, protocol },
      attempt.signal,
    );
    this.#inFlight.delete(attempt);
    deadline.cancel();
    this.#outcomes.add(result.passed ? 'passed' : 'failed');
    const since = this.#since.get(revision);
    if (since === undefined) return 'done';
    if (result.passed) {
      revision.probePassedAt = sentAt;
      this.#options.onPassed(revision);
      return 'done';
    }
    revision.lastFailure = { at: clock.now(), message: `activator probe: ${result.message}` };
    if (clock.now() - since > PATIENCE_MS) {
      const fields = { revision: revision.key, cause: result.message };
      log.failure('the activator is not in the path, so the last pod stays', 'probe', fields);
      this.#options.onStuck(revision, result.message);
    }
    return RETRY;
  }
}
