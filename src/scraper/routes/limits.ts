import type { LabelledCounter, Metrics } from '../../runtime/metrics.ts';

/** Who asks. A weaker claim is refused sooner, which leaves room for the stronger ones. */
export type Claim = 'failing' | 'extra' | 'first' | 'starved';

// A healthy request takes milliseconds, so only hung pods come near these. The gap above `extra`
// lets 2,000 revisions hang in the same second before a healthy one misses a round.
const IN_FLIGHT: Readonly<Record<Claim, number>> = {
  failing: 1000, // A revision whose last round failed.
  extra: 1500, // A revision that has a request out already.
  first: 3500,
  starved: 4000, // A revision that was refused its last round.
};

// About 250 MiB of sockets. The last thousand go to revisions that have none, and a revision
// gets more than one round's worth only from the first half.
const MAX_KEPT = 12_000;
const ONE_ROUND = 16;

function keptCeiling(held: number): number {
  if (held === 0) return MAX_KEPT;
  return held < ONE_ROUND ? MAX_KEPT - 1000 : MAX_KEPT / 2;
}

/** The caps that all revisions share. Nothing is evicted, so nothing thrashes past them. */
export class Limits {
  readonly #hits: LabelledCounter<'in-flight' | 'sockets'>;
  #inFlight = 0;
  #kept = 0;

  constructor(metrics: Metrics) {
    this.#hits = metrics.counterBy({
      name: 'tidegate_scrape_limit_hits_total',
      help: 'Scrapes put off (in-flight), and connections closed after one use (sockets).',
      label: 'limit',
      values: ['in-flight', 'sockets'],
    });
    metrics.gauge(
      { name: 'tidegate_scrape_requests_in_flight', help: 'Scrapes that await an answer.' },
      () => this.#inFlight,
    );
    metrics.gauge(
      { name: 'tidegate_scrape_sockets', help: 'Connections kept for scraping.' },
      () => this.#kept,
    );
  }

  admits(claim: Claim): boolean {
    if (this.#inFlight < IN_FLIGHT[claim]) return true;
    this.#hits.add('in-flight');
    return false;
  }

  requestStarted(): void {
    this.#inFlight++;
  }

  requestEnded(): void {
    this.#inFlight--;
  }

  /** Takes room for one more socket, for a revision that holds `held`. */
  keepSocket(held: number): boolean {
    const kept = this.#kept < keptCeiling(held);
    if (kept) this.#kept++;
    else this.#hits.add('sockets');
    return kept;
  }

  releaseSocket(): void {
    this.#kept--;
  }
}
