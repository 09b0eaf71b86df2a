import type { Lane } from './transport.ts';

export interface LaneLimits {
  /** Requests in flight, not counting resent copies. */
  readonly maxInFlight: number;
  readonly deadlineMs: number;
  /** The longest that a Retry-After may pause the whole lane. */
  readonly maxPauseMs: number;
  /**
   * A slow server and a dead connection look alike, so a request that is unanswered for `afterMs`
   * stays open while a copy is sent on a new connection. Every write in such a lane must be
   * conditional or idempotent, since both may reach the server.
   */
  readonly resend?: { readonly afterMs: number; readonly maxInFlight: number };
}

/** Most urgent first. */
export const LANES: readonly Lane[] = ['lease', 'scale', 'read', 'status'];

// Closing the connection cancels a write, so a deadline shorter than a webhook's delay would fail
// every try. The API server itself gives up on a request after 60 s.
const WRITE_DEADLINE_MS = 65_000; // Test: slow-server.test.ts "a webhook that hangs"

// Test: api.test.ts has cases for deadlines, pauses and copies.
export const LANE_LIMITS: Readonly<Record<Lane, LaneLimits>> = {
  // Ten buckets and a presence Lease: on a slow server no renewal may wait for another.
  lease: {
    maxInFlight: 12,
    deadlineMs: WRITE_DEADLINE_MS,
    maxPauseMs: 2000,
    resend: { afterMs: 5000, maxInFlight: 12 },
  },
  // Room for many wake-ups at once, yet far below the API server's limit of 200 mutating requests.
  // The pause is short so that one write's Retry-After does not delay other revisions' wake-ups.
  scale: {
    maxInFlight: 32,
    deadlineMs: WRITE_DEADLINE_MS,
    maxPauseMs: 5000,
    // Just over a webhook's default timeout of 10 s, so that a hung webhook causes no resend.
    resend: { afterMs: 11_000, maxInFlight: 8 },
  },
  read: { maxInFlight: 4, deadlineMs: 60_000, maxPauseMs: 60_000 },
  status: { maxInFlight: 8, deadlineMs: WRITE_DEADLINE_MS, maxPauseMs: 60_000 },
};

/** The reason with which a request is aborted at its deadline. */
export class DeadlineExceeded extends Error {}

export const TOO_LARGE = 'the answer is larger than the limit';
