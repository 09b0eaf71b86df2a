import type { Plan } from '../../src/autoscaler/plan.ts';
import type { Sample, View } from '../../src/autoscaler/view.ts';
import { DEFAULT_CONFIG } from '../../src/config/cluster.ts';
import { resolveRevision } from '../../src/config/revision.ts';
import type { WorkloadSettings } from '../../src/config/types.ts';
import { wholeScrape } from '../../src/protocol/stat.ts';
import { Cluster } from '../../src/tools/simulate/cluster.ts';

export const EPOCH = Date.UTC(2026, 0, 1);
export const TICK_MS = 100;
/** The shortest window and grace period that Knative allows. */
export const QUICK = { stableWindowMs: 6000, panicWindowMs: 1000, gracePeriodMs: 6000 };

/** Default settings for pods that take 10 requests and aim for 7. */
export function settingsWith(overrides: Partial<WorkloadSettings> = {}): WorkloadSettings {
  const input = { annotations: {}, containerConcurrency: 10, reachability: 'Reachable' };
  return { ...resolveRevision(DEFAULT_CONFIG, input).settings, ...overrides };
}

/** An active workload with five ready pods behind a connected activator. */
export const viewWith = (settings = {}, fleet = {}, rest: Partial<View> = {}): View => ({
  settings: settingsWith(settings),
  fleet: { ready: 5, unready: 0, replicas: 5, proxied: true, activatorLinked: true, ...fleet },
  blocked: undefined,
  scrapable: true,
  initialized: true,
  activation: {
    phase: 'active',
    since: 0,
    timedOut: false,
    proxiedSince: 0,
    probePassedAt: undefined,
  },
  stale: false,
  requested: undefined,
  ...rest,
});

export const traffic = (concurrency: number, proxied = 0, requestsEach = 1) => ({
  concurrency,
  proxiedConcurrency: proxied,
  requests: concurrency * requestsEach,
  proxiedRequests: proxied * requestsEach,
});

/**
 * A revision with `load` requests in flight, whatever its pods. Its activator and its scrapes
 * report at their own phases of the second, and the activator sends no closing zero.
 */
export class LiveRevision {
  load = 0;
  /** Arrivals a second for each request in flight; 0 for open connections. */
  requestsEach = 1;
  activatorSilent = false;
  scrapeFails = () => false;
  /** Also decide on every tick, as a flood of events would. */
  restless = false;
  now = EPOCH;
  readonly cluster: Cluster;
  readonly #phases: { activator: number; scrape: number };

  constructor(
    overrides: Partial<WorkloadSettings> = {},
    { pods = 1, phases = { activator: 200, scrape: 700 } } = {},
  ) {
    this.cluster = new Cluster(settingsWith(overrides), pods, 1000, EPOCH);
    this.#phases = phases;
  }

  get replicas() {
    return this.cluster.pods.replicas;
  }

  get plan() {
    return this.cluster.plan;
  }

  configure(overrides: Partial<WorkloadSettings>) {
    this.cluster.settings = { ...this.cluster.settings, ...overrides };
    this.cluster.decide(this.now);
  }

  /** Returns each distinct replica count in turn, starting with the present one. */
  run(seconds: number, load = this.load): number[] {
    this.load = load;
    const counts = [this.replicas];
    for (let ms = 0; ms < seconds * 1000; ms += TICK_MS) {
      this.tick();
      if (this.replicas !== counts.at(-1)) counts.push(this.replicas);
    }
    return counts;
  }

  /** Infinity if it has not happened within two hours. */
  secondsUntil(happened: () => boolean, load = this.load): number {
    this.load = load;
    const start = this.now;
    while (!happened()) {
      if (this.now - start > 7_200_000) return Infinity;
      this.tick();
    }
    return (this.now - start) / 1000;
  }

  tick(onDecision = (_samples: Sample[], _plan: Plan) => {}) {
    const { cluster, load, requestsEach } = this;
    const now = (this.now += TICK_MS);
    const { ready } = cluster.pods;
    cluster.pods.advance(now);
    const proxied = cluster.throughActivator ? load : 0;
    const reports = now % 1000 === this.#phases.activator && proxied > 0 && !this.activatorSilent;
    const scrapes = now % 1000 === this.#phases.scrape && this.plan.scrape;
    if (reports) cluster.addReport(traffic(load, 0, requestsEach), now);
    if (scrapes && this.scrapeFails()) cluster.samples.push({ kind: 'failed-scrape', at: now });
    else if (scrapes)
      cluster.addScrape(wholeScrape(traffic(load, proxied, requestsEach), ready), now);
    const due = now >= (this.plan.decideAgainAt ?? Infinity) || ready !== cluster.pods.ready;
    const decide = () => onDecision([...cluster.samples], cluster.decide(now));
    if (reports || scrapes || due || this.restless) decide();
    // A pod that goes is an event too.
    if (cluster.pods.ready < ready) decide();
  }
}
