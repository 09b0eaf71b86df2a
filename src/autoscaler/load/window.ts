import type { RevisionSettings } from '../../config/types.ts';

// Each older second weighs at most 0.8 of the one after it, and 0.8^170 is below a double's precision.
const OLDEST_WEIGHTED_AGE = 170;

/** Knative's metric window: one bucket per Unix second. */
export class Window {
  #buckets: Float64Array;
  #sum = 0;
  /** The second at which the current run of data began. */
  #first = -Infinity;
  #last = -Infinity;

  constructor(seconds: number) {
    this.#buckets = new Float64Array(seconds);
  }

  add(second: number, value: number): void {
    this.set(second, this.#at(second) + value);
  }

  set(second: number, value: number): void {
    const size = this.#buckets.length;
    if (second <= this.#last - size) return;
    if (second >= this.#last + size) {
      this.#buckets.fill(0);
      this.#sum = 0;
      this.#first = this.#last = second;
    }
    while (this.#last < second) this.#openNextBucket();
    this.#first = Math.min(this.#first, second);
    this.#write(second, value);
  }

  /** Undefined once the newest data is a whole window old. */
  average(second: number, algorithm: RevisionSettings['algorithm']): number | undefined {
    const age = Math.max(0, second - this.#last);
    if (age >= this.#buckets.length) return undefined;
    return algorithm === 'linear' ? this.#linear(age) : this.#weighted(age);
  }

  /** Keeps the newest data. Seconds that were never recorded do not become zeros. */
  resize(seconds: number): void {
    if (seconds === this.#buckets.length) return;
    const kept = Math.min(seconds, this.#buckets.length);
    const buckets = new Float64Array(seconds);
    this.#sum = 0;
    if (this.#last > -Infinity) {
      this.#first = Math.max(this.#first, this.#last - kept + 1);
      for (let second = this.#first; second <= this.#last; second++) {
        buckets[second % seconds] = this.#at(second);
        this.#sum += this.#at(second);
      }
    }
    this.#buckets = buckets;
  }

  #linear(age: number): number {
    const size = this.#buckets.length;
    let sum = this.#sum;
    for (let i = 1; i <= age; i++) sum -= this.#at(this.#last - size + i);
    const mean = sum / Math.min(size - age, this.#last - this.#first + 1);
    // Six decimals, so that the dust of a running sum never keeps a pod.
    return (Math.sign(mean) * Math.round(Math.abs(mean) * 1e6)) / 1e6 + 0;
  }

  #weighted(age: number): number {
    const size = this.#buckets.length;
    const alpha = Math.max(0.2, 1 - 0.0001 ** (1 / size));
    const count = Math.min(size - age, OLDEST_WEIGHTED_AGE);
    let weight = alpha * (1 - alpha) ** age;
    let sum = 0;
    for (let i = 0; i < count; i++) {
      sum += this.#at(this.#last - i) * weight;
      weight *= 1 - alpha;
    }
    return sum;
  }

  #openNextBucket(): void {
    this.#write(++this.#last, 0);
    // Summing afresh once a lap stops rounding errors from piling up.
    if (this.#last % this.#buckets.length === 0) this.#sum = this.#buckets.reduce((a, b) => a + b);
  }

  #at(second: number): number {
    const size = this.#buckets.length;
    if (second > this.#last || second <= this.#last - size) return 0;
    return this.#buckets[second % size] ?? 0;
  }

  #write(second: number, value: number): void {
    this.#sum += value - this.#at(second);
    this.#buckets[second % this.#buckets.length] = value;
  }
}

// Knative's webhook allows an hour. An annotation that got past it must not size our memory.
const MAX_WINDOW_SECONDS = 3600;

export const windowSeconds = (durationMs: number): number =>
  Math.min(MAX_WINDOW_SECONDS, Math.max(1, Math.ceil(durationMs / 1000)));
