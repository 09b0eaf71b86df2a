import type { RevisionSettings } from '../../config/types.ts';
import { LONGEST_REQUEST_MS, NO_SCRAPE, type Scrape, type Traffic } from '../../protocol/stat.ts';
import { Activators, CARRY_SECONDS } from './activators.ts';
import type { Fleet } from '../plan.ts';
import { RecentPeak } from './recent-peak.ts';

// A pod's figure is up to two seconds old, so it is compared with the reports of this many.
const COMPARED_SECONDS = 4;
// Sampling noise puts the pods' proxied figure above the activators' half of the time, but not
// this often in a row, and not twice at three times as much. Beyond that, an activator goes unheard.
const SURPLUS_ROUNDS = 15;
const SURPLUS_FACTOR = 3;
// A scrape is partial if more than one pod, and more than this share of them, is silent. We cannot
// choose which pods a scale-down removes, so it would probably remove some of the silent ones.
const TOLERATED_SILENT_SHARE = 0.25;

/** Two averages of the same requests differ in their last digits. */
const exceeds = (a: number, b: number): boolean => a > b * 1.001;

const isPartial = ({ silent, pods }: Scrape): boolean =>
  silent > Math.max(1, pods * TOLERATED_SILENT_SHARE);

/**
 * Direct load and the activators' are added only as far as the pods confirm both. Otherwise a late
 * report would be added to the very requests that have since gone straight to the pods.
 */
function join(atPods: number, proxiedAtPods: number, proxied: number): number {
  const direct = Math.max(0, atPods - proxiedAtPods);
  return Math.max(proxied, direct + Math.min(proxiedAtPods, proxied));
}

/** A revision's load in one second. */
export interface Reading {
  readonly concurrency: number;
  readonly requests: number;
  /** False if the figures are filled in from earlier seconds. */
  readonly known: boolean;
  /** The figures were scaled up from `sampled` pods to `pods`. Equal if nothing was estimated. */
  readonly sampled: number;
  readonly pods: number;
  /** The share of the figures that may be the same requests, seen in two places a moment apart. */
  readonly unconfirmed: number;
  readonly spread: number;
}

/** Joins activator reports and scrapes into one reading, counting each request once. */
export class Meter implements Reading {
  concurrency = 0;
  requests = 0;
  known = false;
  sampled = 0;
  pods = 0;
  unconfirmed = 0;
  spread = 0;
  /** Pods that gave no answer, while that leaves some of the load unknown. */
  silentPods = 0;
  /** Whether the reading is a zero that nobody reported. */
  silent = false;
  /** Since when every scrape has failed or been partial, if the last one did. */
  scrapesFailingSince: number | undefined;
  readonly activators = new Activators();
  readonly #reported = new RecentPeak();
  #scrape = NO_SCRAPE;
  #scrapedAt = -Infinity;
  #reportedAt = -Infinity;
  /** Scrapes in a row whose proxied load the reports did not explain. */
  #surplusRounds = 0;
  /** The last second in which requests went straight to pods. */
  #directAt = -Infinity;
  /** Since when activators have been connected and in the path of every request. */
  #proxiedSince = Infinity;
  /** The last second with load that the reports may lack, until that has been accounted for. */
  #unreportedAt: number | undefined;
  #everKnown = false;

  /** Whether the activators' reports may lack some of the load. */
  get inDoubt(): boolean {
    return this.#unreportedAt !== undefined;
  }

  recordActivator(source: string, traffic: Traffic, stamp: number, second: number): void {
    this.activators.record(source, traffic, Math.min(stamp, second), second);
    this.#reportedAt = second;
  }

  recordScrape(scrape: Scrape, second: number): void {
    const { concurrency, proxiedConcurrency } = scrape.traffic;
    this.#scrape = scrape;
    this.#scrapedAt = second;
    const surplus = exceeds(proxiedConcurrency, this.#reportedPeak(second));
    this.#surplusRounds = surplus ? this.#surplusRounds + 1 : 0;
    if (isPartial(scrape)) {
      this.recordScrapeFailure(second);
    } else {
      this.scrapesFailingSince = undefined;
      if (!exceeds(proxiedConcurrency, this.activators.concurrency)) this.#clearDoubt(second);
    }
    const direct = exceeds(concurrency, proxiedConcurrency);
    if (direct) this.#directAt = second;
    if (direct || (surplus && this.#reportsLackLoad(second))) this.#unreportedAt = second;
  }

  recordScrapeFailure(second: number): void {
    this.scrapesFailingSince ??= second;
  }

  /** Forgets the traffic of a revision that has no pods. */
  reset(second: number): void {
    this.#clearDoubt(second);
    this.#scrape = NO_SCRAPE;
    this.concurrency = this.requests = 0;
  }

  /** Takes the reading for `second`. */
  update(second: number, settings: RevisionSettings, fleet: Fleet): void {
    const { activators } = this;
    activators.update(second);
    if (activators.reporting) {
      const level = activators.concurrency + activators.placeholders;
      this.#reported.note(second, level, COMPARED_SECONDS);
    }
    const noPods = fleet.ready + fleet.unready === 0;
    if (noPods) this.scrapesFailingSince = undefined;
    const reportsSuffice = this.#reportsSuffice(second, settings, fleet);
    const recentScrape = second - this.#scrapedAt <= CARRY_SECONDS;
    const scrapeSuffices =
      recentScrape &&
      this.scrapesFailingSince === undefined &&
      (fleet.ready > 0 || (fleet.unready > 0 && fleet.activatorLinked));
    const scrapeIsNeedless = reportsSuffice && (!settings.scraped || !recentScrape);
    const queuedOnly = noPods && activators.reporting;
    if (queuedOnly || (scrapeIsNeedless && !scrapeSuffices)) this.#scrape = NO_SCRAPE;
    // A revision that is normally scraped waits for its scrapes to fail, so that a stall of our
    // own process is not read as silence.
    const scrapeIsDue = settings.scraped && fleet.ready > 0 && !this.scrapesFailingSince;
    this.known = scrapeSuffices || queuedOnly || (reportsSuffice && !scrapeIsDue);
    this.silentPods = reportsSuffice ? 0 : this.#scrape.silent;

    this.#combine(second, settings);
    this.#everKnown ||= this.known;
    const idle = this.concurrency === 0 && this.requests === 0;
    this.silent = idle && !activators.reporting && !recentScrape;
  }

  #combine(second: number, { metric, target }: RevisionSettings): void {
    const { activators } = this;
    const { traffic: atPods, pods, sampled, unconfirmed } = this.#scrape;
    const proxied = this.#reportsLackLoad(second)
      ? { concurrency: atPods.proxiedConcurrency, requests: atPods.proxiedRequests }
      : activators;
    const next = {
      concurrency: join(atPods.concurrency, atPods.proxiedConcurrency, proxied.concurrency),
      requests: join(atPods.requests, atPods.proxiedRequests, proxied.requests),
    };
    const estimated = exceeds(next.concurrency, activators.concurrency);
    this.pods = pods;
    this.spread = this.#scrape.spread;
    this.sampled = estimated ? sampled : pods;
    this.unconfirmed = estimated ? unconfirmed : activators.unconfirmed;

    if (this.silentPods > 0) {
      // On the way down a silent pod counts as full, so it keeps itself and no other pod.
      const figure = metric === 'rps' ? 'requests' : 'concurrency';
      const ifFull = next[figure] + this.silentPods * target;
      const before = this.#everKnown ? this[figure] : Infinity;
      next[figure] = Math.max(next[figure], Math.min(ifFull, before));
    }
    this.concurrency = this.known ? next.concurrency : Math.max(this.concurrency, next.concurrency);
    this.requests = this.known ? next.requests : Math.max(this.requests, next.requests);
  }

  /** Whether every request passes through an activator that we hear. Silence is then idleness. */
  #reportsSuffice(second: number, settings: RevisionSettings, fleet: Fleet): boolean {
    const direct = fleet.mode === 'Serve' && fleet.ready > 0;
    const proxied = !direct && fleet.activatorLinked;
    this.#proxiedSince = proxied ? Math.min(this.#proxiedSince, second) : Infinity;
    if (direct) this.#directAt = this.#unreportedAt = second;
    const { lostAt } = this.activators;
    if (lostAt !== undefined) this.#unreportedAt = Math.max(this.#unreportedAt ?? 0, lostAt);

    if (this.#unreportedAt !== undefined && proxied) {
      // A later report shows that new requests are heard of. Without one, or while unready pods
      // may hold older requests, only time can tell.
      const accountedFor = this.#reportedAt > this.#unreportedAt && fleet.unready === 0;
      const waitMs = accountedFor ? settings.stableWindowMs : LONGEST_REQUEST_MS;
      if ((second - this.#unreportedAt) * 1000 > waitMs) this.#clearDoubt(second);
    }
    if (!proxied || this.inDoubt) return false;
    return !settings.scraped || second - this.#proxiedSince > CARRY_SECONDS;
  }

  /**
   * Whether the pods show proxied load that the reports lack. Judged by concurrency alone: while a
   * queue drains, pods do get more requests than arrive.
   */
  #reportsLackLoad(second: number): boolean {
    const atPods = this.#scrape.traffic.proxiedConcurrency;
    if (!exceeds(atPods, this.activators.concurrency)) return false;
    // Around a change of route, a report covers only a part of its second.
    if (this.activators.lostAt !== undefined || second - this.#directAt <= CARRY_SECONDS) {
      return true;
    }
    const reported = this.#reportedPeak(second);
    if (this.#surplusRounds === 0 || !exceeds(atPods, reported)) return false;
    if (second - this.#reportedAt > CARRY_SECONDS) return true;
    return this.#surplusRounds >= (atPods > SURPLUS_FACTOR * reported ? 2 : SURPLUS_ROUNDS);
  }

  #reportedPeak(second: number): number {
    return this.#reported.peak(second, COMPARED_SECONDS)?.value ?? 0;
  }

  #clearDoubt(second: number): void {
    this.activators.forgetLost(second);
    this.#unreportedAt = undefined;
  }
}
