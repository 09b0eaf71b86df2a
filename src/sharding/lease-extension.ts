import { LANE_LIMITS } from '../kube/lanes.ts';
import type { Timing } from './lease.ts';

// A Lease write is slow once it has taken this fraction of `validMs`: 1.5 s by default. That leaves
// a second, longer renewal 6.5 s to arrive before the grant lapses.
const SLOW_FRACTION = 0.15; // Test: slow-server.test.ts "from a sudden start"
// A grant must last from sending one renewal to the response to the next, which is two delays. With
// the default `validMs` of 10 s, this covers delays of 19 s before any has been measured.
const MIN_EXTENSION_MS = 30_000; // Test: slow-server.test.ts "from a sudden start"
// The extension ends this many retry periods after the last slow write. Delays vary, so one fast
// write must not end it; but a crashed holder is replaced later while it lasts.
const EXTENSION_PERIODS = 3; // Test: slow-server.test.ts "delays that vary"

/** Lengthens our Leases while the API server is slow to write them. */
export class LeaseExtension {
  readonly #configured: Timing;
  #extraSeconds = 0;
  #until = -Infinity;

  constructor(configured: Timing) {
    this.#configured = configured;
  }

  /** The Lease duration and request deadline for a write that is sent now. */
  timing(now: number): Timing & { readonly deadlineMs?: number } {
    const { durationSeconds, validMs, periodMs } = this.#configured;
    // A slow renewal would arrive nearly expired, so abort it early and send a longer one.
    if (now >= this.#until) return { ...this.#configured, deadlineMs: this.#slowMs };
    return {
      durationSeconds: durationSeconds + this.#extraSeconds,
      validMs: validMs + this.#extraSeconds * 1000,
      periodMs,
    };
  }

  /** Records a finished write. `sentAt` is after `startedAt` if a resent copy got the response. */
  record(startedAt: number, sentAt: number, now: number): void {
    if (now - startedAt < this.#slowMs) return;
    const { validMs, periodMs } = this.#configured;
    const leastMs = Math.min(MIN_EXTENSION_MS, 3 * validMs);
    // A time above the request deadline means that this process was paused, not the server slow.
    const delayMs = Math.min(now - sentAt, LANE_LIMITS.lease.deadlineMs);
    this.#extraSeconds = Math.ceil(Math.max(leastMs, 2 * delayMs) / 1000);
    this.#until = now + EXTENSION_PERIODS * periodMs;
  }

  get #slowMs(): number {
    return Math.floor(SLOW_FRACTION * this.#configured.validMs);
  }
}
