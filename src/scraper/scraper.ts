import type { NetworkSettings } from '../config/types.ts';
import { serviceHost } from '../runtime/address.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { ScraperOptions, SharedDeps } from './deps.ts';
import { CAUSES } from './failure.ts';
import { Addressability, ADDRESSABILITY_STATES } from './routes/addressability.ts';
import { Limits } from './routes/limits.ts';
import { chooseRoute } from './routes/selector.ts';
import { Sampler, type Watched } from './sampler.ts';
import { ScrapeSchedule } from './schedule.ts';
import { QUEUE_PROXY } from './signals/queue-proxy.ts';
import type { AddressabilityReport, ScrapeReport, ScrapeTarget } from './target.ts';

const ROUTES = ['service', 'direct'] as const;
// Knative's buckets, in seconds, so that its dashboards keep working.
const ROUND_BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10];

/** A paused revision has no sampler. */
type Entry = Watched & { sampler?: Sampler | undefined };

/** Measures the load of every watched revision, about once a second. */
export class Scraper {
  readonly #deps: SharedDeps;
  readonly #schedule: ScrapeSchedule;
  readonly #entries = new Map<string, Entry>();
  #network: NetworkSettings = { meshMode: 'auto', meshPodAddressability: false };
  #stopped = false;

  constructor(runtime: Runtime, options: ScraperOptions) {
    const { metrics } = runtime;
    this.#schedule = new ScrapeSchedule(runtime);
    this.#deps = {
      ...runtime,
      ...options,
      network: () => this.#network,
      limits: new Limits(metrics),
      connections: metrics.counter({
        name: 'tidegate_scrape_connections_total',
        help: 'Connections opened for scraping.',
      }),
      requests: metrics.counterBy({
        name: 'tidegate_scrape_requests_total',
        help: 'Requests sent to queue-proxies.',
        label: 'route',
        values: ROUTES,
      }),
      failures: metrics.counterBy({
        name: 'tidegate_scrape_failures_total',
        help: 'Scrapes that gave no usable sample.',
        label: 'reason',
        values: CAUSES,
      }),
      addressability: new Addressability(runtime),
      roundSeconds: metrics.histogram(
        {
          name: 'kn_autoscaler_scrape_duration_seconds',
          help: 'Time taken to scrape one revision.',
        },
        ROUND_BOUNDS,
      ),
    };
    metrics.gaugeBy(
      {
        name: 'tidegate_scrape_revisions',
        help: 'Revisions being scraped, by route.',
        label: 'route',
        values: ROUTES,
      },
      (route) => this.#countRunning('route', route),
    );
    metrics.gaugeBy(
      {
        name: 'tidegate_addressability_revisions',
        help: 'Revisions being scraped, by their own or inherited verdict.',
        label: 'verdict',
        values: ADDRESSABILITY_STATES,
      },
      (state) => this.#countRunning('verdict', state),
    );
  }

  configure(network: NetworkSettings): void {
    const turnedOn = network.meshPodAddressability && !this.#network.meshPodAddressability;
    if (turnedOn) this.#deps.addressability.resetBackoffs();
    this.#network = network;
  }

  watch(target: ScrapeTarget): void {
    if (this.#stopped) return;
    const { key, namespace, service, signal = QUEUE_PROXY } = target;
    const host = serviceHost(service, namespace, this.#deps.clusterDomain);
    const entry = this.#entries.get(key) ?? { target };
    entry.target = target;
    if (entry.sampler?.deps.host === host && entry.sampler.deps.signal === signal) return;
    this.pause(key);
    this.#entries.set(key, entry);
    entry.sampler = new Sampler({ ...this.#deps, key, namespace, host, signal }, entry);
    this.#schedule.add(entry.sampler);
  }

  pause(key: string): void {
    const entry = this.#entries.get(key);
    if (!entry?.sampler) return;
    this.#schedule.remove(entry.sampler);
    entry.sampler.close();
    entry.sampler = undefined;
  }

  forget(key: string): void {
    this.pause(key);
    this.#entries.delete(key);
    this.#deps.addressability.forget(key);
  }

  report(key: string): ScrapeReport | undefined {
    const entry = this.#entries.get(key);
    if (!entry) return undefined;
    const { target, sampler, lastFailure } = entry;
    const { route, why } = chooseRoute(target, this.#deps, sampler?.selector.directResult);
    return { route, verdict: this.#deps.addressability.lookup(target).state, why, lastFailure };
  }

  addressability(): AddressabilityReport {
    const revisions = {
      untested: this.#countRunning('verdict', 'untested'),
      addressable: this.#countRunning('verdict', 'addressable'),
      'not-addressable': this.#countRunning('verdict', 'not-addressable'),
    };
    return { ...this.#deps.addressability.report(), revisions };
  }

  stop(): void {
    this.#stopped = true;
    for (const key of this.#entries.keys()) this.pause(key);
  }

  #countRunning<F extends 'route' | 'verdict'>(field: F, value: ScrapeReport[F]): number {
    let count = 0;
    for (const [key, { sampler }] of this.#entries)
      if (sampler && this.report(key)?.[field] === value) count++;
    return count;
  }
}
