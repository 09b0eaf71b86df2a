import { lastTick, Meter, NO_LOAD, PERIOD_MS, type Load } from './meter.ts';

/** Requests that came straight to a pod, and those that came through an activator. */
export interface PodLoad {
  readonly direct: Load;
  readonly proxied: Load;
}

export const IDLE: PodLoad = { direct: NO_LOAD, proxied: NO_LOAD };

/** One closed period of a queue-proxy. */
type Period = PodLoad & { readonly closedAt: number };

/**
 * Counts one pod's requests. Its Stat is the last closed period, so it is up to a second old.
 * Periods are closed on demand, because a timer for each pod would slow large clusters.
 */
export class QueueProxy {
  /** The steady flow that was last set. */
  flow = IDLE;
  readonly #phaseMs: number;
  readonly #meters: Record<keyof PodLoad, Meter>;
  #last: Period;

  constructor(now: number, phaseMs: number) {
    const closedAt = lastTick(now, phaseMs);
    this.#phaseMs = phaseMs;
    this.#meters = { direct: new Meter(closedAt), proxied: new Meter(closedAt) };
    this.#last = { ...IDLE, closedAt };
  }

  setFlow(flow: PodLoad, now: number): void {
    this.#catchUp(now);
    this.flow = flow;
    this.#meters.direct.setFlow(flow.direct, now);
    this.#meters.proxied.setFlow(flow.proxied, now);
  }

  /** A single request begins (1) or ends (-1). */
  count(route: keyof PodLoad, change: 1 | -1, now: number): void {
    this.#catchUp(now);
    this.#meters[route].count(change, now);
  }

  lastPeriod(now: number): Period {
    this.#catchUp(now);
    return this.#last;
  }

  #catchUp(now: number): void {
    const tick = lastTick(now, this.#phaseMs);
    if (tick - PERIOD_MS > this.#last.closedAt) this.#close(tick - PERIOD_MS);
    if (tick > this.#last.closedAt) this.#close(tick);
  }

  #close(closedAt: number): void {
    const { direct, proxied } = this.#meters;
    this.#last = { direct: direct.close(closedAt), proxied: proxied.close(closedAt), closedAt };
  }
}
