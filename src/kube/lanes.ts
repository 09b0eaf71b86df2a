import type { Lane } from './transport.ts';

export interface LaneLimits {
  /** Requests in flight, and so connections. */
  readonly width: number;
  readonly deadlineMs: number;
  /** The longest that a Retry-After holds back the whole lane. */
  readonly maxPauseMs: number;
}

/** Most urgent first. */
export const LANES: readonly Lane[] = ['lease', 'scale', 'read', 'status'];

export const LANE_LIMITS: Readonly<Record<Lane, LaneLimits>> = {
  // Short enough for a second try before the renew deadline.
  lease: { width: 4, deadlineMs: 5000, maxPauseMs: 2000 },
  // Wide for a storm of wake-ups, yet far below the API server's 200 mutating requests.
  // The refused write waits out its whole Retry-After, but other revisions' wake-ups do not.
  scale: { width: 32, deadlineMs: 10_000, maxPauseMs: 5000 },
  // The API server gives up on a request after 60 s itself.
  read: { width: 4, deadlineMs: 60_000, maxPauseMs: 60_000 },
  status: { width: 8, deadlineMs: 30_000, maxPauseMs: 60_000 },
};

/** The reason with which a request is aborted at its deadline. */
export class DeadlinePassed extends Error {}

export const TOO_LARGE = 'the answer is larger than the limit';
