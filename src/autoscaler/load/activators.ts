import { isIdle, isPlaceholder, type Traffic } from '../../protocol/stat.ts';

/** Reports come once a second, so one that is late by a whole second is still bridged. */
export const CARRY_SECONDS = 2;
// Knative's own HPA stops at 20 activators; a rollout doubles that.
const MAX_SOURCES = 128;

/** The latest report of one activator. */
interface Source {
  readonly concurrency: number;
  readonly requests: number;
  /** After a `zero`, silence is expected. */
  readonly kind: 'placeholder' | 'level' | 'zero';
  readonly stamp: number;
  readonly heardAt: number;
  /** The place of this report, and of the periodic one before it, among all of the revision's. */
  readonly serial: number;
  readonly previousSerial: number;
  /** The concurrency that this report and the one before it both showed. */
  readonly sustained: number;
  /** The other activators' concurrency when this report came. */
  readonly others: number;
}

/**
 * How much of `total` is counted twice if these activators have died since their reports, and
 * their clients have moved to the others.
 */
function overlap(sources: readonly Source[], total: number): number {
  let movable = 0;
  let largestRise = 0;
  for (const { concurrency, others, sustained } of sources) {
    const rise = total - concurrency - others;
    if (rise > 0) movable += sustained;
    largestRise = Math.max(largestRise, rise);
  }
  return Math.min(movable, largestRise);
}

/**
 * The load in one revision's activators. Each is a level, not a sum of reports, so jitter across
 * a second's boundary neither doubles nor drops it.
 */
export class Activators {
  /** Sums over the activators that are reporting, as of the last `update`. */
  concurrency = 0;
  requests = 0;
  /** The share of those sums that holds only if every activator in them reports again. */
  unconfirmed = 0;
  reporting = false;
  /** Activators whose latest report is a placeholder. Each has a request of unknown length. */
  placeholders = 0;
  /** When an activator fell silent without its closing zero, if one did. */
  lostAt: number | undefined;
  dropped = 0;
  #sources: Map<string, Source> | undefined;
  #serial = 0;
  /** The requests that placeholders announced in one second. */
  #announced = { second: 0, requests: 0 };

  record(name: string, traffic: Traffic, stamp: number, second: number): void {
    const sources = (this.#sources ??= new Map<string, Source>());
    const known = sources.get(name);
    const old = known && second - known.heardAt <= CARRY_SECONDS ? known : undefined;
    if (old && stamp < old.stamp) return; // Overtaken by a newer report.
    if (!known && sources.size >= MAX_SOURCES) this.forgetLost(second);
    if (!known && sources.size >= MAX_SOURCES) {
      this.dropped++;
      return;
    }

    // A placeholder is one request, which the activator deducts from its next report. It says
    // nothing of concurrency: the request may be over within a millisecond.
    const placeholder = isPlaceholder(traffic) && (!old || old.kind === 'zero');
    if (placeholder) {
      const earlier = this.#announced.second === second ? this.#announced.requests : 0;
      this.#announced = { second, requests: earlier + 1 };
    }
    const concurrency = placeholder ? 0 : traffic.concurrency;
    let others = 0;
    for (const source of sources.values()) {
      if (source !== known && second - source.heardAt <= CARRY_SECONDS) {
        others += source.concurrency;
      }
    }
    const periodicKind = isIdle(traffic) ? 'zero' : 'level';
    sources.set(name, {
      concurrency,
      requests: placeholder ? 0 : traffic.requests,
      kind: placeholder ? 'placeholder' : periodicKind,
      stamp,
      heardAt: second,
      serial: ++this.#serial,
      previousSerial: old?.kind === 'level' ? old.serial : 0,
      sustained: Math.min(concurrency, old?.concurrency ?? 0),
      others,
    });
  }

  update(second: number): void {
    this.concurrency = this.requests = this.unconfirmed = this.placeholders = 0;
    this.reporting = false;
    this.lostAt = undefined;
    if (!this.#sources) return;
    const current: Source[] = [];
    for (const [name, source] of this.#sources) {
      const age = second - source.heardAt;
      if (source.kind === 'zero' && age > 0) {
        this.#sources.delete(name);
      } else if (age > CARRY_SECONDS) {
        this.lostAt = Math.max(this.lostAt ?? 0, source.heardAt);
      } else {
        current.push(source);
        this.concurrency += source.concurrency;
        this.requests += source.requests;
        if (source.kind === 'placeholder') this.placeholders++;
      }
    }
    this.reporting = current.length > 0;
    if (current.length > 1 && this.concurrency > 0) this.#removeOverlap(current);
    if (this.#announced.second === second) this.requests += this.#announced.requests;
    if (this.#sources.size === 0) this.#sources = undefined;
  }

  forgetLost(second: number): void {
    for (const [name, source] of this.#sources ?? []) {
      if (second - source.heardAt > CARRY_SECONDS) this.#sources?.delete(name);
    }
    this.lostAt = undefined;
  }

  /** An activator is overdue once another has reported twice since. It then adds to no rise. */
  #removeOverlap(current: readonly Source[]): void {
    const total = this.concurrency;
    const overdueBefore = Math.max(...current.map((source) => source.previousSerial));
    const overdue = current.filter((source) => source.serial < overdueBefore);
    const countedTwice = overlap(overdue, total);
    this.concurrency = total - countedTwice;
    this.requests *= this.concurrency / total;
    this.unconfirmed = (overlap(current, total) - countedTwice) / this.concurrency;
  }
}
