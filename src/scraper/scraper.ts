import type { AddressLedger } from '../cardinality/ledger.ts';
import type { NetworkSettings } from '../config/types.ts';
import { serviceHost } from '../runtime/address.ts';
import type { Resolver, Runtime } from '../runtime/runtime.ts';
import {
  Addressability,
  ADDRESSABILITY_STATES,
  type AddressabilityState,
} from './routes/addressability.ts';
import type { ScrapeContext } from './context.ts';
import { Dialer, ROUTES } from './routes/dialer.ts';
import { chooseRoute, type RouteChoice } from './routes/choice.ts';
import { Sampler } from './sampler.ts';
import type { AddressabilityReport, Round, ScrapeReport, ScrapeTarget } from './target.ts';
import type { ScrapeTransport } from './transport.ts';
import { ScrapeSchedule } from './schedule.ts';

// Knative's buckets, in seconds, so that its dashboards keep working.
const ROUND_BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10];

export interface ScraperOptions {
  readonly transport: ScrapeTransport;
  readonly resolver: Resolver;
  readonly ledger: AddressLedger;
  readonly clusterDomain: string;
}

interface Entry {
  target: ScrapeTarget;
  /** Undefined while paused. */
  running: { readonly sampler: Sampler; readonly service: string } | undefined;
  lastFailure: ScrapeReport['lastFailure'];
}

/** Measures the load of every watched revision, about once a second. */
export class Scraper {
  readonly #context: ScrapeContext;
  readonly #clusterDomain: string;
  readonly #schedule: ScrapeSchedule;
  readonly #entries = new Map<string, Entry>();
  #stopped = false;

  constructor(runtime: Runtime, { transport, resolver, ledger, clusterDomain }: ScraperOptions) {
    const { metrics } = runtime;
    this.#clusterDomain = clusterDomain;
    this.#schedule = new ScrapeSchedule(runtime);
    this.#context = {
      runtime,
      resolver,
      dialer: new Dialer(metrics, transport, ledger),
      addressability: new Addressability(runtime),
      roundSeconds: metrics.histogram(
        {
          name: 'kn_autoscaler_scrape_duration_seconds',
          help: 'Time taken to scrape one revision.',
        },
        ROUND_BOUNDS,
      ),
      meshMode: 'auto',
    };
    metrics.gaugeBy(
      {
        name: 'tidegate_scrape_revisions',
        help: 'Revisions being scraped, by route.',
        label: 'route',
        values: ROUTES,
      },
      (route) => this.#countRunning((entry) => this.#choice(entry).route === route),
    );
    metrics.gaugeBy(
      {
        name: 'tidegate_addressability_revisions',
        help: 'Revisions being scraped, by their own or inherited verdict.',
        label: 'verdict',
        values: ADDRESSABILITY_STATES,
      },
      (verdict) => this.#countVerdict(verdict),
    );
  }

  configure({ meshMode, meshPodAddressability }: NetworkSettings): void {
    const { dialer, addressability } = this.#context;
    if (meshPodAddressability && !dialer.passthrough) addressability.recheckSoon();
    dialer.passthrough = meshPodAddressability;
    this.#context.meshMode = meshMode;
  }

  watch(target: ScrapeTarget): void {
    if (this.#stopped) return;
    const { key, namespace, service } = target;
    const entry = this.#entries.get(key) ?? { target, running: undefined, lastFailure: undefined };
    entry.target = target;
    if (entry.running?.service === service) return;
    this.pause(key);
    this.#entries.set(key, entry);
    const watched = {
      target: () => entry.target,
      report: (round: Round) => this.#deliver(entry, round),
    };
    const host = serviceHost(service, namespace, this.#clusterDomain);
    entry.running = { sampler: new Sampler(this.#context, watched, host), service };
    this.#schedule.add(entry.running.sampler);
  }

  pause(key: string): void {
    const entry = this.#entries.get(key);
    if (!entry?.running) return;
    const { sampler } = entry.running;
    entry.running = undefined;
    this.#schedule.remove(sampler);
    sampler.close();
  }

  forget(key: string): void {
    this.pause(key);
    this.#entries.delete(key);
    this.#context.addressability.forget(key);
  }

  report(key: string): ScrapeReport | undefined {
    const entry = this.#entries.get(key);
    if (!entry) return undefined;
    const { route, why } = this.#choice(entry);
    const { verdict } = this.#context.addressability.about(entry.target);
    return { route, verdict, why, lastFailure: entry.lastFailure };
  }

  addressability(): AddressabilityReport {
    const { addressability } = this.#context;
    return {
      cluster: addressability.cluster,
      namespaces: addressability.namespaces(),
      revisions: {
        untested: this.#countVerdict('untested'),
        addressable: this.#countVerdict('addressable'),
        'not-addressable': this.#countVerdict('not-addressable'),
      },
    };
  }

  stop(): void {
    this.#stopped = true;
    for (const key of this.#entries.keys()) this.pause(key);
  }

  #deliver(entry: Entry, round: Round): void {
    if (!round.ok) {
      const { clock, log } = this.#context.runtime;
      const { cause, message } = round;
      entry.lastFailure = { at: clock.now(), message };
      log.failure('A revision could not be scraped', cause, {
        revision: entry.target.key,
        error: message,
      });
    }
    entry.target.onRound(round);
  }

  #choice({ target, running }: Entry): RouteChoice {
    const { addressability, meshMode } = this.#context;
    const { scrapeRoute } = target.settings;
    if (running) return running.sampler.selector.choose(scrapeRoute);
    return chooseRoute(scrapeRoute, meshMode, addressability.about(target), 'none');
  }

  #countVerdict(verdict: AddressabilityState): number {
    const { addressability } = this.#context;
    return this.#countRunning(({ target }) => addressability.about(target).verdict === verdict);
  }

  #countRunning(matches: (entry: Entry) => boolean): number {
    let count = 0;
    for (const entry of this.#entries.values()) if (entry.running && matches(entry)) count++;
    return count;
  }
}
