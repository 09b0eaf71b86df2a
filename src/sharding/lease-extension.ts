import { LANE_LIMITS } from '../kube/lanes.ts';
import type { Timing } from './lease.ts';

// A Lease write is slow once it has taken this share of the validity: 1.5 s by default. That leaves
// a second, longer renewal 6.5 s to arrive before the permit lapses.
const SLOW_FRACTION = 0.15;
// A permit must span two renewals, since it counts from the sending of one to the answer of the
// next. With the default validity of 10 s this covers delays of 19 s before any has been measured.
const MIN_EXTENSION_MS = 30_000;
// Delays vary, so one quick renewal does not end the extension. Each further one would leave a
// crash on a healthy server uncovered for longer.
const EXTENSION_PERIODS = 3;

/** Lengthens our Leases while the API server is slow to write them. */
export class LeaseExtension {
  readonly #configured: Timing;
  #extraSeconds = 0;
  #until = -Infinity;

  constructor(configured: Timing) {
    this.#configured = configured;
  }

  /** For a write that is sent now. */
  timing(now: number): Timing & { readonly deadlineMs?: number } {
    const { durationSeconds, validMs, periodMs } = this.#configured;
    // A short renewal that is slow would arrive nearly spent, so it gives way to a long one.
    if (now >= this.#until) return { ...this.#configured, deadlineMs: this.#slowMs };
    return {
      durationSeconds: durationSeconds + this.#extraSeconds,
      validMs: validMs + this.#extraSeconds * 1000,
      periodMs,
    };
  }

  /** A write has ended. `sentAt` is later than `startedAt` if it was a copy that got the answer. */
  record(startedAt: number, sentAt: number, now: number): void {
    if (now - startedAt < this.#slowMs) return;
    const { validMs, periodMs } = this.#configured;
    const leastMs = Math.min(MIN_EXTENSION_MS, 3 * validMs);
    // More than the deadline is a pause of this process, and no delay of the server's.
    const delayMs = Math.min(now - sentAt, LANE_LIMITS.lease.deadlineMs);
    this.#extraSeconds = Math.ceil(Math.max(leastMs, 2 * delayMs) / 1000);
    this.#until = now + EXTENSION_PERIODS * periodMs;
  }

  get #slowMs(): number {
    return Math.floor(SLOW_FRACTION * this.#configured.validMs);
  }
}
