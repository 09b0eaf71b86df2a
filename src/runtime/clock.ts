export interface Timer {
  cancel(): void;
}

/** The only source of time, so that tests can run the real loops in virtual time. */
export interface Clock {
  /** Epoch milliseconds, never decreasing. */
  now(): number;
  after(delayMs: number, run: () => void): Timer;
  /** The wall clock, which unlike `now` can jump. Defaults to `now`. */
  wall?(): number;
}

/** For timestamps shared with other machines. It follows corrections to the system clock. */
export const wallTime = (clock: Clock): number => clock.wall?.() ?? clock.now();

/** Uniform in [0, 1). Injected, so that a seed replays a run. */
export type Random = () => number;

const { timeOrigin } = performance;

export const systemClock: Clock = {
  // Monotonic: a step of the wall clock must not expire a Lease or empty a window.
  now: () => timeOrigin + performance.now(),
  wall: () => Date.now(),
  after(delayMs, run) {
    const timeout = setTimeout(run, Math.max(0, Math.ceil(delayMs)));
    return { cancel: () => clearTimeout(timeout) };
  },
};

/** Resolves to true after the delay, or to false as soon as the signal aborts. */
export function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<boolean> {
  if (signal?.aborted) return Promise.resolve(false);
  return new Promise((resolve) => {
    const abort = (): void => {
      timer.cancel();
      resolve(false);
    };
    const timer = clock.after(delayMs, () => {
      signal?.removeEventListener('abort', abort);
      resolve(true);
    });
    signal?.addEventListener('abort', abort, { once: true });
  });
}

/** Runs `work` once a period until cancelled. Missed ticks are skipped. */
export function every(clock: Clock, periodMs: number, work: () => void): Timer {
  let due = clock.now() + periodMs;
  const tick = (): void => {
    const now = clock.now();
    due += periodMs * Math.max(1, Math.ceil((now - due) / periodMs));
    timer = clock.after(due - now, tick);
    work();
  };
  let timer = clock.after(periodMs, tick);
  return { cancel: () => timer.cancel() };
}
