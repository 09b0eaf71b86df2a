import type { Traffic } from '../protocol/stat.ts';

/** Reports come once a second, so one that is late by a whole second is still bridged. */
export const CARRY_SECONDS = 2;
// Knative's own HPA stops at 20 activators; a rollout doubles that.
const MAX_SOURCES = 128;

interface Source {
  concurrency: number;
  requests: number;
  /** The second stamped on the newest report, and how many reports bear it. */
  stamp: number;
  reports: number;
  heardAt: number;
  /** After a `first` report the next is one request short; after a `zero` silence is expected. */
  latest: 'first' | 'load' | 'zero';
}

/**
 * The load in one revision's activators. Each is a level, not a sum of reports, so jitter across
 * a second's boundary neither doubles nor drops it.
 */
export class Activators {
  /** Sums over the activators that are reporting, as of the last `update`. */
  concurrency = 0;
  requests = 0;
  reporting = false;
  /** When an activator fell silent without its closing zero, if one did. */
  lostAt: number | undefined;
  dropped = 0;
  #sources: Map<string, Source> | undefined;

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

    // An activator announces a first request at once as (1, 1), and deducts it from its next report.
    const single = traffic.concurrency === 1 && traffic.requests === 1;
    const deducted = old?.latest === 'first' && !single ? 1 : 0;
    const first = single && (!old || old.latest === 'zero');
    const zero = traffic.concurrency === 0 && traffic.requests === 0;
    const reports = old?.stamp === stamp && !first && !deducted ? old.reports + 1 : 1;
    const mean = (before = 0, figure: number): number =>
      (before * (reports - 1) + figure + deducted) / reports;
    sources.set(name, {
      concurrency: mean(old?.concurrency, traffic.concurrency),
      requests: mean(old?.requests, traffic.requests),
      stamp,
      reports,
      heardAt: second,
      latest: first ? 'first' : zero ? 'zero' : 'load',
    });
  }

  update(second: number): void {
    this.concurrency = this.requests = 0;
    this.reporting = false;
    this.lostAt = undefined;
    if (!this.#sources) return;
    for (const [name, source] of this.#sources) {
      const age = second - source.heardAt;
      if (source.latest === 'zero' && age > 0) {
        this.#sources.delete(name);
      } else if (age > CARRY_SECONDS) {
        this.lostAt = Math.max(this.lostAt ?? 0, source.heardAt);
      } else {
        this.concurrency += source.concurrency;
        this.requests += source.requests;
        this.reporting = true;
      }
    }
    if (this.#sources.size === 0) this.#sources = undefined;
  }

  forgetLost(second: number): void {
    for (const [name, source] of this.#sources ?? []) {
      if (second - source.heardAt > CARRY_SECONDS) this.#sources?.delete(name);
    }
    this.lostAt = undefined;
  }
}
