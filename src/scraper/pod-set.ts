import { LONGEST_REQUEST_MS } from '../protocol/stat.ts';
import type { Random } from '../runtime/clock.ts';
import type { ReadyPod, ScrapeTarget } from './target.ts';

/** The most pods asked in one round, as in Knative. A revision up to this size is asked whole. */
export const MAX_SAMPLE = 16;
// Knative's constant: (1.96 standard deviations / an error of half a deviation) squared.
const SAMPLE_FACTOR = 15.3664;

/** How many of `pods` a round asks. `balanced` means that a load balancer picks them at random. */
export function sampleSizeOf(pods: number, balanced = false): number {
  if (!balanced || pods <= 3) return Math.min(pods, MAX_SAMPLE);
  // The last few pods of a random draw cost more requests than all the others.
  return Math.ceil((pods * SAMPLE_FACTOR) / (pods + SAMPLE_FACTOR - 1));
}

/** Pods whose load may differ systematically, and which are therefore sampled apart. */
export const GROUPS = ['old', 'young', 'unready'] as const;
export type Group = (typeof GROUPS)[number];

/** The pods that may hold a revision's requests at one moment, in groups and in random order. */
export interface PodSet {
  /** The ready pods: `old` and `young` together. */
  readonly ready: readonly ReadyPod[];
  readonly old: readonly ReadyPod[];
  /** Started within the last stable window. They may not have their share yet. */
  readonly young: readonly ReadyPod[];
  /** They get no new requests, and no Service leads to them, but they may still hold some. */
  readonly unready: readonly ReadyPod[];
  readonly byName: ReadonlyMap<string, { readonly ip: string; readonly group: Group }>;
  /** The list that `unready` was chosen from, and when each pod in it was first seen there. */
  readonly unreadyPods: readonly ReadyPod[];
  readonly unreadySince: ReadonlyMap<string, number>;
  /** When the next pod leaves its group. */
  readonly validUntil: number;
}

export const NO_PODS: PodSet = {
  ready: [],
  old: [],
  young: [],
  unready: [],
  byName: new Map(),
  unreadyPods: [],
  unreadySince: new Map(),
  validUntil: Infinity,
};

type Pods = Pick<ScrapeTarget, 'readyPods' | 'unreadyPods' | 'settings'>;

/** Returns `last` itself if nothing has changed. */
export function nextPodSet(last: PodSet, target: Pods, now: number, random: Random): PodSet {
  const { readyPods: ready, unreadyPods, settings } = target;
  if (ready === last.ready && unreadyPods === last.unreadyPods && now < last.validUntil)
    return last;

  const groups: Record<Group, ReadyPod[]> = { old: [], young: [], unready: [] };
  const byName = new Map<string, { ip: string; group: Group }>();
  let validUntil = Infinity;
  const add = (pod: ReadyPod, group: Group, until: number): void => {
    const members = groups[group];
    // An inside-out shuffle: rotation then favours no pod, however often the set changes.
    const place = Math.floor(random() * (members.length + 1));
    members.push(members[place] ?? pod);
    members[place] = pod;
    byName.set(pod.name, { ip: pod.ip, group });
    validUntil = Math.min(validUntil, until);
  };
  for (const pod of ready) {
    const oldAt = pod.startedAt + settings.stableWindowMs;
    if (now < oldAt) add(pod, 'young', oldAt);
    else add(pod, 'old', Infinity);
  }
  const unreadySince = new Map<string, number>();
  for (const pod of unreadyPods) {
    const since = last.unreadySince.get(pod.name) ?? now;
    unreadySince.set(pod.name, since);
    if (now < since + LONGEST_REQUEST_MS) add(pod, 'unready', since + LONGEST_REQUEST_MS);
  }
  return { ready, ...groups, byName, unreadyPods, unreadySince, validUntil };
}

export const hasSamePods = (a: PodSet, b: PodSet): boolean =>
  a.ready === b.ready && a.unreadyPods === b.unreadyPods && a.unready.length === b.unready.length;
