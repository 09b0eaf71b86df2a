import type { LabelledCounter, Metrics } from '../../runtime/metrics.ts';

// The number of requests in flight at which each priority is refused. Only hung pods come near
// these. The gap above `extra` lets 2,000 revisions hang at once before a healthy one misses a
// round. Tests: "dead revisions do not starve", "a refused revision goes first".
const MAX_IN_FLIGHT = {
  failing: 1000, // A revision whose last round failed.
  extra: 1500, // A revision that has sent a request in this round already.
  first: 3500,
  starved: 4000, // A revision whose last round was refused.
};
export type Priority = keyof typeof MAX_IN_FLIGHT;

// About 250 MiB of sockets. The last thousand go to revisions that have none, and a revision
// gets more than one round's worth only from the first half.
const MAX_KEPT = 12_000;
const ONE_ROUND = 16;

/** The caps that all revisions share. Nothing is evicted, so nothing thrashes past them. */
export class Limits {
  inFlight = 0;
  keptSockets = 0;
  readonly #hits: LabelledCounter<'in-flight' | 'sockets'>;

  constructor(metrics: Metrics) {
    this.#hits = metrics.counterBy({
      name: 'tidegate_scrape_limit_hits_total',
      help: 'Scrapes put off (in-flight), and connections closed after one use (sockets).',
      label: 'limit',
      values: ['in-flight', 'sockets'],
    });
    metrics.gauge(
      { name: 'tidegate_scrape_requests_in_flight', help: 'Scrapes that await an answer.' },
      () => this.inFlight,
    );
    metrics.gauge(
      { name: 'tidegate_scrape_sockets', help: 'Connections kept for scraping.' },
      () => this.keptSockets,
    );
  }

  admits(priority: Priority): boolean {
    if (this.inFlight < MAX_IN_FLIGHT[priority]) return true;
    this.#hits.add('in-flight');
    return false;
  }

  /** Reserves one more kept socket, if there is room, for a revision that holds `held`. */
  keepSocket(held: number): boolean {
    const ceiling = held === 0 ? MAX_KEPT : held < ONE_ROUND ? MAX_KEPT - 1000 : MAX_KEPT / 2;
    const kept = this.keptSockets < ceiling;
    if (kept) this.keptSockets++;
    else this.#hits.add('sockets');
    return kept;
  }
}
