import { isDeepStrictEqual } from 'node:util';
import type { Plan } from '../autoscaler/plan.ts';
import type { ApiFailure } from '../kube/api.ts';
import type { DeploymentView } from '../kube/views.ts';
import type { Timer } from '../runtime/clock.ts';
import { KeyedQueue, type Outcome, RETRY } from '../runtime/keyed-queue.ts';
import type { Counter, LabelledCounter } from '../runtime/metrics.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { ObjectWriter } from './object-writer.ts';
import type { Revision } from './revision.ts';
import { type Kind, KINDS, NEEDED, type Write } from './writes.ts';

// Most urgent first, with how many writes may be running when one of that urgency starts.
const SCALING = { wake: 32, up: 24, mode: 16, down: 12, create: 12, chore: 8 };
const REPORTING = { status: 8, metric: 4, 'metric-status': 2 };
// No answer may put a revision out of action for longer.
const MAX_RETRY_AFTER_MS = 30_000;
// After a storm of wake-ups the API server is busy making their pods.
const AFTER_STORM_MS = 2000;
const rank = <T extends object>(order: T, name: keyof T & string): number =>
  Object.keys(order).indexOf(name);

export interface WriterOptions {
  readonly objects: ObjectWriter;
  /** Decides again on the latest objects. Undefined if the revision is no longer ours. */
  refresh(key: string): Revision | undefined;
  /** Defined while we hold the Lease for the key. */
  permit(key: string): AbortSignal | undefined;
  onScaled(revision: Revision, from: number, plan: Plan): void;
  onFailure(revision: Revision, message: string): void;
  /** Another writer keeps overwriting the revision's replicas. */
  onConflict(revision: Revision, message: string): void;
}

const jobOf = (kind: Kind, revision: Revision): string => `${kind} ${revision.key}`;

/** Queues what each plan needs written. Status has its own queue, so scaling never waits for it. */
export class Writer {
  readonly #runtime: Runtime;
  readonly #options: WriterOptions;
  readonly #scaling: KeyedQueue<string>;
  readonly #reporting: KeyedQueue<string>;
  readonly #written: LabelledCounter<Kind>;
  readonly #failed: LabelledCounter<Kind>;
  readonly #overwritten: Counter;
  #storm: Timer | undefined;

  constructor(runtime: Runtime, options: WriterOptions) {
    this.#runtime = runtime;
    this.#options = options;
    this.#scaling = new KeyedQueue(runtime, {
      slots: Object.values(SCALING),
      backoff: { firstMs: 200, maxMs: 10_000 },
      work: (job) => this.#work(job).finally(() => this.#afterScaling()),
    });
    this.#reporting = new KeyedQueue(runtime, {
      slots: Object.values(REPORTING),
      backoff: { firstMs: 500, maxMs: 30_000 },
      work: (job) => this.#work(job),
      // In a storm of wake-ups, the API server's time is better spent on them.
      isPaused: () => this.#storm !== undefined || this.#wakesWaiting,
    });
    const { metrics } = runtime;
    const byKind = { label: 'kind', values: KINDS };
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
    this.#overwritten = metrics.counter({
      name: 'tidegate_replicas_overwritten_total',
      help: 'Pod counts that tidegate set and another writer changed.',
    });
    metrics.gaugeBy(
      {
        name: 'tidegate_write_queue_length',
        help: 'Writes that are waiting, running or backing off.',
        label: 'queue',
        values: ['scaling', 'status'],
      },
      (queue) => (queue === 'scaling' ? this.#scaling : this.#reporting).size,
    );
  }

  get busySince(): number {
    return Math.min(this.#scaling.busySince ?? Infinity, this.#reporting.busySince ?? Infinity);
  }

  schedule(revision: Revision, plan: Plan): void {
    const { deployment, sks } = revision.objects;
    if (deployment) this.#observeReplicas(revision, deployment);
    if (deployment && this.#due('scale', revision, plan)) {
      const change = (plan.replicas ?? 0) < deployment.replicas ? 'down' : 'up';
      const urgency = deployment.replicas === 0 ? 'wake' : change;
      this.#scaling.add(jobOf('scale', revision), rank(SCALING, urgency));
      // A request is waiting, so the rest must not compete. The write brings another decision.
      if (urgency === 'wake' && this.#scaling.isUntried(jobOf('scale', revision))) return;
    }
    if (NEEDED.sks(revision, plan)) {
      // Someone is waiting for a revision made just now, so it passes an inherited backlog.
      const routine = sks || revision.inherited ? 'chore' : 'create';
      const urgency = sks && sks.spec.mode !== plan.mode ? 'mode' : routine;
      this.#scaling.add(jobOf('sks', revision), rank(SCALING, urgency));
    }
    this.#report('status', revision, plan);
    if (!this.#report('metric', revision, plan)) this.#report('metric-status', revision, plan);
  }

  forget(revision: Revision): void {
    for (const kind of KINDS) {
      this.#scaling.remove(jobOf(kind, revision));
      this.#reporting.remove(jobOf(kind, revision));
    }
    this.#reporting.wake();
  }

  async stop(): Promise<void> {
    await Promise.all([this.#scaling.stop(), this.#reporting.stop()]);
    this.#storm?.cancel();
  }

  get #wakesWaiting(): boolean {
    return this.#scaling.hasWaiting(rank(SCALING, 'wake'));
  }

  #afterScaling(): void {
    if (!this.#wakesWaiting) return this.#reporting.wake();
    this.#storm?.cancel();
    this.#storm = this.#runtime.clock.after(AFTER_STORM_MS, () => {
      this.#storm = undefined;
      this.#reporting.wake();
    });
  }

  #observeReplicas(revision: Revision, { replicas, scaledBy }: DeploymentView): void {
    const now = this.#runtime.clock.now();
    if (!revision.conflict.observe(replicas, now)) return;
    this.#overwritten.add();
    if (!revision.conflict.active) return;
    const writer = scaledBy ? `field manager "${scaledBy}"` : 'field manager unknown';
    const message = `Another writer (${writer}) keeps changing the Deployment's replicas, last to ${replicas}. Our writes are backing off.`;
    revision.lastFailure = { at: now, message };
    const fields = { revision: revision.key, manager: scaledBy };
    this.#runtime.log.failure('another writer keeps changing replicas', 'conflict', fields);
    this.#options.onConflict(revision, message);
  }

  /** The write that is needed, unless it has to wait. A later decision then asks again. */
  #due(kind: Kind, revision: Revision, plan: Plan): Write | undefined {
    const write = NEEDED[kind](revision, plan);
    if (write?.part !== 'scale') return write;
    const now = this.#runtime.clock.now();
    return revision.conflict.delays(write.target.replicas, write.value, now) ? undefined : write;
  }

  /** Queues the write if it is needed, and says whether it is queued. */
  #report(kind: keyof typeof REPORTING, revision: Revision, plan: Plan): boolean {
    // Behind a backlog, working out each write again would cost more than the decisions.
    if (this.#reporting.size > 0 && this.#reporting.isWaiting(jobOf(kind, revision))) return true;
    if (!NEEDED[kind](revision, plan)) return false;
    this.#reporting.add(jobOf(kind, revision), rank(REPORTING, kind));
    return true;
  }

  /** A job is only a name. What it writes comes from the plan as it is now. */
  async #work(job: string): Promise<Outcome> {
    const [kind, key] = job.split(' ') as [Kind, string];
    const signal = this.#options.permit(key);
    const revision = signal && this.#options.refresh(key);
    const plan = revision?.plan;
    const write = plan && this.#due(kind, revision, plan);
    if (!signal || !write) return 'done';

    if (write.part === 'scale') {
      revision.conflict.onSending(write.target.replicas, write.value, this.#runtime.clock.now());
    }
    const result = await this.#options.objects.send(write, revision.objects.pa, {
      lane: kind in REPORTING ? 'status' : 'scale',
      signal,
      guard: () => this.#options.permit(key) === signal && this.#stillWanted(write, revision),
    });
    if (!result.ok) return this.#retry(kind, revision, result);
    this.#written.add(kind);
    if (write.part === 'scale') {
      revision.conflict.onApplied();
      this.#options.onScaled(revision, write.target.replicas, plan);
    }
    // If a webhook or a schema undoes the write, repeating it at once would be a hot loop.
    const after = this.#options.refresh(key);
    const next = after?.plan && NEEDED[kind](after, after.plan);
    return isDeepStrictEqual(next?.value, write.value) ? RETRY : 'done';
  }

  /** A 429 can hold a request for seconds. Counts and the way out of Proxy are asked about again. */
  #stillWanted(write: Write, revision: Revision): boolean {
    const latest = (): Plan | undefined => this.#options.refresh(revision.key)?.plan;
    if (write.part === 'scale') {
      const { replicas, reason } = latest() ?? {};
      if (replicas === undefined) return false;
      if (write.value < write.target.replicas) return replicas <= write.value;
      // Load that has eased a little is no reason to hold back pods, but a new limit is.
      const capped = reason === 'max-scale' || reason === 'pinned';
      return capped ? replicas >= write.value : replicas > write.target.replicas;
    }
    const serves = write.part === 'spec' && 'mode' in write.value && write.value.mode === 'Serve';
    return !serves || latest()?.mode === 'Serve';
  }

  #retry(kind: Kind, revision: Revision, failure: ApiFailure): Outcome {
    const { status, message, retryAfterMs = 0 } = failure;
    if (failure.unsent) return { retryAfterMs };
    this.#failed.add(kind);
    revision.lastFailure = { at: this.#runtime.clock.now(), message: `${kind} write: ${message}` };
    // These are races with a deletion, and the watch is about to say so.
    const going = status === 404 || /being terminated/.test(message);
    if (!going) {
      const fields = { revision: revision.key, status, cause: message };
      this.#runtime.log.failure('a write failed; trying again', `${kind} ${status}`, fields);
    }
    // A sick API server would not take an Event either.
    const refused = status >= 400 && status < 429 && !going && status !== 409;
    if (refused) this.#options.onFailure(revision, revision.lastFailure.message);
    return { retryAfterMs: Math.min(retryAfterMs, MAX_RETRY_AFTER_MS) };
  }
}
