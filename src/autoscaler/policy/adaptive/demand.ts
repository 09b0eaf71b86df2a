// Tells the load that is arriving from the backlog that waits for it.
import type { Reading } from '../../load/meter.ts';

// The service time follows drift over about a minute of traffic.
const SERVICE_TIME_FADE = 0.98;
// A mean over fewer requests than this is a guess.
const TRUSTED_REQUESTS = 10;
// A queue stands still if it changes by less than this share of itself and of the flow through it.
const STANDING_CHANGE = 0.1;
// A burst passes through such a second at its turning point, but not through two.
const STANDING_SECONDS = 2;
// Reports lag by up to two seconds, so a drained backlog shows for that long.
const REPORT_LAG_SECONDS = 2;
// Requests that outlast this are not a passing backlog but load.
const LONGEST_DRAIN_SECONDS = 15;

export interface Demand {
  /** The requests that would be in service if none had to wait. */
  readonly load: number;
  /** Requests present beyond that load. */
  readonly backlog: number;
  /** Undefined until it has been measured. */
  readonly serviceSeconds: number | undefined;
}

/**
 * While pods keep up, concurrency is the load. Once they are full it also counts the queue, which
 * says how late we are and not how much is coming. The load is then arrivals times service time.
 */
export class DemandEstimator {
  /** Little's law over seconds without a queue: their ratio is the service time. */
  #requestSeconds = 0;
  #requests = 0;
  /** Arrivals a second, averaged over about one service time. */
  #rate = 0;
  #concurrency = 0;
  #fullAt = -Infinity;
  #standingSeconds = 0;

  /** `capacity` is what the ready pods can serve at once. */
  estimate(reading: Reading, capacity: number, second: number): Demand {
    const { concurrency } = reading;
    const serviceSeconds = this.#serviceSeconds();
    // Clients that wait for their answers, and open connections, make a queue that stands still.
    // Their arrivals only show what the pods let through, so all of the queue is load.
    const standing =
      this.#standingSeconds + 1 >= STANDING_SECONDS && this.#isStanding(reading, capacity);
    if (standing || !this.#isCongested(reading, capacity, second)) {
      return { load: concurrency, backlog: 0, serviceSeconds };
    }
    let load = Math.min(concurrency, capacity);
    if (serviceSeconds !== undefined) {
      // In a burst's first second, the mean concurrency is only half of what is on its way.
      const most = concurrency * (concurrency > capacity ? 1 + Math.min(1, 1 / serviceSeconds) : 1);
      load = Math.min(this.#nextRate(reading) * serviceSeconds, most);
    }
    return { load, backlog: Math.max(0, concurrency - load), serviceSeconds };
  }

  /** Takes in the reading of a second that has ended. */
  learn(reading: Reading, capacity: number, second: number): void {
    if (!reading.known) return;
    if (reading.concurrency > 0 && !this.#isCongested(reading, capacity, second)) {
      // Fading waits for enough requests, so that a rare one never loses us the estimate.
      const fade = this.#requests * SERVICE_TIME_FADE < TRUSTED_REQUESTS ? 1 : SERVICE_TIME_FADE;
      this.#requestSeconds = this.#requestSeconds * fade + reading.concurrency;
      this.#requests = this.#requests * fade + reading.requests;
    }
    this.#standingSeconds = this.#isStanding(reading, capacity) ? this.#standingSeconds + 1 : 0;
    if (reading.concurrency > capacity) this.#fullAt = second;
    this.#rate = this.#nextRate(reading);
    this.#concurrency = reading.concurrency;
  }

  #serviceSeconds(): number | undefined {
    return this.#requests >= TRUSTED_REQUESTS ? this.#requestSeconds / this.#requests : undefined;
  }

  #nextRate(reading: Reading): number {
    const weight = Math.min(1, 2 / (1 + (this.#serviceSeconds() ?? 0)));
    return this.#rate + (reading.requests - this.#rate) * weight;
  }

  /** Requests that had queued count in the concurrency until they have been served. */
  #isCongested(reading: Reading, capacity: number, second: number): boolean {
    const lingering = REPORT_LAG_SECONDS + (this.#serviceSeconds() ?? 0);
    const draining = second - this.#fullAt <= Math.min(lingering, LONGEST_DRAIN_SECONDS);
    return reading.concurrency > capacity || draining;
  }

  #isStanding(reading: Reading, capacity: number): boolean {
    if (reading.concurrency <= capacity) return false;
    const flow = Math.max(reading.requests, capacity / (this.#serviceSeconds() ?? Infinity));
    const change = Math.abs(reading.concurrency - this.#concurrency);
    return change <= STANDING_CHANGE * Math.min(flow, reading.concurrency - capacity);
  }
}
