import type { Memory } from '../autoscaler/memory.ts';
import { overwritePlan, type Plan } from '../autoscaler/plan.ts';
import type { PodCounts, Sample, View, Wish } from '../autoscaler/view.ts';
import type { ClusterConfig } from '../config/cluster.ts';
import { resolveRevision } from '../config/revision.ts';
import type { Problem, RevisionInput, WorkloadSettings } from '../config/types.ts';
import { keyOf } from '../protocol/stat.ts';
import type { Clock } from '../runtime/clock.ts';
import type { Counter } from '../runtime/metrics.ts';
import type { ReadyPod, Round, ScrapeTarget } from '../scraper/target.ts';
import { type MetricsDeps, WorkloadMetrics } from './app-metrics.ts';
import type { Events, Notice } from './events.ts';
import { History } from './history.ts';
import type { Adapter, AdoptedWorkload, Objects, WorkloadKind, Write } from './kind.ts';
import type { LastNoted } from './last-noted.ts';
import { type LearnedDeps, LearnedStore } from './learned-store.ts';
import { ScaleConflict } from './scale-conflict.ts';
import { ScrapeHealth } from './scrape-health.ts';
import type { RevisionDetail, RevisionSummary } from './snapshot.ts';
import { StaleHold } from './stale-hold.ts';

export interface WorkloadDeps {
  readonly clock: Clock;
  readonly events: Events;
  readonly appMetrics: MetricsDeps;
  readonly learned: LearnedDeps;
  readonly expiredStaleHolds: Counter;
  /** Queues the sample for the next reconcile. */
  onSample(workload: Workload, sample: Sample): void;
}

// A batch of reports is read in far less, so only a process that is short of CPU gets here.
const BACKLOG_MS = 500; // Test: overload.test.ts "no scrape"

const sameSubject = (a: Objects['subject'], b: Objects['subject']): boolean =>
  a === b ||
  (a.generation === b.generation &&
    JSON.stringify(a.annotations) === JSON.stringify(b.annotations));

const sameInput = (a: Objects, b: Objects): boolean =>
  sameSubject(a.subject, b.subject) &&
  a.outer?.service === b.outer?.service &&
  a.outer?.namespace === b.outer?.namespace;

/** Everything kept for one workload, for as long as this replica scales it. */
export class Workload implements AdoptedWorkload<Objects>, ScrapeTarget {
  readonly key: string;
  readonly kind: WorkloadKind;
  readonly inherited: boolean;
  readonly adapter: Adapter;
  readonly scrapeHealth = new ScrapeHealth();
  readonly conflict = new ScaleConflict();
  readonly history: History;
  objects: Objects;
  settings: WorkloadSettings;
  problems: readonly Problem[];
  /** Samples that the next reconcile will observe, oldest first. */
  samples: Sample[] = [];
  /** These four are undefined, 0 or empty until the first reconcile. */
  memory: Memory | undefined;
  plan: Plan | undefined;
  decidedAt = 0;
  writes: readonly Write[] = [];
  lastFailure: RevisionDetail['lastFailure'];
  /** Only the journal uses it. It is here to spare a lookup at each decision. */
  noted: LastNoted | undefined;
  /** A write of zero replicas is on its way, and cannot be called back. */
  sendingZero = false;
  /** Defined while the settings name application metrics. */
  appMetrics: WorkloadMetrics | undefined;
  readonly #deps: WorkloadDeps;
  readonly #staleHold: StaleHold;
  readonly #learned: LearnedStore;
  #config: ClusterConfig;

  constructor(
    deps: WorkloadDeps,
    kind: WorkloadKind,
    objects: Objects,
    config: ClusterConfig,
    inherited: boolean,
  ) {
    const { subject } = objects;
    this.#deps = deps;
    this.#config = config;
    this.key = keyOf({ namespace: subject.namespace, name: kind.nameOf(subject) });
    this.kind = kind;
    this.inherited = inherited;
    this.objects = objects;
    this.history = new History(deps.clock.now());
    this.#learned = new LearnedStore(deps.learned, this.key);
    this.#staleHold = new StaleHold(deps.expiredStaleHolds);
    ({ settings: this.settings, problems: this.problems } = this.#resolve());
    this.adapter = kind.adopt(this);
  }

  get namespace(): string {
    return this.objects.subject.namespace;
  }

  get input(): RevisionInput {
    return { ...this.objects.subject, outer: this.objects.outer };
  }

  get service(): string {
    return this.objects.service;
  }

  get signal(): Objects['signal'] {
    return this.objects.signal;
  }

  get readyPods(): readonly ReadyPod[] {
    return this.objects.pods.readyPods;
  }

  get unreadyPods(): readonly ReadyPod[] {
    return this.objects.pods.unreadyPods;
  }

  /** Past capacity, scrapes are shed first: none is made while an older sample is still unread. */
  get nextScrapeAt(): number {
    const [oldest] = this.samples;
    if (oldest && this.#deps.clock.now() - oldest.at > BACKLOG_MS) return Infinity;
    return this.plan?.nextScrapeAt ?? 0;
  }

  get counts(): PodCounts {
    const { pods, deployment } = this.objects;
    return {
      ready: pods.ready,
      unready: pods.unreadyPods.length,
      replicas: deployment?.replicas ?? 0,
    };
  }

  update(objects: Objects, config: ClusterConfig): void {
    const { overrideUntil } = this.settings;
    const expired = overrideUntil !== undefined && this.#deps.clock.now() >= overrideUntil;
    const changed = expired || config !== this.#config || !sameInput(objects, this.objects);
    this.objects = objects;
    this.#config = config;
    if (changed) ({ settings: this.settings, problems: this.problems } = this.#resolve());
  }

  #resolve(): ReturnType<typeof resolveRevision> {
    return resolveRevision(this.#config, this.input, this.#deps.clock.now());
  }

  view(counts: PodCounts, now: number): View {
    const { settings } = this;
    const { fleet, blocked, initialized, activation } = this.adapter.view(counts, now);
    const stale = this.#staleHold.observe(
      this.objects,
      this.counts,
      fleet.proxied,
      settings.stableWindowMs,
      now,
    );
    const scrapable = this.service !== '';
    const requested = this.plan?.replicas;
    return { settings, fleet, blocked, initialized, activation, scrapable, stale, requested };
  }

  onRound(round: Round): void {
    const at = this.#deps.clock.now();
    // Where activator reports cover the load, scrapes are only a fallback, and may fail.
    if (this.settings.scraped || !this.plan?.sizing?.fresh) this.scrapeHealth.note(round, at);
    else this.scrapeHealth.clear();
    const sample: Sample = round.ok
      ? { kind: 'scrape', scrape: round, at }
      : { kind: 'failed-scrape', at };
    this.#deps.onSample(this, sample);
  }

  /** Starts, changes or ends the reading of application metrics. Returns the writes that it needs. */
  followAppMetrics(now: number): Write[] {
    const { appMetrics } = this.settings;
    if (this.appMetrics?.text !== appMetrics?.text) {
      const last = this.appMetrics;
      const onWish = (wish: Wish): void =>
        this.#deps.onSample(this, { kind: 'wish', wish, at: this.#deps.clock.now() });
      // The new one comes first, so that the watches which both use are not restarted.
      this.appMetrics =
        appMetrics && new WorkloadMetrics(this.#deps.appMetrics, this, appMetrics, onWish);
      last?.close();
    }
    return this.appMetrics?.update(now) ?? [];
  }

  /** Restores what was learned before this replica, and returns the write that stores more. */
  remember(memory: Memory, now: number): Write | undefined {
    return this.#learned.update(this.adapter.learnedPlace ?? this.appMetrics, memory, now);
  }

  /** Ends its timers and requests. */
  stop(): void {
    this.#learned.close();
    this.appMetrics?.close();
  }

  close(): void {
    this.stop();
    this.adapter.close();
  }

  noteFailure(message: string): void {
    this.lastFailure = { at: this.#deps.clock.now(), message };
  }

  emitEvent(notice: Notice): void {
    this.#deps.events.emit(this.key, this.kind.resource, this.objects.subject, notice);
  }

  summary(plan: Plan): RevisionSummary {
    // The next decision overwrites the plan, and a summary may be sent after that.
    const { reason, until, sizing, forecast } = overwritePlan(undefined, plan);
    const { subject, pods, deployment } = this.objects;
    return {
      namespace: subject.namespace,
      name: this.kind.nameOf(subject),
      settings: this.settings,
      pods: pods.counts,
      replicas: deployment?.replicas,
      reason,
      until,
      sizing,
      forecast,
      failingScrapes: this.scrapeHealth.failing,
      appMetrics: this.appMetrics?.reports,
      ...this.adapter.describe(),
    };
  }
}
