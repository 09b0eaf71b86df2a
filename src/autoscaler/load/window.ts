// Knative's metric window: a ring of buckets, one for each Unix second.
import type { WorkloadSettings } from '../../config/types.ts';
import { type DeepReadonly, NEVER } from '../plain.ts';

// Each older second weighs at most 0.8 of the next, and 0.8^170 is below a double's precision.
const OLDEST_WEIGHTED_AGE = 170;
// Knative's webhook allows an hour. An annotation that got past it must not size our memory.
const MAX_WINDOW_SECONDS = 3600;

export interface Window {
  buckets: number[];
  sum: number;
  /** The first and the last second of the current run of data. */
  first: number;
  last: number;
}

export const windowSeconds = (durationMs: number): number =>
  Math.min(MAX_WINDOW_SECONDS, Math.max(1, Math.ceil(durationMs / 1000)));

export const createWindow = (durationMs: number): Window => ({
  buckets: Array<number>(windowSeconds(durationMs)).fill(0),
  sum: 0,
  first: NEVER,
  last: NEVER,
});

export function valueAt({ buckets, last }: DeepReadonly<Window>, second: number): number {
  if (second > last || second <= last - buckets.length) return 0;
  return buckets[second % buckets.length] ?? 0;
}

function write(window: Window, second: number, value: number): void {
  window.sum += value - valueAt(window, second);
  window.buckets[second % window.buckets.length] = value;
}

function sumOf(buckets: readonly number[]): number {
  let sum = 0;
  for (const value of buckets) sum += value;
  return sum;
}

export function setSecond(window: Window, second: number, value: number): void {
  const { buckets } = window;
  if (second <= window.last - buckets.length) return;
  if (second >= window.last + buckets.length) {
    buckets.fill(0);
    window.sum = 0;
    window.first = window.last = second;
  }
  while (window.last < second) {
    write(window, ++window.last, 0);
    // Summing afresh once in each pass over the ring stops rounding errors from adding up.
    if (window.last % buckets.length === 0) window.sum = sumOf(buckets);
  }
  window.first = Math.min(window.first, second);
  write(window, second, value);
}

/** Keeps the newest data. Seconds that were never recorded do not become zeros. */
export function resize(window: Window, durationMs: number): void {
  const seconds = windowSeconds(durationMs);
  if (seconds === window.buckets.length) return;
  const old = { ...window };
  Object.assign(window, createWindow(durationMs));
  if (old.last === NEVER) return;
  const first = Math.max(old.first, old.last - Math.min(seconds, old.buckets.length) + 1);
  for (let second = first; second <= old.last; second++) {
    setSecond(window, second, valueAt(old, second));
  }
}

/** Undefined once the newest data is a whole window old. */
export function average(
  window: DeepReadonly<Window>,
  second: number,
  algorithm: WorkloadSettings['algorithm'],
): number | undefined {
  const age = Math.max(0, second - window.last);
  if (age >= window.buckets.length) return undefined;
  return algorithm === 'linear' ? linear(window, age) : weighted(window, age);
}

/** The seconds of data in the window. */
export const coveredSeconds = ({ buckets, first, last }: DeepReadonly<Window>): number =>
  Math.min(buckets.length, last - first + 1);

/**
 * The standard error of the mean so far, as an estimate of a whole window's. The noise is taken from
 * the changes between seconds, so that a step does not pass for it. Needs two seconds.
 */
export function standardError(window: DeepReadonly<Window>): number {
  const seconds = coveredSeconds(window);
  let squares = 0;
  for (let second = window.last - seconds + 2; second <= window.last; second++) {
    squares += (valueAt(window, second) - valueAt(window, second - 1)) ** 2;
  }
  const variance = squares / 2 / (seconds - 1);
  return Math.sqrt(variance * (1 / seconds - 1 / window.buckets.length));
}

function linear(window: DeepReadonly<Window>, age: number): number {
  const { buckets, first, last } = window;
  let { sum } = window;
  for (let i = 1; i <= age; i++) sum -= valueAt(window, last - buckets.length + i);
  const mean = sum / Math.min(buckets.length - age, last - first + 1);
  // Six decimals, so that the rounding error of a running sum never keeps a pod. `+ 0` turns -0 to 0.
  return (Math.sign(mean) * Math.round(Math.abs(mean) * 1e6)) / 1e6 + 0;
}

function weighted(window: DeepReadonly<Window>, age: number): number {
  const size = window.buckets.length;
  const alpha = Math.max(0.2, 1 - 0.0001 ** (1 / size));
  const count = Math.min(size - age, OLDEST_WEIGHTED_AGE);
  let weight = alpha * (1 - alpha) ** age;
  let sum = 0;
  for (let i = 0; i < count; i++) {
    sum += valueAt(window, window.last - i) * weight;
    weight *= 1 - alpha;
  }
  return sum;
}
