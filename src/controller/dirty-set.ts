import type { Clock, Timer } from '../runtime/clock.ts';

// A few milliseconds of reconciles, after which the event loop serves its sockets.
export const PER_TURN = 200; // Test: dirty-set.test.ts "over several turns"

/** Keys to reconcile soon. However often one is added, it is visited once. */
export class DirtySet {
  readonly #clock: Clock;
  readonly #visit: (key: string, inBulk: boolean) => void;
  /** Visited in this order: wake-ups, keys marked one by one, and keys marked all together. */
  readonly #keys = {
    urgent: new Set<string>(),
    single: new Set<string>(),
    bulk: new Set<string>(),
  };
  #scheduled = false;
  #timer: Timer | undefined;

  constructor(clock: Clock, visit: (key: string, inBulk: boolean) => void) {
    this.#clock = clock;
    this.#visit = visit;
  }

  /** Visits the key now, if it is waiting. */
  flush(key: string): void {
    const { urgent, single, bulk } = this.#keys;
    const waitingIn = [urgent, single, bulk].filter((keys) => keys.delete(key));
    if (waitingIn.length > 0) this.#visit(key, waitingIn.includes(bulk));
  }

  add(key: string, priority: 'urgent' | 'single' | 'bulk'): void {
    this.#keys[priority].add(key);
    this.#schedule();
  }

  clear(): void {
    for (const keys of Object.values(this.#keys)) keys.clear();
    this.#timer?.cancel();
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    queueMicrotask(() => this.#drain());
  }

  #drain(): void {
    const { urgent, single, bulk } = this.#keys;
    let left = PER_TURN;
    for (const keys of [urgent, single, bulk]) {
      for (const key of keys) {
        if (left-- === 0) {
          this.#timer = this.#clock.after(0, () => this.#drain());
          return;
        }
        this.flush(key);
      }
    }
    this.#scheduled = false;
    // A visit may have added to a set that was already drained.
    if (urgent.size + single.size > 0) this.#schedule();
  }
}
