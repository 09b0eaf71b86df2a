import type { Plan } from '../../autoscaler/plan.ts';
import type { PodCounts } from '../../autoscaler/view.ts';
import type { Adapter, KindView, LearnedPlace, Write } from '../../controller/kind.ts';
import type { KnativeWorkload } from './caches.ts';
import { learnedPlace } from './learned-place.ts';
import { type PodAutoscalerStatus, SERVICE_LABEL } from './objects.ts';
import type { Prober } from './prober.ts';
import { PublishedReason } from './published-reason.ts';
import { isReady, type Observed, sameStatus } from './status.ts';
import { type Desired, desiredOf, viewOf } from './view.ts';
import { autoscalerStatus, type Clients, metricSpec, metricStatus, sksSpec } from './writes.ts';

export interface RevisionDeps extends Clients {
  /** Undefined in a shadow, which sends nothing. */
  readonly prober: Prober | undefined;
  readonly activatorLinked: () => boolean;
}

const sameDesire = (a: Desired, b: Desired): boolean =>
  a.mode === b.mode && sameStatus(a.status, b.status);

/** Everything that the writes are derived from, but for the time. Most decisions change none of it. */
const inputsOf = (
  { objects, settings, scrapeHealth }: KnativeWorkload,
  plan: Plan,
  { ready }: PodCounts,
): unknown[] => [
  objects,
  settings,
  ready,
  scrapeHealth.known,
  scrapeHealth.failure,
  plan.want,
  plan.reason,
  plan.needsActivator,
  plan.sizing?.absorbsBurst,
];

const sameInputs = (a: unknown[], b: unknown[]): boolean => a.every((input, i) => input === b[i]);

/** One PodAutoscaler, with its ServerlessService and its Metric. */
export class Revision implements Adapter {
  readonly learnedPlace: LearnedPlace;
  readonly #deps: RevisionDeps;
  readonly #workload: KnativeWorkload;
  readonly #published = new PublishedReason();
  #desired: Desired | undefined;
  /** The status that we decided on and the API server does not have yet. */
  #unwritten: PodAutoscalerStatus | undefined;
  /** A write of Serve mode is on its way. It cannot be called back, so it counts as applied. */
  #sendingServe = false;
  /** The inputs of the last call of `record`, if the cluster agreed with it. */
  #settled: unknown[] | undefined;

  constructor(deps: RevisionDeps, workload: KnativeWorkload) {
    this.#deps = deps;
    this.#workload = workload;
    this.learnedPlace = learnedPlace(deps.caches, workload);
  }

  view(counts: PodCounts, now: number): KindView {
    return viewOf(this.#observed(now), counts, now);
  }

  record(plan: Plan, counts: PodCounts, now: number): Write[] {
    const [deps, workload] = [this.#deps, this.#workload];
    const reasonDue = this.#published.update(plan, workload.objects.subject.reason, now);
    const inputs = inputsOf(workload, plan, counts);
    if (!reasonDue && !this.#sendingServe && this.#settled && sameInputs(inputs, this.#settled))
      return [];

    const seen = this.#observed(now);
    const desired = desiredOf(workload.settings, seen, counts, plan, now);
    const written = sameStatus(desired.status, workload.objects.subject.status);
    // An equal one is not stored, so that it dies young and costs the garbage collector nothing.
    if (!this.#desired || !sameDesire(desired, this.#desired)) this.#desired = desired;
    this.#unwritten = written ? undefined : desired.status;
    if (plan.reason === 'awaiting-activator') deps.prober?.start(workload);
    else deps.prober?.cancel(workload);

    const sks = sksSpec(deps, workload, desired);
    // A deploy waits for a new revision's status, so it goes before that of inherited ones.
    const isNew = !workload.inherited && !isReady(workload.objects.subject.status);
    const urgency = written ? 'lowest' : isNew ? 'readiness' : 'status';
    const writes = [
      sks && desired.mode === 'Serve' ? this.#asServeWrite(sks) : sks,
      !written || reasonDue
        ? autoscalerStatus(deps, workload, desired.status, this.#published, urgency)
        : undefined,
      metricSpec(deps, workload) ?? metricStatus(deps, workload, now),
    ].filter((write) => write !== undefined);
    const waits = this.#sendingServe || plan.reason === 'awaiting-activator';
    const settled = writes.length === 0 && !waits && sameStatus(desired.status, seen.status);
    this.#settled = settled ? inputs : undefined;
    return writes;
  }

  describe(): ReturnType<Adapter['describe']> {
    const { labels } = this.#workload.objects.subject;
    const desiredScale = this.#desired?.status.desiredScale ?? -1;
    return {
      service: labels[SERVICE_LABEL] ?? '',
      configuration: labels['serving.knative.dev/configuration'] ?? '',
      want: desiredScale >= 0 ? desiredScale : undefined,
      mode: this.#desired?.mode ?? 'Proxy',
    };
  }

  close(): void {
    this.#deps.prober?.cancel(this.#workload);
  }

  /** A late switch to Serve could take the activator out of the path just as the last pod leaves. */
  #asServeWrite(write: Write): Write {
    return {
      ...write,
      stillWanted: () => this.#desired?.mode === 'Serve',
      send: (options) => {
        this.#sendingServe = true;
        return write.send(options).finally(() => (this.#sendingServe = false));
      },
    };
  }

  #observed(now: number): Observed {
    const { subject: pa, sks, foreign, deployment } = this.#workload.objects;
    const routing = foreign === 'ServerlessService' ? undefined : sks?.routing;
    // A shadow takes its last plan as applied, and every probe as passed.
    const assumed = this.#deps.prober ? undefined : this.#desired;
    const mode = this.#sendingServe ? 'Serve' : assumed?.mode;
    return {
      generation: pa.generation,
      // Waits run from our own status, so that slow status writes cannot hold up scaling.
      status: assumed?.status ?? this.#unwritten ?? pa.status,
      routing: routing && mode ? { ...routing, mode } : routing,
      foreign,
      hasTarget: deployment !== undefined,
      activatorLinked: this.#deps.activatorLinked(),
      probePassedAt: assumed ? now : this.#deps.prober?.passedAt.get(this.#workload),
    };
  }
}
