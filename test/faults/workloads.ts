// The kinds of revision and traffic that a seed draws from.
import type { RevisionOptions } from '../../src/sandbox/cluster/cluster.ts';
import { EVEN, heavyTail, hotPod } from '../../src/sandbox/cluster/shares.ts';
import type { Dice } from './dice.ts';

export interface Workload {
  readonly about: string;
  readonly options: RevisionOptions;
  readonly policy: 'adaptive' | 'knative';
  /** The requests in flight that a pod aims for. */
  readonly target: number;
  /** The levels that its demand takes. They lie between whole pods, so the need is beyond doubt. */
  readonly demands: readonly number[];
  readonly maxScales: readonly number[];
  /** Whether the demand comes as `SINGLE_REQUESTS`, and not as a steady flow. */
  readonly singles: boolean;
  readonly noise: number;
  /** Whether every sample of its pods gives the same total. */
  readonly exact: boolean;
  /** The multiples of the true load that a fair sample of its pods can show. */
  readonly reads: { readonly least: number; readonly most: number };
}

/** They never overlap, and an activator may forget the revision between two of them. */
export const SINGLE_REQUESTS = { periodMs: 1250, durationMs: 10 };

const SMALL = { demands: [0, 0, 0, 4, 4, 11, 18, 32], maxScales: [0, 0, 2, 3] };
/** Up to 30 pods, of which a scrape reads 16 at most. */
const LARGE = { demands: [0, 11, 130, 130, 207], maxScales: [0, 0, 0, 24] };

const EQUAL = { about: 'equal pods', share: EVEN, noise: 0, reads: { least: 1, most: 1 } };
const SPREADS = [
  EQUAL,
  EQUAL,
  EQUAL,
  { about: 'noisy pods', share: EVEN, noise: 0.2, reads: { least: 0.8, most: 1.2 } },
  // A sample may miss the pods that have half of the load. Or it may be the busiest 16 of 30 pods,
  // which have up to 85 % of the load and count 30/16 times.
  { about: 'a hot pod', share: hotPod(0.5), noise: 0, reads: { least: 0.5, most: 1.6 } },
  { about: 'a heavy tail', share: heavyTail(), noise: 0, reads: { least: 0.5, most: 1.6 } },
];

export function drawWorkload(dice: Dice): Workload {
  const burstCapacity = dice.pick(['0', '0', '0', '10', '211', '-1']);
  const policy = dice.pick(['adaptive', 'knative'] as const);
  const annotations = { 'target-burst-capacity': burstCapacity, 'tidegate.dev/policy': policy };
  if (dice.chance(0.1)) {
    const mean = SINGLE_REQUESTS.durationMs / SINGLE_REQUESTS.periodMs;
    return {
      ...EQUAL,
      ...SMALL,
      about: 'single requests',
      options: { concurrency: 1, annotations },
      policy,
      target: 0.7,
      demands: [0, mean, mean],
      singles: true,
      exact: true,
    };
  }
  const { share, ...spread } = dice.pick(SPREADS);
  const requestMs = dice.pick([10, 200, 1000, 1000, 20_000, 180_000]);
  // Each of these aims for seven requests in flight on a pod.
  const { concurrency, ...aim } = dice.pick([
    { concurrency: 10 },
    { concurrency: 10 },
    { concurrency: 0, target: '10' },
    requestMs <= 1000
      ? { concurrency: 0, metric: 'rps', target: `${10_000 / requestMs}` }
      : { concurrency: 10 },
  ]);
  return {
    ...spread,
    ...(dice.chance(0.12) ? LARGE : SMALL),
    options: { concurrency, requestMs, share, annotations: { ...annotations, ...aim } },
    policy,
    target: 7,
    singles: false,
    exact: share === EVEN && spread.noise === 0,
  };
}
