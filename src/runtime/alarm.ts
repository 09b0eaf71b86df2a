import type { Clock, Timer } from './clock.ts';

/** One timer for many deadlines. It fires at the earliest, and `run` sets the next one. */
export class Alarm {
  readonly #clock: Clock;
  readonly #run: () => void;
  #pending: { readonly at: number; readonly timer: Timer } | undefined;

  constructor(clock: Clock, run: () => void) {
    this.#clock = clock;
    this.#run = run;
  }

  get isSet(): boolean {
    return this.#pending !== undefined;
  }

  /** Does nothing if the alarm is already set for `at` or earlier, or if `at` is Infinity. */
  fireBy(at: number): void {
    if (at >= (this.#pending?.at ?? Infinity)) return;
    this.cancel();
    const timer = this.#clock.after(at - this.#clock.now(), () => {
      this.#pending = undefined;
      this.#run();
    });
    this.#pending = { at, timer };
  }

  cancel(): void {
    this.#pending?.timer.cancel();
    this.#pending = undefined;
  }
}
