import { DEFAULT_CONFIG } from '../../src/config/cluster.ts';
import { resolveRevision } from '../../src/config/revision.ts';
import type { RevisionSettings } from '../../src/config/types.ts';
import { wholeScrape } from '../../src/protocol/stat.ts';
import { Cluster } from '../../src/tools/simulate/cluster.ts';

export const EPOCH = Date.UTC(2026, 0, 1);
export const TICK_MS = 100;
/** The shortest window and grace period that Knative allows. */
export const QUICK = { stableWindowMs: 6000, panicWindowMs: 1000, gracePeriodMs: 6000 };

/** Default settings for pods that take 10 requests and aim for 7. */
export function settingsWith(overrides: Partial<RevisionSettings> = {}): RevisionSettings {
  const input = { annotations: {}, containerConcurrency: 10, reachability: 'Reachable' };
  return { ...resolveRevision(DEFAULT_CONFIG, input).settings, ...overrides };
}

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
    overrides: Partial<RevisionSettings> = {},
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

  configure(overrides: Partial<RevisionSettings>) {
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

  tick() {
    const { cluster, load, requestsEach } = this;
    const now = (this.now += TICK_MS);
    const { ready } = cluster.pods;
    cluster.pods.advance(now);
    const proxied = cluster.throughActivator ? load : 0;
    const reports = now % 1000 === this.#phases.activator && proxied > 0 && !this.activatorSilent;
    const scrapes = now % 1000 === this.#phases.scrape && this.plan.scrape;
    if (reports) cluster.sizer.recordActivator('a', traffic(load, 0, requestsEach), now, now);
    if (scrapes && this.scrapeFails()) cluster.sizer.recordScrapeFailure(now);
    else if (scrapes)
      cluster.sizer.recordScrape(wholeScrape(traffic(load, proxied, requestsEach), ready), now);
    const due = now >= (this.plan.lookAgainAt ?? Infinity) || ready !== cluster.pods.ready;
    if (reports || scrapes || due || this.restless) cluster.decide(now);
    // A pod that goes is an event too.
    if (cluster.pods.ready < ready) cluster.decide(now);
  }
}
