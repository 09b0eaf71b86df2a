/** Queue-proxies and activators both average their load over periods of one second. */
export const PERIOD_MS = 1000;

export interface Load {
  /** Requests in flight. */
  readonly concurrency: number;
  /** Requests that arrive in one period. */
  readonly requests: number;
}

export const NO_LOAD: Load = { concurrency: 0, requests: 0 };

export const scaled = ({ concurrency, requests }: Load, factor: number): Load => ({
  concurrency: concurrency * factor,
  requests: requests * factor,
});

/** When in the second the nth process reports. The golden ratio spreads them evenly. */
export const phaseOf = (n: number): number => ((n + 1) * 618) % PERIOD_MS;

/** When a process with that phase last closed a period. */
export const lastTick = (now: number, phaseMs: number): number =>
  Math.floor((now - phaseMs) / PERIOD_MS) * PERIOD_MS + phaseMs;

/** Measures a steady flow of requests, and single requests on top of it, period by period. */
export class Meter {
  #flow = NO_LOAD;
  #singleRequests = 0;
  #requestMs = 0;
  #arrivals = 0;
  #openedAt: number;
  #countedTo: number;

  constructor(now: number) {
    this.#openedAt = this.#countedTo = now;
  }

  get inFlight(): number {
    return this.#flow.concurrency + this.#singleRequests;
  }

  setFlow(flow: Load, now: number): void {
    this.#countTo(now);
    this.#flow = flow;
  }

  /** A single request begins (1) or ends (-1). */
  count(change: 1 | -1, now: number): void {
    this.#countTo(now);
    this.#singleRequests += change;
    if (change > 0) this.#arrivals++;
  }

  /** Ends the period, and returns its mean concurrency and its arrivals. */
  close(now: number): Load {
    this.#countTo(now);
    const spanMs = now - this.#openedAt;
    const concurrency = spanMs > 0 ? this.#requestMs / spanMs : 0;
    const load = { concurrency, requests: this.#arrivals };
    this.#openedAt = now;
    this.#requestMs = this.#arrivals = 0;
    return load;
  }

  #countTo(now: number): void {
    const ms = now - this.#countedTo;
    this.#requestMs += this.inFlight * ms;
    this.#arrivals += this.#flow.requests * (ms / PERIOD_MS);
    this.#countedTo = now;
  }
}
