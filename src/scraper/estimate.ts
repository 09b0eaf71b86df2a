import { overwrite } from '../autoscaler/plain.ts';
import type { Scrape, Traffic } from '../protocol/stat.ts';
import { loadOf, Pace } from './pace.ts';
import { type Group, hasSamePods, MAX_SAMPLE, NO_PODS, type PodSet } from './pod-set.ts';
import type { ScrapeTarget } from './target.ts';

// A pod unheard for this long forces a full round. Rotation takes 3 s, a random balancer longer.
const OVERDUE_MS = 6000; // Test: "has not picked for 6 s"
// After this long, the last answer of a pod, or the last mean of a group, is no longer used.
const EXPIRY_MS = 15_000; // Test: "the last answer of a silent pod"
// For this long after the set of pods changes, load is still moving between them.
const SETTLING_MS = 2000; // Test: "not summed across rounds"
// For this long after a scale-up, new pods that do not answer may be getting no traffic either.
const ROUTING_LAG_MS = 30_000; // Test: "while the new ones are out of reach"
// A new pod counts as receiving traffic once it reports this share of the mean load.
const FAIR_SHARE = 0.5; // Test: "a new pod that"
// An outlier has this many times the target, and the upper quartile of its group's sample.
const OUTLIER_FACTOR = 3; // Test: "one busy pod"
// An outlier's answer is used for this many times the wait for a pod's next turn in the sample.
const OUTLIER_ROTATIONS = 5; // Test: "one busy pod"

type Settings = ScrapeTarget['settings'];

interface Sample {
  readonly traffic: Traffic;
  readonly at: number;
  /** The number of estimates made before it. */
  readonly round: number;
}

/** How a round went, apart from its answers. */
export interface RoundOutcome {
  /** It got all the answers that it wanted. */
  readonly complete: boolean;
  /** It asked only some of the pods, by choice. */
  readonly partOnly: boolean;
  /** About how many pods would not answer if they were asked. */
  readonly silent: number;
}

/** The pods of one group that have no answer of their own, and the mean that is used for each. */
interface Remainder {
  readonly pods: number;
  readonly mean: Traffic | undefined;
}

type Sum = { -readonly [Field in keyof Traffic]: number };

const emptySum = (): Sum => ({
  concurrency: 0,
  proxiedConcurrency: 0,
  requests: 0,
  proxiedRequests: 0,
});

function addTo(sum: Sum, traffic: Traffic, weight: number): Sum {
  sum.concurrency += traffic.concurrency * weight;
  sum.proxiedConcurrency += traffic.proxiedConcurrency * weight;
  sum.requests += traffic.requests * weight;
  sum.proxiedRequests += traffic.proxiedRequests * weight;
  return sum;
}

const scaled = (traffic: Traffic, weight: number): Sum => addTo(emptySum(), traffic, weight);

function spreadOf(samples: Iterable<Sample>, settings: Settings): number {
  let [count, sum, squares] = [0, 0, 0];
  for (const { traffic } of samples) {
    const load = loadOf(traffic, settings);
    count++;
    sum += load;
    squares += load * load;
  }
  return sum > 0 ? Math.sqrt(Math.max(0, (count * squares) / (sum * sum) - 1)) : 0;
}

/**
 * Turns samples of single pods into a revision's total.
 *
 * A pod counts with its latest answer. In a small revision that answer is used until the set of
 * pods changes, or the pod is not heard in a full round that shows a change. A pod without an answer
 * counts as the mean of its group, so young, old and unready pods distort neither each other nor
 * the total.
 *
 * An outlier is left out of that mean. It counts once, in every round until the pod's next turn.
 * Its turn does not depend on its load, so the total is right on average whether the load stays
 * on that pod or not.
 */
export class Estimator {
  #podSet = NO_PODS;
  readonly #samples = new Map<string, Sample>();
  readonly #outliers = new Map<string, Sample>();
  #round = 0;
  /** The latest mean of each group, for rounds in which a balancer shows none of it. */
  #means: Partial<Record<Group, Sample>> = {};
  /** The last estimate that was not capped by `#capUnroutedLoad`. */
  readonly #trusted = { podSet: NO_PODS, load: 0, at: -Infinity };
  /** Answers from before this time count in their own round only. Set when the next round ends. */
  #settledAt: number | undefined;
  readonly #pace = new Pace();

  /** True once an answer since the last estimate has put the remembered ones in doubt. */
  get needsAll(): boolean {
    return this.#pace.needsAll;
  }

  setPods(podSet: PodSet): void {
    if (!hasSamePods(podSet, this.#podSet)) {
      // The load is now spread differently, so no earlier answer adds up with a later one.
      this.#samples.clear();
      this.#means = {};
      this.#settledAt = undefined;
      this.#pace.restart();
    }
    this.#podSet = podSet;
  }

  /** Whether the pace allows it, and every pod has a recent answer to stand in for a new one. */
  allowsPart(now: number): boolean {
    if (!this.#pace.allowsPart) return false;
    if (this.#samples.size < this.#podSet.byName.size) return false;
    for (const { at } of this.#samples.values()) if (now - at > OVERDUE_MS) return false;
    return true;
  }

  add(pod: string, traffic: Traffic, settings: Settings, now: number): void {
    const before = this.#samples.get(pod);
    if (before) this.#pace.compare(before.traffic, traffic, settings);
    this.#samples.set(pod, this.#stored(before, traffic, now));
  }

  /** Ends a round that had at least one answer. */
  estimate(settings: Settings, outcome: RoundOutcome, now: number): Scrape {
    const { ready, byName } = this.#podSet;
    const settledAt = (this.#settledAt ??= now + SETTLING_MS);
    this.#expire(settledAt, this.#pace.changed && !outcome.partOnly, now);

    let total = emptySum();
    const old = this.#addGroup(total, 'old', settings, now);
    const young = this.#addGroup(total, 'young', settings, now);
    const unready = this.#addGroup(total, 'unready', settings, now);
    // Ready pods of which nothing is known are taken to be like the other ready ones.
    addTo(total, old.mean ?? young.mean ?? emptySum(), old.pods);
    addTo(total, young.mean ?? old.mean ?? emptySum(), young.pods);
    if (unready.mean) addTo(total, unready.mean, unready.pods);

    const { podSet: before, at: trustedAt } = this.#trusted;
    const grew = ready.length > before.ready.length && now - trustedAt < ROUTING_LAG_MS;
    const groupUnheard = [old, young].some((group) => group.pods > 0 && !group.mean);
    const unsure = grew && (!outcome.complete || groupUnheard);
    const capped = unsure && !this.#newPodsGetTraffic(loadOf(total, settings), settings);
    if (capped) total = this.#capUnroutedLoad(total, settings);
    const remembered = this.#addUnheardOutliers(total, settings, settledAt);
    const load = loadOf(total, settings);
    if (!capped) overwrite(this.#trusted, { podSet: this.#podSet, load, at: now });

    const scrape = {
      traffic: total,
      pods: byName.size,
      sampled: this.#samples.size,
      silent: Math.min(outcome.silent, byName.size - this.#samples.size),
      unconfirmed: remembered > 0 ? remembered / load : 0,
      spread: spreadOf(this.#samples.values(), settings),
    };
    this.#pace.endRound(load, ready.length, settings);
    this.#round++;
    // A large revision keeps no answers: keeping only the unchanged ones would bias the total.
    if (byName.size > MAX_SAMPLE) this.#samples.clear();
    return scrape;
  }

  #expire(settledAt: number, unheardAreStale: boolean, now: number): void {
    const { byName } = this.#podSet;
    const oldest = Math.max(settledAt, now - EXPIRY_MS);
    for (const [pod, { at, round }] of this.#samples) {
      if (round === this.#round) continue;
      if (unheardAreStale || at < oldest) this.#samples.delete(pod);
    }
    const rotationMs = (1000 * byName.size) / MAX_SAMPLE;
    const oldestOutlier = now - Math.max(EXPIRY_MS, OUTLIER_ROTATIONS * rotationMs);
    for (const [pod, { at }] of this.#outliers) {
      if (at < oldestOutlier || !byName.has(pod)) this.#outliers.delete(pod);
    }
  }

  #stored(kept: Sample | undefined, next: Traffic, at: number): Sample {
    const traffic = overwrite(kept?.traffic, scaled(next, 1));
    return overwrite(kept, { traffic, at, round: this.#round });
  }

  /** Adds the answers of one group's pods to the total, and notes which of them are outliers. */
  #addGroup(total: Sum, group: Group, settings: Settings, now: number): Remainder {
    const { byName, [group]: members } = this.#podSet;
    if (members.length === 0) return { pods: 0, mean: undefined };
    const answers = [...this.#samples].filter(([pod]) => byName.get(pod)?.group === group);
    const last = this.#means[group];
    const lastMean = last && now - last.at <= EXPIRY_MS ? last.traffic : undefined;
    const threshold = this.#outlierThreshold(answers, lastMean, settings);

    const sum = emptySum();
    let ordinary = 0;
    for (const [pod, sample] of answers) {
      addTo(total, sample.traffic, 1);
      if (loadOf(sample.traffic, settings) > threshold) {
        this.#outliers.set(pod, this.#stored(undefined, sample.traffic, sample.at));
      } else {
        this.#outliers.delete(pod);
        addTo(sum, sample.traffic, 1);
        ordinary++;
      }
    }
    let pods = members.length - ordinary;
    for (const pod of this.#outliers.keys()) if (byName.get(pod)?.group === group) pods--;
    if (ordinary === 0) return { pods, mean: lastMean };
    const mean = scaled(sum, 1 / ordinary);
    this.#means[group] = this.#stored(last, mean, now);
    return { pods, mean };
  }

  #outlierThreshold(
    answers: readonly (readonly [string, Sample])[],
    lastMean: Traffic | undefined,
    settings: Settings,
  ): number {
    const least = OUTLIER_FACTOR * settings.target;
    if (answers.every(([, { traffic }]) => loadOf(traffic, settings) <= least)) return least;
    const loads = answers
      .filter(([pod]) => !this.#outliers.has(pod))
      .map(([, { traffic }]) => loadOf(traffic, settings));
    // A lone answer has no others to be compared with.
    if (loads.length < 2 && lastMean) loads.push(loadOf(lastMean, settings));
    loads.sort((a, b) => a - b);
    const upperQuartile = loads[Math.floor((loads.length - 1) * 0.75)] ?? 0;
    return Math.max(least, OUTLIER_FACTOR * upperQuartile);
  }

  /** Adds the outliers that this round did not hear, and returns the load that they added. */
  #addUnheardOutliers(total: Sum, settings: Settings, settledAt: number): number {
    if (this.#outliers.size === 0) return 0;
    const heard = loadOf(total, settings);
    const fromBeforeChange = emptySum();
    for (const [pod, { traffic, at }] of this.#outliers) {
      if (!this.#samples.has(pod)) addTo(at < settledAt ? fromBeforeChange : total, traffic, 1);
    }
    // New pods may have taken this load over, so it can keep the total up but not raise it.
    const room = this.#trusted.load - loadOf(total, settings);
    const stale = loadOf(fromBeforeChange, settings);
    if (room > 0 && stale > 0) addTo(total, fromBeforeChange, Math.min(1, room / stale));
    return loadOf(total, settings) - heard;
  }

  /** Whether the new pods that answered carry about their share of `load`. */
  #newPodsGetTraffic(load: number, settings: Settings): boolean {
    let [sum, count] = [0, 0];
    for (const [pod, { traffic }] of this.#samples) {
      if (this.#trusted.podSet.byName.has(pod)) continue;
      sum += loadOf(traffic, settings);
      count++;
    }
    return sum > 0 && sum / count >= (FAIR_SHARE * load) / this.#podSet.ready.length;
  }

  /**
   * New pods that cannot be found may not be getting requests either, and then one pod at 700
   * must not be read as 100 such pods. They are assumed to carry what keeps the total unchanged.
   */
  #capUnroutedLoad(total: Sum, settings: Settings): Sum {
    const load = loadOf(total, settings);
    let seen = 0;
    for (const { traffic } of this.#samples.values()) seen += loadOf(traffic, settings);
    const withoutNewPods = (load * this.#trusted.podSet.ready.length) / this.#podSet.ready.length;
    const ceiling = Math.max(seen, withoutNewPods, this.#trusted.load);
    return load > ceiling ? scaled(total, ceiling / load) : total;
  }
}
