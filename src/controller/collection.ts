import { TRUE, type Verdict } from '../autoscaler/conditions.ts';
import type { Round } from '../scraper/target.ts';

// A Metric's condition is for people. A few lost rounds, or a cause that keeps changing,
// must not become a write each.
const PERSISTENT_MS = 4000;
const REWORD_MS = 60_000;

/** Whether a revision's scrapes work, as its Metric should say it. */
export class Collection {
  /** Undefined until we have scraped: the stored condition then stands. */
  verdict: Verdict | undefined;
  #failingSince: number | undefined;
  #wordedAt = 0;

  note(round: Round, now: number): void {
    if (round.ok) return this.clear();
    this.#failingSince ??= now;
    if (now - this.#failingSince < PERSISTENT_MS) return;
    if (this.verdict?.status === 'False' && now - this.#wordedAt < REWORD_MS) return;
    this.verdict = { status: 'False', reason: 'CollectionFailed', message: round.message };
    this.#wordedAt = now;
  }

  clear(): void {
    this.verdict = TRUE;
    this.#failingSince = undefined;
  }
}
