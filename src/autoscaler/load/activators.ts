// The load in one workload's activators. Each activator's newest report stands as its level, so
// jitter across the edge of a second neither doubles nor drops load.
import { isIdle, isPlaceholder, type Traffic } from '../../protocol/stat.ts';
import { overwrite } from '../plain.ts';

/** How long a report or a scrape stands. They come once a second, and may be a second late. */
export const CARRY_SECONDS = 2; // Test: meter.test.ts "jitter across the edge of a second"
// Knative's own HPA stops at 20 activators, and a rollout doubles that.
const MAX_ACTIVATORS = 128;

/** The latest report of one activator. */
interface Report {
  readonly activator: string;
  readonly concurrency: number;
  readonly requests: number;
  /** After a `zero`, silence is expected. */
  readonly kind: 'placeholder' | 'level' | 'zero';
  readonly stamp: number;
  readonly heardAt: number;
  /** The place of this report, and of the periodic one before it, among all of the workload's. */
  readonly serial: number;
  readonly previousSerial: number;
  /** The concurrency that this report and the one before it both showed. */
  readonly sustained: number;
  /** The other activators' concurrency when this report came. */
  readonly others: number;
}

export interface Activators {
  reports: Report[];
  serial: number;
  /** The requests that placeholders announced in one second. */
  announced: { second: number; requests: number };
  /** Reports refused because MAX_ACTIVATORS were reporting. */
  dropped: number;
  /** Sums over the activators that are reporting, as of the last `sumReports`. */
  concurrency: number;
  requests: number;
  /** The share of those sums that holds only if every activator in them reports again. */
  unconfirmed: number;
  reporting: boolean;
  /** Whether the sums hold a first report: a whole concurrency, but part of a second's arrivals. */
  starting: boolean;
  /** Activators whose latest report is a placeholder. Each has a request of unknown length. */
  placeholders: number;
  /** When an activator fell silent without its closing zero, if one did. */
  lostAt: number | undefined;
}

export const createActivators = (): Activators => ({
  reports: [],
  serial: 0,
  announced: { second: 0, requests: 0 },
  dropped: 0,
  concurrency: 0,
  requests: 0,
  unconfirmed: 0,
  reporting: false,
  starting: false,
  placeholders: 0,
  lostAt: undefined,
});

const stands = (report: Report, second: number): boolean =>
  second - report.heardAt <= CARRY_SECONDS;

const hasEnded = ({ kind, heardAt }: Report, second: number): boolean =>
  kind === 'zero' && heardAt < second;

export function recordReport(
  all: Activators,
  activator: string,
  traffic: Traffic,
  stamp: number,
  second: number,
): void {
  const known = all.reports.find((report) => report.activator === activator);
  const old = known && stands(known, second) ? known : undefined;
  if (old && stamp < old.stamp) return; // A newer report has overtaken this one.
  if (!known && all.reports.length >= MAX_ACTIVATORS) forgetLost(all, second);
  if (!known && all.reports.length >= MAX_ACTIVATORS) {
    all.dropped++;
    return;
  }

  // A placeholder is one request, which the activator deducts from its next report. It says
  // nothing of concurrency: the request may be over within a millisecond.
  const placeholder = isPlaceholder(traffic) && (!old || old.kind === 'zero');
  if (placeholder) {
    const earlier = all.announced.second === second ? all.announced.requests : 0;
    all.announced = { second, requests: earlier + 1 };
  }
  const concurrency = placeholder ? 0 : traffic.concurrency;
  let others = 0;
  for (const other of all.reports) {
    if (other !== known && stands(other, second)) others += other.concurrency;
  }
  const periodicKind = isIdle(traffic) ? 'zero' : 'level';
  const report = overwrite<Report>(known, {
    activator: known?.activator ?? activator,
    concurrency,
    requests: placeholder ? 0 : traffic.requests,
    kind: placeholder ? 'placeholder' : periodicKind,
    stamp,
    heardAt: second,
    serial: ++all.serial,
    previousSerial: old?.kind === 'level' ? old.serial : 0,
    sustained: Math.min(concurrency, old?.concurrency ?? 0),
    others,
  });
  if (!known) all.reports.push(report);
}

export function sumReports(all: Activators, second: number): void {
  all.concurrency = all.requests = all.unconfirmed = all.placeholders = 0;
  all.reporting = all.starting = false;
  all.lostAt = undefined;
  if (all.reports.some((report) => hasEnded(report, second)))
    all.reports = all.reports.filter((report) => !hasEnded(report, second));
  let current = 0;
  for (const report of all.reports) {
    if (stands(report, second)) {
      current++;
      all.concurrency += report.concurrency;
      all.requests += report.requests;
      if (report.kind === 'placeholder') all.placeholders++;
      all.starting ||= report.kind === 'level' && report.previousSerial === 0;
    } else {
      all.lostAt = Math.max(all.lostAt ?? 0, report.heardAt);
    }
  }
  all.reporting = current > 0;
  if (current > 1 && all.concurrency > 0) removeOverlap(all, second);
  if (all.reports.length > 0 && all.announced.second === second)
    all.requests += all.announced.requests;
}

export function forgetLost(all: Activators, second: number): void {
  all.reports = all.reports.filter((report) => stands(report, second));
  all.lostAt = undefined;
}

/** An activator is overdue once another has reported twice since. It then adds to no rise. */
function removeOverlap(all: Activators, second: number): void {
  const current = all.reports.filter((report) => stands(report, second));
  const total = all.concurrency;
  const overdueBefore = Math.max(...current.map((report) => report.previousSerial));
  const overdue = current.filter((report) => report.serial < overdueBefore);
  const countedTwice = overlap(overdue, total);
  all.concurrency = total - countedTwice;
  all.requests *= all.concurrency / total;
  all.unconfirmed = (overlap(current, total) - countedTwice) / all.concurrency;
}

/**
 * How much of `total` is counted twice if these activators have died since their reports, and
 * their clients have moved to the others.
 */
function overlap(reports: readonly Report[], total: number): number {
  let movable = 0;
  let largestRise = 0;
  for (const { concurrency, others, sustained } of reports) {
    const rise = total - concurrency - others;
    if (rise > 0) movable += sustained;
    largestRise = Math.max(largestRise, rise);
  }
  return Math.min(movable, largestRise);
}
