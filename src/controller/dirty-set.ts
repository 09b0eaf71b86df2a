import type { Clock, Timer } from '../runtime/clock.ts';

// A few milliseconds of work, after which sockets get their turn.
export const PER_TURN = 200;

/** Keys to look at soon. However often one is added, it is looked at once. */
export class DirtySet {
  readonly #clock: Clock;
  readonly #visit: (key: string, inBulk: boolean) => void;
  readonly #single = new Set<string>();
  readonly #bulk = new Set<string>();
  #scheduled = false;
  #timer: Timer | undefined;

  constructor(clock: Clock, visit: (key: string, inBulk: boolean) => void) {
    this.#clock = clock;
    this.#visit = visit;
  }

  /** Goes before everything that was added in bulk. */
  add(key: string): void {
    this.#single.add(key);
    this.#schedule();
  }

  addBulk(keys: Iterable<string>): void {
    for (const key of keys) this.#bulk.add(key);
    this.#schedule();
  }

  clear(): void {
    this.#single.clear();
    this.#bulk.clear();
    this.#timer?.cancel();
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    queueMicrotask(() => this.#drain());
  }

  #drain(): void {
    let left = PER_TURN;
    for (const keys of [this.#single, this.#bulk]) {
      for (const key of keys) {
        if (left-- === 0) {
          this.#timer = this.#clock.after(0, () => this.#drain());
          return;
        }
        this.#single.delete(key);
        this.#visit(key, this.#bulk.delete(key));
      }
    }
    this.#scheduled = false;
    // A visit in the second loop may have added to the first.
    if (this.#single.size > 0) this.#schedule();
  }
}
