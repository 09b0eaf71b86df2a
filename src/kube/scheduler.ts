import { Alarm } from '../runtime/alarm.ts';
import type { Clock } from '../runtime/clock.ts';
import { LANE_LIMITS, LANES } from './lanes.ts';
import type { Lane } from './transport.ts';

// Requests for each lane. Callers limit their own concurrency, so only a bug could queue this many.
export const MAX_WAITING = 10_000; // Test: api.test.ts "the queue of a lane"
// Under a rate limit, a request that has waited this long goes before more urgent lanes.
const STARVATION_MS = 10_000; // Test: api.test.ts "starves no lane"

interface LaneState {
  /** Each waiting request's `start` and the time it was queued, oldest first. */
  readonly waiting: Map<() => void, number>;
  active: number;
  copies: number;
  pausedUntil: number;
}

const idleLane = (): LaneState => ({ waiting: new Map(), active: 0, copies: 0, pausedUntil: 0 });

export interface RateLimit {
  /** Requests a second over all lanes but the Leases'. No limit if absent. */
  readonly qps?: number | undefined;
  /** Twice `qps` if absent, as in Knative. */
  readonly burst?: number | undefined;
}

/** Decides when a request may go: its lane has room, is not paused, and the rate allows it. */
export class RequestScheduler {
  readonly #clock: Clock;
  readonly #intervalMs: number;
  readonly #burstMs: number;
  readonly #lanes: Record<Lane, LaneState> = {
    lease: idleLane(),
    scale: idleLane(),
    read: idleLane(),
    status: idleLane(),
  };
  /** The rate limiter's state (GCRA): when the next request could start if there were no burst. */
  #nextSlotAt = 0;
  readonly #alarm: Alarm;

  constructor(clock: Clock, { qps = Infinity, burst }: RateLimit) {
    this.#clock = clock;
    this.#alarm = new Alarm(clock, () => this.#dispatch());
    this.#intervalMs = qps > 0 ? 1000 / qps : 0;
    this.#burstMs = this.#intervalMs && this.#intervalMs * Math.max(0, (burst ?? 2 * qps) - 1);
  }

  waiting(lane: Lane): number {
    return this.#lanes[lane].waiting.size;
  }

  /** Calls `start` when its turn comes, perhaps at once. It must be followed by `finish`. */
  enqueue(lane: Lane, start: () => void): void {
    this.#lanes[lane].waiting.set(start, this.#clock.now());
    this.#dispatch();
  }

  /** False if it had already started. */
  withdraw(lane: Lane, start: () => void): boolean {
    const withdrawn = this.#lanes[lane].waiting.delete(start);
    if (LANES.every((each) => this.waiting(each) === 0)) this.#alarm.cancel();
    return withdrawn;
  }

  finish(lane: Lane): void {
    this.#lanes[lane].active--;
    this.#dispatch();
  }

  /** Resent copies have their own limit and never wait. After true, call `finishCopy`. */
  tryStartCopy(lane: Lane): boolean {
    const state = this.#lanes[lane];
    const full = state.copies >= (LANE_LIMITS[lane].resend?.maxInFlight ?? 0);
    if (full || this.#clock.now() < state.pausedUntil) return false;
    state.copies++;
    return true;
  }

  finishCopy(lane: Lane): void {
    this.#lanes[lane].copies--;
  }

  pause(lane: Lane, delayMs: number): void {
    const state = this.#lanes[lane];
    const until = this.#clock.now() + Math.min(delayMs, LANE_LIMITS[lane].maxPauseMs);
    state.pausedUntil = Math.max(state.pausedUntil, until);
  }

  #dispatch(): void {
    const now = this.#clock.now();
    let next = Infinity;
    for (const lane of this.#order(now)) {
      const state = this.#lanes[lane];
      const rateLimited = lane !== 'lease';
      for (const start of state.waiting.keys()) {
        if (state.active >= LANE_LIMITS[lane].maxInFlight) break;
        const at = Math.max(state.pausedUntil, rateLimited ? this.#nextSlotAt - this.#burstMs : 0);
        if (at > now) {
          next = Math.min(next, at);
          break;
        }
        if (rateLimited && this.#intervalMs > 0) {
          this.#nextSlotAt = Math.max(this.#nextSlotAt, now) + this.#intervalMs;
        }
        state.waiting.delete(start);
        state.active++;
        start();
      }
    }
    this.#alarm.fireBy(next);
  }

  #order(now: number): readonly Lane[] {
    if (this.#intervalMs === 0) return LANES;
    const since = (lane: Lane): number =>
      Math.min(now - STARVATION_MS, this.#lanes[lane].waiting.values().next().value ?? now);
    return LANES.toSorted((a, b) => since(a) - since(b));
  }
}
