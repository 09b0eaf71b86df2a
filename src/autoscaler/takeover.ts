import type { RevisionSettings } from '../config/types.ts';
import type { Sizing } from './plan.ts';

/**
 * After a restart or a takeover the windows are empty. The pods that were found stay until our
 * own data covers as long a time as their previous owner would have looked back.
 */
export interface TakeoverHold {
  /** Replicas that someone else asked for. */
  floor: number;
  /** The most that we have asked for, to tell our own writes from a late one of theirs. */
  asked: number;
  /** Moved forward over each gap in the data. */
  dataSince: number | undefined;
  freshAt: number;
}

// Decisions come every two seconds at least, so a longer wait for a fresh one is a gap.
const GAP_MS = 2500;

export const startHold = (replicas: number): TakeoverHold => ({
  floor: replicas,
  asked: 0,
  dataSince: undefined,
  freshAt: 0,
});

/** Brings the hold up to date, and returns when it ends. It does not end without data. */
export function advanceHold(
  hold: TakeoverHold,
  settings: RevisionSettings,
  seen: { readonly replicas: number; readonly sizing: Sizing | undefined },
  now: number,
): number | undefined {
  const { replicas, sizing } = seen;
  // A hold follows the Deployment down, so it never causes a scale-up.
  hold.floor = replicas > hold.asked ? replicas : Math.min(hold.floor, replicas);
  const gapMs = now - hold.freshAt > GAP_MS ? now - hold.freshAt : 0;
  if (sizing?.fresh) {
    hold.dataSince = hold.dataSince === undefined ? now : hold.dataSince + gapMs;
    hold.freshAt = now;
  }
  if (hold.dataSince === undefined || now - hold.freshAt > GAP_MS) return undefined;
  const delayMs = settings.reachable ? settings.scaleDownDelayMs : 0;
  return hold.dataSince + Math.max(settings.stableWindowMs, delayMs);
}
