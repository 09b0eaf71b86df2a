// Joins activator reports and scrapes into one reading a second, counting each request once.
import type { WorkloadSettings } from '../../config/types.ts';
import { LONGEST_REQUEST_MS, NO_SCRAPE, scaled } from '../../protocol/stat.ts';
import type { Scrape } from '../../protocol/stat.ts';
import { NEVER, overwrite } from '../plain.ts';
import type { Fleet, Sample } from '../view.ts';
import { type Activators, CARRY_SECONDS, createActivators } from './activators.ts';
import { forgetLost, recordReport, sumReports } from './activators.ts';
import { nextCheckAt } from './checks.ts';
import { notePeak, peakOf, type Peaks } from './recent-peak.ts';

// A pod's figure is up to two seconds old, so it is compared with the reports of this many.
const COMPARED_SECONDS = 4; // Test: meter.test.ts "lags a drop"
// Sampling noise puts the pods' proxied figure above the activators' half of the time, but not in
// this many scrapes in a row. If it does, an activator's reports are not reaching us.
const SURPLUS_ROUNDS = 15; // Test: meter.test.ts "a small surplus"
// A figure that is this many times the activators' says the same after two scrapes.
const SURPLUS_FACTOR = 3; // Test: meter.test.ts "a large surplus"
// A scrape is partial if more than one pod, and more than this share of them, is silent. We cannot
// choose which pods a scale-down removes, so it would probably remove some of the silent ones.
const TOLERATED_SILENT_SHARE = 0.25; // Test: meter.test.ts "silent pods of 10"

/** A workload's load in one second. */
export interface Reading {
  concurrency: number;
  requests: number;
  /** False if the figures are filled in from earlier seconds. */
  known: boolean;
  /** The figures were scaled up from `sampled` pods to `pods`. Equal if nothing was estimated. */
  sampled: number;
  pods: number;
  /** The share of the figures that may be the same requests, seen in two places a moment apart. */
  unconfirmed: number;
  /** How uneven the sampled pods are: the standard deviation of their load over its mean. */
  spread: number;
  /** Whether the concurrency includes requests whose arrivals the reading lacks. */
  skewed: boolean;
}

export interface Meter extends Reading {
  /** Pods that gave no answer, while that leaves some of the load unknown. */
  silentPods: number;
  /** Whether the reading is a zero that nobody reported. */
  impliedZero: boolean;
  everKnown: boolean;
  readonly activators: Activators;
  readonly reportedPeaks: Peaks;
  reportedAt: number;
  scrape: Scrape;
  scrapedAt: number;
  scrapes: number;
  /** What the pods last showed. Unlike `scrape`, it stays when it is too old to be added. */
  readonly lastScrape: Scrape;
  /** The second from which pods should be asked again. */
  nextScrapeAt: number;
  /** The ready pods in the cache, and how many of them a scale-down has since removed. */
  readonly cached: { ready: number; removed: number };
  /** Since when every scrape has failed or been partial, if the last one did. */
  scrapesFailingSince: number | undefined;
  /** Scrapes in a row whose proxied load the reports did not explain. */
  surplusRounds: number;
  /** The last second in which requests went straight to pods. */
  directAt: number;
  /** Since when activators have been connected and in the path of every request, if they are. */
  proxiedSince: number | undefined;
  /** The last second with load that the reports may lack, until that has been accounted for. */
  unreportedAt: number | undefined;
}

export const createMeter = (): Meter => ({
  concurrency: 0,
  requests: 0,
  known: false,
  sampled: 0,
  pods: 0,
  unconfirmed: 0,
  spread: 0,
  skewed: false,
  silentPods: 0,
  impliedZero: false,
  everKnown: false,
  activators: createActivators(),
  reportedPeaks: [],
  reportedAt: NEVER,
  scrape: NO_SCRAPE,
  scrapedAt: NEVER,
  scrapes: 0,
  lastScrape: { ...NO_SCRAPE, traffic: { ...NO_SCRAPE.traffic } },
  nextScrapeAt: NEVER,
  cached: { ready: 0, removed: 0 },
  scrapesFailingSince: undefined,
  surplusRounds: 0,
  directAt: NEVER,
  proxiedSince: undefined,
  unreportedAt: undefined,
});

/** The margin is there because two averages of the same requests differ in their last digits. */
const exceeds = (a: number, b: number): boolean => a > b * 1.001;

const reportedPeak = (meter: Meter, second: number): number =>
  peakOf(meter.reportedPeaks, second, COMPARED_SECONDS)?.value ?? 0;

export function recordSample(meter: Meter, sample: Sample, second: number): void {
  if (sample.kind === 'scrape') recordScrape(meter, withoutRemoved(meter, sample.scrape), second);
  else if (sample.kind === 'failed-scrape') meter.scrapesFailingSince ??= second;
  else if (sample.kind === 'report') {
    const { activator, traffic, stamp } = sample;
    recordReport(meter.activators, activator, traffic, Math.min(stamp, second), second);
    meter.reportedAt = second;
  }
}

/** A stale cache still lists removed pods. They are silent, and must not count as the mean. */
function withoutRemoved({ cached }: Meter, scrape: Scrape): Scrape {
  const gone = Math.min(scrape.silent, cached.removed);
  return gone > 0 ? { ...scrape, traffic: scaled(scrape.traffic, 1 - gone / scrape.pods) } : scrape;
}

function recordScrape(meter: Meter, scrape: Scrape, second: number): void {
  const { concurrency, proxiedConcurrency } = scrape.traffic;
  const traffic = overwrite(meter.lastScrape.traffic, scrape.traffic);
  const { pods, sampled, silent, unconfirmed, spread } = scrape;
  meter.scrape = overwrite(meter.lastScrape, {
    traffic,
    pods,
    sampled,
    silent,
    unconfirmed,
    spread,
  });
  meter.scrapedAt = second;
  meter.scrapes++;
  const surplus = exceeds(proxiedConcurrency, reportedPeak(meter, second));
  meter.surplusRounds = surplus ? meter.surplusRounds + 1 : 0;
  if (scrape.silent > Math.max(1, scrape.pods * TOLERATED_SILENT_SHARE)) {
    meter.scrapesFailingSince ??= second;
  } else {
    meter.scrapesFailingSince = undefined;
    // A silent pod may still hold requests that went straight to it.
    const explained = !exceeds(proxiedConcurrency, meter.activators.concurrency);
    if (explained && scrape.silent === 0) trustReports(meter, second);
  }
  const direct = exceeds(concurrency, proxiedConcurrency);
  if (direct) meter.directAt = second;
  if (direct || (surplus && reportsLackLoad(meter, second))) meter.unreportedAt = second;
}

/** For a workload that has no pods. */
export function forgetTraffic(meter: Meter, second: number): void {
  trustReports(meter, second);
  meter.scrape = NO_SCRAPE;
  meter.concurrency = meter.requests = 0;
}

/** Takes the reading for `second`. */
export function updateMeter(
  meter: Meter,
  second: number,
  settings: WorkloadSettings,
  fleet: Fleet,
): void {
  const { activators } = meter;
  sumReports(activators, second);
  if (activators.reporting) {
    const level = activators.concurrency + activators.placeholders;
    notePeak(meter.reportedPeaks, second, level, COMPARED_SECONDS);
  }
  const removed = fleet.ready === meter.cached.ready ? meter.cached.removed : 0;
  meter.cached.ready = fleet.ready;
  meter.cached.removed = Math.max(removed, fleet.ready - fleet.replicas);
  const noPods = fleet.ready + fleet.unready === 0;
  if (noPods) meter.scrapesFailingSince = undefined;
  const reportsSuffice = updateReportCoverage(meter, second, settings, fleet);
  const checkAt = reportsSuffice ? nextCheckAt(meter, settings, fleet) : NEVER;
  meter.nextScrapeAt = checkAt > second ? checkAt : Math.min(meter.nextScrapeAt, second);
  const recentScrape = second - meter.scrapedAt <= CARRY_SECONDS;
  const scrapeSuffices =
    recentScrape &&
    meter.scrapesFailingSince === undefined &&
    (fleet.ready > 0 || (fleet.unready > 0 && fleet.activatorLinked));
  const scrapeIsNeedless = reportsSuffice && (!settings.scraped || !recentScrape);
  const queuedOnly = noPods && activators.reporting;
  if (queuedOnly || (scrapeIsNeedless && !scrapeSuffices)) meter.scrape = NO_SCRAPE;
  // A workload that is normally scraped waits for its scrapes to fail, so that a stall of our
  // own process is not read as idleness.
  const scrapeIsDue =
    settings.scraped &&
    fleet.ready > 0 &&
    !meter.scrapesFailingSince &&
    second > meter.nextScrapeAt + 1;
  meter.known = scrapeSuffices || queuedOnly || (reportsSuffice && !scrapeIsDue);
  meter.silentPods = reportsSuffice ? 0 : meter.scrape.silent;
  meter.skewed = meter.silentPods > 0 || activators.starting;

  combine(meter, second, settings, fleet);
  meter.everKnown ||= meter.known;
  meter.impliedZero =
    meter.concurrency + meter.requests === 0 && !activators.reporting && !recentScrape;
}

function combine(meter: Meter, second: number, settings: WorkloadSettings, fleet: Fleet): void {
  const { metric, target, sparePods } = settings;
  const { activators, scrape } = meter;
  const atPods = scrape.traffic;
  const proxied = reportsLackLoad(meter, second)
    ? { concurrency: atPods.proxiedConcurrency, requests: atPods.proxiedRequests }
    : activators;
  const next = {
    concurrency: join(atPods.concurrency, atPods.proxiedConcurrency, proxied.concurrency),
    requests: join(atPods.requests, atPods.proxiedRequests, proxied.requests),
  };
  const estimated = exceeds(next.concurrency, activators.concurrency);
  meter.pods = scrape.pods;
  meter.spread = scrape.spread;
  meter.sampled = estimated ? scrape.sampled : scrape.pods;
  meter.unconfirmed = estimated ? scrape.unconfirmed : activators.unconfirmed;

  if (meter.silentPods > 0) {
    // On the way down a silent pod counts as full, so it keeps itself and no other pod. It starts
    // none: the figure stops half a pod short of the replicas, so that no rounding passes them.
    const figure = metric === 'rps' ? 'requests' : 'concurrency';
    const ifFull = next[figure] + meter.silentPods * target;
    const before = meter.everKnown ? meter[figure] : Infinity;
    const keepsAll = (Math.max(1, fleet.replicas - sparePods) - 0.5) * target;
    next[figure] = Math.max(next[figure], Math.min(ifFull, before, keepsAll));
  }
  meter.concurrency = Math.max(next.concurrency, meter.known ? 0 : meter.concurrency);
  meter.requests = Math.max(next.requests, meter.known ? 0 : meter.requests);
}

/**
 * Direct load and the activators' are added only as far as the pods confirm both. Otherwise a late
 * report would be added to the very requests that have since gone straight to the pods.
 */
function join(atPods: number, proxiedAtPods: number, proxied: number): number {
  const direct = Math.max(0, atPods - proxiedAtPods);
  return Math.max(proxied, direct + Math.min(proxiedAtPods, proxied));
}

/** True if every request passes through an activator that we hear, so that no report means no load. */
function updateReportCoverage(
  meter: Meter,
  second: number,
  settings: WorkloadSettings,
  fleet: Fleet,
): boolean {
  const direct = !fleet.proxied && fleet.ready > 0;
  if (direct) meter.directAt = meter.unreportedAt = second;
  const { lostAt } = meter.activators;
  if (lostAt !== undefined) meter.unreportedAt = Math.max(meter.unreportedAt ?? 0, lostAt);
  meter.proxiedSince =
    !direct && fleet.activatorLinked ? (meter.proxiedSince ?? second) : undefined;
  if (meter.proxiedSince === undefined) return false;

  if (meter.unreportedAt !== undefined) {
    // A later report shows that we hear of new requests. Without one, or while unready pods may
    // hold older requests, we wait until the longest possible request has ended.
    const accountedFor = meter.reportedAt > meter.unreportedAt && fleet.unready === 0;
    const waitMs = accountedFor ? settings.stableWindowMs : LONGEST_REQUEST_MS;
    if ((second - meter.unreportedAt) * 1000 <= waitMs) return false;
    trustReports(meter, second);
  }
  return !settings.scraped || second - meter.proxiedSince > CARRY_SECONDS;
}

/**
 * Whether the pods show proxied load that the reports lack. Judged by concurrency alone: while a
 * queue drains, pods do get more requests than arrive.
 */
function reportsLackLoad(meter: Meter, second: number): boolean {
  const atPods = meter.scrape.traffic.proxiedConcurrency;
  if (!exceeds(atPods, meter.activators.concurrency)) return false;
  // Around a change of route, a report covers only a part of its second.
  const routeChanged = second - meter.directAt <= CARRY_SECONDS;
  if (routeChanged || meter.activators.lostAt !== undefined) return true;
  const reported = reportedPeak(meter, second);
  if (meter.surplusRounds === 0 || !exceeds(atPods, reported)) return false;
  if (second - meter.reportedAt > CARRY_SECONDS) return true;
  return meter.surplusRounds >= (atPods > SURPLUS_FACTOR * reported ? 2 : SURPLUS_ROUNDS);
}

function trustReports(meter: Meter, second: number): void {
  forgetLost(meter.activators, second);
  meter.unreportedAt = undefined;
}
