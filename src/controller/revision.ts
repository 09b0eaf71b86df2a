import { createState, decide, type State } from '../autoscaler/decide.ts';
import type { Observations, Plan } from '../autoscaler/plan.ts';
import type { ClusterConfig } from '../config/cluster.ts';
import { resolveRevision } from '../config/revision.ts';
import type { Problem, RevisionSettings } from '../config/types.ts';
import type { PodAutoscalerView } from '../kube/views.ts';
import { keyOf, type Stat } from '../protocol/stat.ts';
import type { ReadyPod, Round, ScrapeTarget } from '../scraper/target.ts';
import type { Objects } from './caches.ts';
import { Collection } from './collection.ts';
import { History } from './history.ts';
import { ScaleConflict } from './scale-conflict.ts';
import type { RevisionDetail, RevisionSummary } from './snapshot.ts';
import { type CacheHealth, StaleHold } from './stale-hold.ts';

/** What a revision needs from the controller around it. */
export interface Surroundings {
  now(): number;
  activatorLinked(): boolean;
  readonly caches: CacheHealth;
  /** What to decide on. Only a shadow changes anything. */
  amend(revision: Revision, seen: Observations): Observations;
  onSample(revision: Revision): void;
}

const sameInput = (a: PodAutoscalerView, b: PodAutoscalerView): boolean =>
  a === b ||
  (a.generation === b.generation &&
    JSON.stringify(a.annotations) === JSON.stringify(b.annotations));

/** Everything kept for one PodAutoscaler. It lives as long as that object is ours to scale. */
export class Revision implements ScrapeTarget {
  readonly key: string;
  /** It was found with many others at a takeover, and was not seen being made. */
  readonly inherited: boolean;
  readonly collection = new Collection();
  readonly conflict = new ScaleConflict();
  readonly history: History;
  objects: Objects;
  settings: RevisionSettings;
  problems: readonly Problem[];
  /** Undefined until the first decision. */
  plan: Plan | undefined;
  decidedAt: number;
  probePassedAt: number | undefined;
  lastFailure: RevisionDetail['lastFailure'];
  readonly #around: Surroundings;
  readonly #staleHold = new StaleHold();
  #config: ClusterConfig;
  #state: State | undefined;
  #warmBursts = 0;

  constructor(objects: Objects, config: ClusterConfig, around: Surroundings, inherited: boolean) {
    this.inherited = inherited;
    this.key = keyOf(objects.pa);
    this.objects = objects;
    this.#config = config;
    this.#around = around;
    this.decidedAt = around.now();
    this.history = new History(this.decidedAt);
    ({ settings: this.settings, problems: this.problems } = resolveRevision(config, objects.pa));
  }

  get namespace(): string {
    return this.objects.pa.namespace;
  }

  get service(): string {
    return this.objects.sks?.routing.privateServiceName ?? '';
  }

  get readyPods(): readonly ReadyPod[] {
    return this.objects.pods.readyPods;
  }

  get unreadyPods(): readonly ReadyPod[] {
    return this.objects.pods.unreadyPods;
  }

  /** Bursts met warm since the last call. */
  takeWarmBursts(): number {
    const taken = this.#warmBursts;
    this.#warmBursts = this.#state?.sizer.warmBursts ?? 0;
    return this.#warmBursts - taken;
  }

  /** Windows, holds and backoff outlive every update. */
  update(objects: Objects, config: ClusterConfig): void {
    if (config !== this.#config || !sameInput(objects.pa, this.objects.pa)) {
      ({ settings: this.settings, problems: this.problems } = resolveRevision(config, objects.pa));
    }
    this.objects = objects;
    this.#config = config;
  }

  /** False if the report was dropped, because too many activators name this revision. */
  onActivatorStat(stat: Stat): boolean {
    const sizer = this.#state?.sizer;
    const dropped = sizer?.droppedReports;
    sizer?.recordActivator(stat.podName, stat, stat.timestamp * 1000, this.#around.now());
    return sizer?.droppedReports === dropped;
  }

  onRound(round: Round): void {
    this.record(round);
    this.#around.onSample(this);
  }

  record(round: Round): void {
    const now = this.#around.now();
    if (round.ok) this.#state?.sizer.recordScrape(round, now);
    else this.#state?.sizer.recordScrapeFailure(now);
    // Behind an activator that we trust, pods are only asked in case, and need not be reachable.
    const needed = this.settings.scraped || !this.plan?.sizing?.fresh;
    if (needed) this.collection.note(round, now);
    else this.collection.clear();
  }

  decide(): Plan {
    const now = this.#around.now();
    const seen = this.#around.amend(this, this.#observe(now));
    this.#state ??= createState(this.settings, seen, now);
    const plan = decide(this.settings, this.#state, seen, now);
    if (this.plan?.scrape && !plan.scrape) this.collection.clear();
    this.plan = plan;
    this.decidedAt = now;
    const { want, reason } = plan;
    this.history.record({ at: now, load: this.#state.sizer.load, want, ready: seen.ready, reason });
    return plan;
  }

  summary(plan: Plan): RevisionSummary {
    const { pa, pods, deployment } = this.objects;
    const { desiredScale = -1 } = plan.status;
    return {
      namespace: pa.namespace,
      name: pa.name,
      service: pa.labels['serving.knative.dev/service'] ?? '',
      configuration: pa.labels['serving.knative.dev/configuration'] ?? '',
      settings: this.settings,
      pods: pods.counts,
      replicas: deployment?.replicas,
      want: desiredScale >= 0 ? desiredScale : undefined,
      reason: plan.reason,
      until: plan.until,
      mode: plan.mode,
      sizing: plan.sizing,
    };
  }

  #observe(now: number): Observations {
    const { pa, sks, metric, deployment, pods } = this.objects;
    let foreign: Observations['foreign'];
    if (metric && metric.owner !== pa.uid) foreign = 'Metric';
    if (sks && sks.owner !== pa.uid) foreign = 'ServerlessService';
    const windowMs = this.settings.stableWindowMs;
    return {
      ready: pods.ready,
      unready: pods.unreadyPods.length,
      replicas: deployment?.replicas,
      routing: foreign === 'ServerlessService' ? undefined : sks?.routing,
      foreign,
      generation: pa.generation,
      status: pa.status,
      activatorLinked: this.#around.activatorLinked(),
      stale: this.#staleHold.observe(this.objects, this.#around.caches, windowMs, now),
      probePassedAt: this.probePassedAt,
    };
  }
}
