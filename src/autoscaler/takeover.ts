import { type Load, metricOf } from './load/load.ts';
import { coveredSeconds, standardError } from './load/window.ts';
import type { DeepReadonly } from './plain.ts';
import { mostPods, type PolicyResult, withSparePods } from './policy/policy.ts';
import type { View } from './view.ts';

/**
 * After a restart or a takeover the windows are empty. The pods that were found stay until our
 * own data covers as long a time as their previous owner would have looked back.
 */
export interface TakeoverHold {
  /** Replicas that someone else asked for. */
  readonly floor: number;
  /** The most that we have asked for, to tell our own writes from a late one of theirs. */
  readonly requested: number;
  /** Since when we have had data, moved forward by each gap in it. */
  readonly dataSince: number | undefined;
  readonly freshAt: number;
  /** Undefined while there is no data, because only time with data counts. */
  readonly until: number | undefined;
}

// A workload with pods is observed at least this often, so a longer wait for fresh data is a gap.
const GAP_MS = 2500; // Test: takeover.test.ts "while the process is paused"

export function nextTakeoverHold(
  hold: TakeoverHold | 'pending' | 'none',
  view: View,
  fresh: boolean,
  now: number,
): TakeoverHold | 'pending' | 'none' {
  const { settings } = view;
  const { replicas } = view.fleet;
  if (hold === 'none' || view.blocked) return hold;
  if (hold === 'pending') {
    const isNew = !view.initialized && replicas <= settings.initialScale;
    if (isNew) return 'none';
    hold = { floor: replicas, requested: 0, dataSince: undefined, freshAt: 0, until: undefined };
  }
  const requested = Math.max(hold.requested, view.requested ?? 0);
  // The floor follows the Deployment down, so it never causes a scale-up.
  const floor = replicas > requested ? replicas : Math.min(hold.floor, replicas);
  let { dataSince, freshAt } = hold;
  if (fresh) {
    const gapMs = now - freshAt > GAP_MS ? now - freshAt : 0;
    dataSince = dataSince === undefined ? now : dataSince + gapMs;
    freshAt = now;
  }
  const lengthMs = Math.max(
    settings.stableWindowMs,
    settings.reachable ? settings.scaleDownDelayMs : 0,
  );
  const until =
    dataSince === undefined || now - freshAt > GAP_MS ? undefined : dataSince + lengthMs;
  return now >= (until ?? Infinity) ? 'none' : { floor, requested, dataSince, freshAt, until };
}

// Fewer seconds do not show how noisy the load is.
const FIRST_SECONDS = 5; // Test: takeover.test.ts "a high first sample"
const CHANCE_DEVIATIONS = 4; // Test: takeover.test.ts "noisy load keeps"
// An application metric has a target but no capacity. This is Knative's default ratio of the two.
const ASSUMED_UTILIZATION = 0.7; // Test: takeover.test.ts "an application metric"

/**
 * The pods that were found were sized for the mean of a whole window. Unless they are full, the
 * mean of a part of one adds to them only if chance cannot explain it.
 */
export function mayBeChance(
  hold: TakeoverHold,
  load: DeepReadonly<Load>,
  { pods, reason, need }: PolicyResult,
): boolean {
  const { settings, fleet, windows, wish } = load;
  const adds = Math.min(pods, mostPods(settings)) > fleet.replicas && reason !== 'prewarm';
  if (!adds || fleet.replicas > hold.floor || fleet.ready === 0 || !windows) return false;
  const perPod = wish ? 1 / ASSUMED_UTILIZATION : settings.capacityPerPod;
  if (metricOf(load) > Math.min(fleet.ready, fleet.replicas) * perPod) return false;
  const seconds = coveredSeconds(windows.stable);
  if (seconds === windows.stable.buckets.length) return false;
  if (seconds <= FIRST_SECONDS) return true;
  if (need.figure !== 'stable') return false;
  const certain = need.load - CHANCE_DEVIATIONS * standardError(windows.stable);
  const certainPods = Math.max(1, Math.ceil(certain / settings.target));
  return withSparePods(settings, certainPods).pods <= fleet.replicas;
}
