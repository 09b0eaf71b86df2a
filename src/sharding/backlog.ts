import type { StatMessage } from '../protocol/stat.ts';
import { type Clock, wallTime } from '../runtime/clock.ts';
import type { LabelledCounter } from '../runtime/metrics.ts';

export const FORWARD_OUTCOMES = ['sent', 'expired', 'overflowed'] as const;
export type ForwardCounter = LabelledCounter<(typeof FORWARD_OUTCOMES)[number]>;

// In Stats: a few MiB, and a few seconds of reports from a very large cluster.
export const MAX_BACKLOG = 20_000; // Test: forwarding.test.ts "the backlog is bounded"
// Longer than it takes to replace a crashed holder. Age counts from a Stat's timestamp, which
// forwarding preserves, so a Stat that two replicas pass back and forth expires too.
const MAX_AGE_MS = 20_000; // Test: forwarding.test.ts "keeps sending back"

/** Stats waiting for their bucket's holder. When it is full, the oldest are dropped. */
export class Backlog {
  readonly #clock: Clock;
  readonly #outcomes: ForwardCounter;
  #messages: StatMessage[] = [];

  constructor(clock: Clock, outcomes: ForwardCounter) {
    this.#clock = clock;
    this.#outcomes = outcomes;
  }

  get size(): number {
    return this.#messages.length;
  }

  add(messages: readonly StatMessage[]): void {
    for (const message of messages) this.#messages.push(message);
    const excess = this.#messages.length - MAX_BACKLOG;
    if (excess <= 0) return;
    this.#messages.splice(0, excess);
    this.#outcomes.add('overflowed', excess);
  }

  /** Empties the backlog, and returns what has not expired. */
  take(): StatMessage[] {
    const oldest = (wallTime(this.#clock) - MAX_AGE_MS) / 1000;
    const fresh = this.#messages.filter(({ stat }) => stat.timestamp >= oldest);
    this.#outcomes.add('expired', this.#messages.length - fresh.length);
    this.#messages = [];
    return fresh;
  }
}
