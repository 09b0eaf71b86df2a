import type { Random } from '../runtime/clock.ts';
import type { ReadyPod } from './target.ts';

/** The most pods asked in one round, as in Knative. A revision up to this size is asked whole. */
export const MAX_SAMPLE = 16;

/** A revision's ready pods at one moment, split by age and in random order. */
export interface Roster {
  readonly pods: readonly ReadyPod[];
  readonly byName: ReadonlyMap<string, ReadyPod>;
  readonly old: readonly ReadyPod[];
  /** Started after `youngAfter`, one stable window ago. They may not have their share yet. */
  readonly young: readonly ReadyPod[];
  readonly youngAfter: number;
  /** When the next young pod comes of age. */
  readonly validUntil: number;
}

export function rosterOf(
  pods: readonly ReadyPod[],
  stableWindowMs: number,
  now: number,
  random: Random,
): Roster {
  const youngAfter = now - stableWindowMs;
  const old: ReadyPod[] = [];
  const young: ReadyPod[] = [];
  let validUntil = Infinity;
  for (const pod of pods) {
    const group = pod.startedAt > youngAfter ? young : old;
    if (group === young) validUntil = Math.min(validUntil, pod.startedAt + stableWindowMs);
    // An inside-out shuffle: rotation then favours no pod, however often the set changes.
    const place = Math.floor(random() * (group.length + 1));
    group.push(group[place] ?? pod);
    group[place] = pod;
  }
  const byName = new Map(pods.map((pod) => [pod.name, pod]));
  return { pods, byName, old, young, youngAfter, validUntil };
}

export const NO_PODS: Roster = rosterOf([], 0, 0, () => 0);
