import { setMaxListeners } from 'node:events';
import type { Clock, Timer } from '../runtime/clock.ts';

/** The right to write, which runs out unless it is extended. */
export class LeaseGrant {
  readonly #clock: Clock;
  readonly #onLapse: () => void;
  #grant: { readonly controller: AbortController; until: number; timer: Timer } | undefined;

  constructor(clock: Clock, onLapse: () => void) {
    this.#clock = clock;
    this.#onLapse = onLapse;
  }

  /** Asks the clock: after a pause of the process, the timer may not have fired yet. */
  get signal(): AbortSignal | undefined {
    const grant = this.#grant;
    return grant && this.#clock.now() < grant.until ? grant.controller.signal : undefined;
  }

  /** True if this made a new signal. */
  extend(until: number): boolean {
    if (this.#grant && this.signal) {
      this.#grant.until = until;
      return false;
    }
    this.#lapse();
    if (until <= this.#clock.now()) return false;
    const controller = new AbortController();
    // Every write in flight listens.
    setMaxListeners(0, controller.signal);
    this.#grant = { controller, until, timer: this.#checkAt(until) };
    return true;
  }

  shorten(until: number): void {
    const grant = this.#grant;
    if (!grant || grant.until <= until) return;
    grant.until = until;
    grant.timer.cancel();
    grant.timer = this.#checkAt(until);
  }

  revoke(): void {
    const grant = this.#grant;
    this.#grant = undefined;
    grant?.timer.cancel();
    grant?.controller.abort();
  }

  /** One timer serves several extensions: it moves on when it finds time left. */
  #checkAt(at: number): Timer {
    return this.#clock.after(at - this.#clock.now(), () => {
      if (this.#grant && this.signal) this.#grant.timer = this.#checkAt(this.#grant.until);
      else this.#lapse();
    });
  }

  #lapse(): void {
    if (!this.#grant) return;
    this.revoke();
    this.#onLapse();
  }
}
