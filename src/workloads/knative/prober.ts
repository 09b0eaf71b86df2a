import { warning } from '../../controller/events.ts';
import type { AdoptedWorkload } from '../../controller/kind.ts';
import type { ProbeActivator } from './activator/probe.ts';
import { KeyedQueue, type Outcome, RETRY } from '../../runtime/keyed-queue.ts';
import type { LabelledCounter } from '../../runtime/metrics.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import type { KnativeObjects } from './caches.ts';

const MAX_IN_FLIGHT = 32;
const DEADLINE_MS = 3000;
// The first probes may fail while a new route spreads, so only later failures are reported.
const REPORT_AFTER_MS = 10_000;

export interface ProbedRevision {
  readonly workload: AdoptedWorkload<KnativeObjects>;
  probePassedAt: number | undefined;
}

/** Asks, for each revision that is about to lose its last pod, whether the activator answers. */
export class Prober {
  readonly #runtime: Runtime;
  readonly #send: ProbeActivator;
  readonly #onPassed: (key: string) => void;
  readonly #queue: KeyedQueue<ProbedRevision>;
  readonly #inFlight = new Set<AbortController>();
  readonly #since = new Map<ProbedRevision, number>();
  readonly #outcomes: LabelledCounter<'passed' | 'failed'>;

  constructor(runtime: Runtime, send: ProbeActivator, onPassed: (key: string) => void) {
    this.#runtime = runtime;
    this.#send = send;
    this.#onPassed = onPassed;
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

  start(revision: ProbedRevision): void {
    if (!this.#since.has(revision)) this.#since.set(revision, this.#runtime.clock.now());
    this.#queue.add(revision, 0);
  }

  cancel(revision: ProbedRevision): void {
    if (this.#since.delete(revision)) this.#queue.remove(revision);
  }

  stop(): Promise<void> {
    for (const attempt of this.#inFlight) attempt.abort();
    return this.#queue.stop();
  }

  async #probe(revision: ProbedRevision): Promise<Outcome> {
    const { clock, log } = this.#runtime;
    const { workload } = revision;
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
    const since = this.#since.get(revision);
    if (since === undefined) return 'done';
    if (result.passed) {
      revision.probePassedAt = sentAt;
      this.#onPassed(workload.key);
      return 'done';
    }
    workload.noteFailure(`activator probe: ${result.message}`);
    if (clock.now() - since > REPORT_AFTER_MS) {
      const fields = { revision: workload.key, cause: result.message };
      log.failure('the activator is not in the path, so the last pod stays', 'probe', fields);
      workload.emitEvent(warning('ActivatorNotInPath', result.message));
    }
    return RETRY;
  }
}
