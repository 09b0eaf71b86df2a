import type { Traffic } from '../protocol/stat.ts';
import { Activators, CARRY_SECONDS } from './activators.ts';
import type { Fleet } from './plan.ts';

const NO_TRAFFIC: Traffic = {
  concurrency: 0,
  proxiedConcurrency: 0,
  requests: 0,
  proxiedRequests: 0,
};
// Sampling noise puts the pods' proxied figure above the activators' half of the time, but not
// this often in a row, and not at three times as much. Beyond that, an activator goes unheard.
const SURPLUS_ROUNDS = 15;
const SURPLUS_FACTOR = 3;
// Where pods cannot be scraped, an activator silent for this long while others report is gone.
const ACTIVATOR_GONE_SECONDS = 300;

/** Two averages of the same requests differ in their last digits. */
const exceeds = (a: number, b: number): boolean => a > b * 1.001;

/** A revision's load in one second. */
export interface Reading {
  readonly concurrency: number;
  readonly requests: number;
  /** False if the figures are filled in from earlier seconds. */
  readonly known: boolean;
}

/** Joins activator reports and scrapes into one reading, counting each request once. */
export class Meter implements Reading {
  concurrency = 0;
  requests = 0;
  known = false;
  /** Whether the reading is a zero that nobody reported. */
  silent = false;
  readonly activators = new Activators();
  #pods = NO_TRAFFIC;
  #scrapedAt = -Infinity;
  #scrapeFailed = false;
  #reportedAt = -Infinity;
  #surplusRounds = 0;
  /** Since when load has come both through activators and around them. */
  #mixedSince = Infinity;
  #lastKnownIdle = false;
  /** The last second in which requests went straight to pods. */
  #directAt = -Infinity;

  /** Whether some load may be passing through an activator that we do not hear. */
  get inDoubt(): boolean {
    const { lostAt, reporting } = this.activators;
    return lostAt !== undefined || (!reporting && this.#pods.proxiedConcurrency > 0);
  }

  recordActivator(source: string, traffic: Traffic, stamp: number, second: number): void {
    const { activators } = this;
    activators.record(source, traffic, Math.min(stamp, second), second);
    this.#reportedAt = second;
    const unexplainedSince = Math.max(activators.lostAt ?? Infinity, this.#scrapedAt);
    if (second - unexplainedSince > ACTIVATOR_GONE_SECONDS) activators.forgetLost(second);
  }

  recordScrape(traffic: Traffic, second: number): void {
    this.#pods = traffic;
    this.#scrapedAt = second;
    this.#scrapeFailed = false;
    const surplus = exceeds(traffic.proxiedConcurrency, this.activators.concurrency);
    this.#surplusRounds = surplus ? this.#surplusRounds + 1 : 0;
    if (!surplus) this.activators.forgetLost(second);
  }

  recordScrapeFailure(): void {
    this.#scrapeFailed = true;
  }

  /** Forgets the traffic of a revision that has no pods. */
  reset(second: number): void {
    this.activators.forgetLost(second);
    this.#pods = NO_TRAFFIC;
    this.concurrency = this.requests = 0;
  }

  /** Takes the reading for `second`. */
  update(second: number, scraped: boolean, fleet: Fleet): void {
    const { activators } = this;
    activators.update(second);
    const recentScrape = second - this.#scrapedAt <= CARRY_SECONDS;
    const needsPods = scraped || this.inDoubt || !fleet.activatorLinked;
    if (fleet.ready === 0 ? activators.reporting : !needsPods && !recentScrape) {
      this.#pods = NO_TRAFFIC;
    }
    if (fleet.ready === 0) {
      // Without a pod to ask, silence only continues an idle spell that somebody reported.
      const stillIdle = this.#lastKnownIdle && fleet.activatorLinked;
      this.known = activators.reporting || stillIdle || !needsPods;
    } else {
      this.known = !needsPods || (recentScrape && !this.#scrapeFailed);
    }

    const pods = this.#pods;
    const direct = exceeds(pods.concurrency, pods.proxiedConcurrency);
    if (direct || fleet.mode === 'Serve') this.#directAt = second;
    const mixed = direct && activators.concurrency > 0;
    this.#mixedSince = mixed ? Math.min(this.#mixedSince, second) : Infinity;
    const proxied = this.#podsKnowBetter(second)
      ? { concurrency: pods.proxiedConcurrency, requests: pods.proxiedRequests }
      : activators;
    const concurrency = this.#join(pods.concurrency, pods.proxiedConcurrency, proxied.concurrency);
    const requests = this.#join(pods.requests, pods.proxiedRequests, proxied.requests);
    this.concurrency = this.known ? concurrency : Math.max(this.concurrency, concurrency);
    this.requests = this.known ? requests : Math.max(this.requests, requests);
    const idle = this.concurrency === 0 && this.requests === 0;
    if (this.known || !idle) this.#lastKnownIdle = idle;
    this.silent = idle && !activators.reporting && !recentScrape;
  }

  /**
   * Whether the activators' reports lack some of the proxied load. Judged by concurrency alone:
   * while a queue drains, pods do get more requests than arrive.
   */
  #podsKnowBetter(second: number): boolean {
    const { reporting, lostAt, concurrency } = this.activators;
    if (!reporting) return true;
    if (!exceeds(this.#pods.proxiedConcurrency, concurrency)) return false;
    return (
      lostAt !== undefined ||
      // Around a change of route, a report covers only a part of its second.
      second - this.#directAt <= CARRY_SECONDS ||
      this.#surplusRounds >= SURPLUS_ROUNDS ||
      this.#pods.proxiedConcurrency > SURPLUS_FACTOR * concurrency
    );
  }

  #join(atPods: number, proxiedAtPods: number, proxied: number): number {
    const direct = Math.max(0, atPods - proxiedAtPods);
    // Just after the route changes, the older of the two sources still shows the very load that
    // the newer one has taken over. They add up only once both have confirmed it.
    const confirmed =
      Math.min(this.#reportedAt, this.#scrapedAt) - this.#mixedSince >= CARRY_SECONDS;
    if (confirmed) return direct + proxied;
    return Math.max(proxied, direct + Math.min(proxiedAtPods, proxied));
  }
}
