import type { Plan } from '../../autoscaler/plan.ts';
import type { PodCounts } from '../../autoscaler/view.ts';
import type { Adapter, AdoptedWorkload, KindView, Write } from '../../controller/kind.ts';
import type { KubeApi } from '../../kube/api.ts';
import type { Caches, KnativeObjects } from './caches.ts';
import type { PodAutoscalerStatus } from './objects.ts';
import type { ProbedRevision, Prober } from './prober.ts';
import { type Observed, sameStatus } from './status.ts';
import { type Desired, desiredOf, viewOf } from './view.ts';
import { writesOf } from './writes.ts';

export interface RevisionDeps {
  readonly api: KubeApi;
  readonly caches: Caches;
  /** Undefined in a shadow, which sends nothing. */
  readonly prober: Prober | undefined;
  activatorLinked(): boolean;
}

/** One PodAutoscaler, with its ServerlessService and its Metric. */
export class Revision implements Adapter, ProbedRevision {
  readonly workload: AdoptedWorkload<KnativeObjects>;
  probePassedAt: number | undefined;
  readonly #deps: RevisionDeps;
  #viewed: { seen: Observed; counts: PodCounts } | undefined;
  #desired: Desired | undefined;
  /** The status that we decided on and the API server does not have yet. */
  #unwritten: PodAutoscalerStatus | undefined;
  /** A write of Serve mode is on its way. It cannot be called back, so it counts as applied. */
  #sendingServe = false;

  constructor(deps: RevisionDeps, workload: AdoptedWorkload<KnativeObjects>) {
    this.#deps = deps;
    this.workload = workload;
  }

  view(counts: PodCounts, now: number): KindView {
    const { subject: pa, sks, foreign, deployment } = this.workload.objects;
    const routing = foreign === 'ServerlessService' ? undefined : sks?.routing;
    // A shadow takes its last plan as applied, and every probe as passed.
    const assumed = this.#deps.prober ? undefined : this.#desired;
    const mode = this.#sendingServe ? 'Serve' : assumed?.mode;
    const seen: Observed = {
      generation: pa.generation,
      // Waits run from our own status, so that slow status writes cannot hold up scaling.
      status: assumed?.status ?? this.#unwritten ?? pa.status,
      routing: routing && mode ? { ...routing, mode } : routing,
      foreign,
      hasTarget: deployment !== undefined,
      activatorLinked: this.#deps.activatorLinked(),
      probePassedAt: assumed ? now : this.probePassedAt,
    };
    this.#viewed = { seen, counts };
    return viewOf(seen, counts, now);
  }

  record(plan: Plan, now: number): Write[] {
    if (!this.#viewed) throw new Error('a plan was recorded before any view');
    const { settings, objects } = this.workload;
    const desired = desiredOf(settings, this.#viewed.seen, this.#viewed.counts, plan, now);
    this.#desired = desired;
    this.#unwritten = sameStatus(desired.status, objects.subject.status)
      ? undefined
      : desired.status;
    if (plan.reason === 'awaiting-activator') this.#deps.prober?.start(this);
    else this.#deps.prober?.cancel(this);
    const serve = {
      stillWanted: (): boolean => this.#desired?.mode === 'Serve',
      setSending: (sending: boolean): void => void (this.#sendingServe = sending),
    };
    return writesOf(this.#deps, this.workload, desired, this.#unwritten, serve, now);
  }

  describe(): ReturnType<Adapter['describe']> {
    const { labels } = this.workload.objects.subject;
    const desiredScale = this.#desired?.status.desiredScale ?? -1;
    return {
      service: labels['serving.knative.dev/service'] ?? '',
      configuration: labels['serving.knative.dev/configuration'] ?? '',
      want: desiredScale >= 0 ? desiredScale : undefined,
      mode: this.#desired?.mode ?? 'Proxy',
    };
  }

  close(): void {
    this.#deps.prober?.cancel(this);
  }
}
