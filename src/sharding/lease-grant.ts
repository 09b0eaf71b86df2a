import { setMaxListeners } from 'node:events';
import { Alarm } from '../runtime/alarm.ts';
import type { Clock } from '../runtime/clock.ts';

/** The time for which a renewed Lease lets us write, as a signal that aborts when it ends. */
export class LeaseGrant {
  readonly #clock: Clock;
  readonly #onLapse: () => void;
  readonly #alarm: Alarm;
  #grant: { readonly controller: AbortController; until: number } | undefined;

  constructor(clock: Clock, onLapse: () => void) {
    this.#clock = clock;
    this.#onLapse = onLapse;
    // `extend` leaves the alarm alone, so it may fire while the grant still has time left.
    this.#alarm = new Alarm(clock, () => {
      if (this.#grant && this.signal) this.#alarm.fireBy(this.#grant.until);
      else this.#lapse();
    });
  }

  /** Checks the time too: after a pause of the process, the alarm may not have fired yet. */
  get signal(): AbortSignal | undefined {
    const grant = this.#grant;
    return grant && this.#clock.now() < grant.until ? grant.controller.signal : undefined;
  }

  /** Returns true if this starts a new grant, with a new signal. */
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
    this.#grant = { controller, until };
    this.#alarm.fireBy(until);
    return true;
  }

  shorten(until: number): void {
    const grant = this.#grant;
    if (!grant || grant.until <= until) return;
    grant.until = until;
    this.#alarm.fireBy(until);
  }

  revoke(): void {
    const grant = this.#grant;
    this.#grant = undefined;
    this.#alarm.cancel();
    grant?.controller.abort();
  }

  #lapse(): void {
    if (!this.#grant) return;
    this.revoke();
    this.#onLapse();
  }
}
