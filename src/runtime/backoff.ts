import type { Random } from './clock.ts';

export interface BackoffRange {
  readonly firstMs: number;
  readonly maxMs: number;
}

/** The wait after the nth failure in a row: it doubles, and its upper half is random. */
export function backoffMs(failures: number, range: BackoffRange, random: Random): number {
  const ceiling = Math.min(range.maxMs, range.firstMs * 2 ** Math.max(0, failures - 1));
  return (ceiling * (1 + random())) / 2;
}
