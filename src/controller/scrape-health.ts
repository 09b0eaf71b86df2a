import type { Round } from '../scraper/target.ts';

// The failure is written to conditions and Events. A few lost rounds, or a cause that keeps
// changing, must not become a write each.
const PERSISTENT_MS = 4000;
const REWORD_MS = 60_000;

/** Whether a workload's scrapes work, as people should be told. */
export class ScrapeHealth {
  /** False until scrapes have worked, or have failed for a while. */
  known = false;
  failure: string | undefined;
  #failingSince: number | undefined;
  #wordedAt = 0;

  note(round: Round, now: number): void {
    if (round.ok) return this.clear();
    this.#failingSince ??= now;
    if (now - this.#failingSince < PERSISTENT_MS) return;
    if (this.failure !== undefined && now - this.#wordedAt < REWORD_MS) return;
    this.known = true;
    this.failure = round.message;
    this.#wordedAt = now;
  }

  clear(): void {
    this.known = true;
    this.failure = this.#failingSince = undefined;
  }
}
