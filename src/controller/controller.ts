import { decide } from '../autoscaler/decide.ts';
import { createMemory } from '../autoscaler/memory.ts';
import { observe } from '../autoscaler/observe.ts';
import { overwritePlan } from '../autoscaler/plan.ts';
import type { Sample } from '../autoscaler/view.ts';
import { settingOrigins } from '../config/revision.ts';
import type { KubeApi } from '../kube/api.ts';
import { keyOf, type StatMessage } from '../protocol/stat.ts';
import { every, type Timer } from '../runtime/clock.ts';
import { messageOf } from '../runtime/log.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { Scraper } from '../scraper/scraper.ts';
import type { MetricsDeps } from './app-metrics.ts';
import type { Configuration } from './configuration.ts';
import { Controls, type ControlsOptions } from './controls.ts';
import { DirtySet, type Mark, PER_TURN } from './dirty-set.ts';
import type { Events } from './events.ts';
import { HEADLESS_WRITE } from './headless-service.ts';
import { Journal } from './journal.ts';
import type { WorkloadKind } from './kind.ts';
import { LEARNED_WRITE } from './learned-store.ts';
import { ControllerMetrics } from './metrics.ts';
import { Notices } from './notices.ts';
import { Scaler } from './scale.ts';
import { Shadow } from './shadow.ts';
import type { RevisionDetail, RevisionSource, RevisionSummary } from './snapshot.ts';
import { Workload, type WorkloadDeps } from './workload.ts';
import { Writer } from './writer.ts';

// How often to look for plans whose `decideAgainAt` has passed. Waits last seconds, so this is enough.
const SWEEP_MS = 500; // Test: reconcile.test.ts "a wait ends on time"
// Liveness deadlines. A request times out after about a minute, so a write this old will never end.
const STUCK_MS = { sweep: 30_000, write: 180_000 };
// For one workload: two reports from each of up to 128 activators.
const MAX_QUEUED_SAMPLES = 256;

export interface ControllerOptions extends Pick<
  ControlsOptions,
  'systemNamespace' | 'namespaceUid'
> {
  readonly kinds: readonly WorkloadKind[];
  readonly api: KubeApi;
  readonly configuration: Configuration;
  readonly scraper: Scraper;
  readonly appMetrics: MetricsDeps;
  readonly events: Events;
  readonly shadow: boolean;
  /** Whether this replica decides for the key. */
  owns(key: string): boolean;
  /** Defined only while the key's Lease is valid. Aborts when it no longer is. */
  writeSignal(key: string): AbortSignal | undefined;
}

/** The only map of workloads. Samples, watch events and timers mark keys, and `reconcile` visits them. */
export class Controller implements RevisionSource {
  readonly journal: Journal;
  readonly #runtime: Runtime;
  readonly #options: ControllerOptions;
  readonly #deps: WorkloadDeps;
  readonly #metrics: ControllerMetrics;
  readonly #notices: Notices;
  readonly #scaler: Scaler;
  readonly #controls: Controls;
  readonly #writer: Writer;
  readonly #shadow: Shadow | undefined;
  readonly #dirty: DirtySet;
  readonly #workloads = new Map<string, Workload>();
  /** Workloads with a time to decide again. An idle one at zero is not here, and costs no CPU. */
  readonly #scheduled = new Set<Workload>();
  #sweeper: Timer | undefined;
  #sweptAt = 0;

  constructor(runtime: Runtime, options: ControllerOptions) {
    this.#runtime = runtime;
    this.#options = options;
    this.#metrics = new ControllerMetrics(runtime.metrics, this.#workloads);
    this.journal = new Journal(runtime, options.shadow);
    this.#notices = new Notices(runtime.log, options.events);
    this.#scaler = new Scaler(runtime, options.api);
    this.#controls = new Controls(runtime, { ...options, mark: (key) => this.mark(key) });
    this.#shadow = options.shadow ? new Shadow() : undefined;
    this.#dirty = new DirtySet(runtime.clock, (key, cause) => this.#reconcileKey(key, cause));
    this.#writer = new Writer(runtime, {
      kinds: [...options.kinds.flatMap((kind) => kind.writeKinds), HEADLESS_WRITE, LEARNED_WRITE],
      writeSignal: (key) => options.writeSignal(key),
      current: (key) => this.#current(key),
      mark: (key) => this.mark(key),
    });
    options.events.isPaused = () => this.#writer.inStorm;
    this.#deps = {
      clock: runtime.clock,
      events: options.events,
      appMetrics: options.appMetrics,
      learned: {
        api: options.api,
        clock: runtime.clock,
        log: runtime.log,
        reads: runtime.metrics.counterBy({
          name: 'tidegate_learned_reads_total',
          help: 'Times that what the adaptive policy had learned was found in the cluster.',
          label: 'outcome',
          values: ['restored', 'damaged', 'newer'],
        }),
        mark: (key) => this.mark(key),
      },
      onSample: (workload, sample) => this.#queueSample(workload, sample),
      expiredStaleHolds: this.#metrics.expiredStaleHolds,
    };
  }

  /** False if the loop is stuck. Waiting for the API server does not count. */
  get alive(): boolean {
    if (!this.#sweeper) return true;
    const now = this.#runtime.clock.now();
    return now - this.#sweptAt < STUCK_MS.sweep && now - this.#writer.busySince < STUCK_MS.write;
  }

  /** Call once the caches are filled. Nothing is decided before. */
  start(): void {
    this.#sweptAt = this.#runtime.clock.now();
    this.#sweeper = every(this.#runtime.clock, SWEEP_MS, () => this.#sweep());
    this.markAll();
  }

  async stop(): Promise<void> {
    this.#sweeper?.cancel();
    this.#sweeper = undefined;
    this.#dirty.clear();
    this.#options.scraper.stop();
    for (const workload of this.#workloads.values()) workload.stop();
    const parts = [this.#writer, this.#controls, ...this.#options.kinds];
    await Promise.all(parts.map((part) => part.stop()));
  }

  /** Queues a reconcile of the key. */
  mark(key: string): void {
    if (this.#sweeper) this.#dirty.add(key, 'change');
  }

  /** Reconciles every workload, after a change of settings or of Leases. */
  markAll(): void {
    if (!this.#sweeper) return;
    for (const key of this.#options.kinds.flatMap((kind) => kind.keys()))
      this.#dirty.add(key, 'bulk');
  }

  /** Takes reports from activators. */
  accept(messages: readonly StatMessage[]): void {
    if (!this.#sweeper) return;
    const at = this.#runtime.clock.now();
    for (const message of messages) {
      const { stat } = message;
      const key = keyOf(message);
      let workload = this.#workloads.get(key);
      // After a takeover, one message may name thousands of workloads that await their first
      // reconcile. Those with pods keep them meanwhile, and are reported on again in a second.
      if (!workload && messages.length > PER_TURN && this.#hasReplicas(key)) continue;
      workload ??= this.#refresh(key, true);
      const { podName: activator, timestamp: stamp } = stat;
      if (workload)
        this.#queueSample(workload, { kind: 'report', activator, traffic: stat, stamp, at });
      else this.#metrics.unusedStats.add('unknown-revision');
    }
  }

  *summaries(): Iterable<RevisionSummary> {
    for (const workload of this.#workloads.values()) {
      if (workload.plan) yield workload.summary(workload.plan);
    }
  }

  detail(key: string): RevisionDetail | undefined {
    const workload = this.#workloads.get(key);
    if (!workload?.plan) return undefined;
    const now = this.#runtime.clock.now();
    return {
      ...workload.summary(workload.plan),
      origins: settingOrigins(this.#options.configuration.current, workload.input, now),
      controls: this.#controls.describe(workload, now),
      problems: workload.problems,
      scrape: this.#options.scraper.report(key),
      lastFailure: workload.lastFailure,
      history: workload.history.points(),
    };
  }

  #reconcile(workload: Workload, changed: boolean): void {
    const { scraper } = this.#options;
    const now = this.#runtime.clock.now();

    // Observe.
    const view = workload.view(this.#shadow?.counts(workload, now) ?? workload.counts, now);
    const memory = (workload.memory ??= createMemory(view, now));
    observe(memory, view, workload.samples.splice(0), now);
    const learned = workload.remember(memory, now);

    // Decide.
    const capped = this.#controls.cap(workload, view, decide(memory, view, now), now);
    // Requests must not be sent straight to a pod that a slow write is about to remove.
    const plan = workload.sendingZero ? { ...capped, needsActivator: true } : capped;

    // Record.
    this.#metrics.countDecision(workload.plan, plan, now - workload.decidedAt);
    const wasScraped = workload.plan?.scrape;
    if (wasScraped && !plan.scrape) workload.scrapeHealth.clear();
    workload.plan = overwritePlan(workload.plan, plan);
    workload.decidedAt = now;
    if (plan.decideAgainAt === undefined) this.#scheduled.delete(workload);
    else this.#scheduled.add(workload);
    if (!plan.scrape) scraper.pause(workload.key);
    else if (changed || !wasScraped) scraper.watch(workload);
    const writes = workload.adapter.record(plan, view.fleet, now);
    const { load, reason, want = workload.adapter.describe().want } = plan;
    workload.history.record({ at: now, load, want, ready: view.fleet.ready, reason });
    writes.push(...workload.followAppMetrics(now));
    if (learned) writes.push(learned);

    // Queue the writes.
    if (!this.#shadow) {
      const scale = this.#scaler.writeFor(workload, plan, now);
      const delayed = this.#controls.delaysScaling(workload, plan, now);
      workload.writes = scale && !delayed ? [scale, ...writes] : writes;
      this.#writer.queue(workload);
    }
    this.#notices.announceChanges(workload, plan);
    this.journal.note(workload, view, plan, now);
  }

  #reconcileKey(key: string, cause: Mark): void {
    try {
      // Whatever changes a workload's objects marks it, so after a sample they are as they were.
      const unchanged = cause === 'sample' ? this.#workloads.get(key) : undefined;
      unchanged?.update(unchanged.objects, this.#options.configuration.current);
      const workload = unchanged ?? this.#refresh(key, cause === 'bulk');
      if (workload) this.#reconcile(workload, !unchanged);
    } catch (error) {
      // An error for one workload must not stop the others from scaling.
      this.#metrics.faults.add();
      const fields = { revision: key, error: messageOf(error) };
      this.#runtime.log.failure('a decision threw', 'bug', fields);
    }
  }

  /** Brings the key's entry in the map up to date with the caches and the Leases. */
  #refresh(key: string, inBulk: boolean): Workload | undefined {
    const config = this.#options.configuration.current;
    const kinds = this.#options.owns(key) ? this.#options.kinds : [];
    const known = this.#workloads.get(key);
    if (known) {
      const objects = kinds.length > 0 ? known.kind.find(key) : undefined;
      if (objects?.subject.uid === known.objects.subject.uid) {
        known.update(objects, config);
        return known;
      }
      this.#drop(known);
    }
    for (const kind of kinds) {
      const objects = kind.find(key);
      if (!objects || !kind.informers.every((informer) => informer.synced)) continue;
      const workload = new Workload(this.#deps, kind, objects, config, inBulk);
      this.#workloads.set(key, workload);
      return workload;
    }
    return undefined;
  }

  #drop(workload: Workload): void {
    this.#workloads.delete(workload.key);
    this.#scheduled.delete(workload);
    this.#options.scraper.forget(workload.key);
    this.#writer.forget(workload.key);
    this.#controls.forget(workload);
    this.journal.close(workload, this.#runtime.clock.now());
    workload.close();
  }

  #hasReplicas(key: string): boolean {
    return this.#options.kinds.some((kind) => kind.find(key)?.deployment?.replicas);
  }

  #queueSample(workload: Workload, sample: Sample): void {
    if (workload.samples.push(sample) > MAX_QUEUED_SAMPLES) {
      workload.samples.shift();
      this.#metrics.unusedStats.add('queue-full');
    }
    // At zero, a sample is a request that waits for a pod.
    const wakes = !workload.objects.deployment?.replicas && sample.kind !== 'wish';
    this.#dirty.add(workload.key, wakes ? 'wake' : 'sample');
  }

  /** Runs the key's reconcile first if one is pending, or overdue after a stall of the process. */
  #current(key: string): Workload | undefined {
    const workload = this.#workloads.get(key);
    const dueAt = Math.max(workload?.plan?.decideAgainAt ?? Infinity, workload?.decidedAt ?? 0);
    if (this.#runtime.clock.now() > dueAt + SWEEP_MS) this.mark(key);
    this.#dirty.flush(key);
    return this.#workloads.get(key);
  }

  #sweep(): void {
    const now = this.#runtime.clock.now();
    for (const { key, plan } of this.#scheduled) {
      if ((plan?.decideAgainAt ?? 0) <= now) this.#dirty.add(key, 'sample');
    }
    this.#notices.announceConfigProblems(this.#options.configuration);
    this.#options.events.sendDue();
    this.journal.sweep(now);
    this.#sweptAt = now;
  }
}
