import type { Traffic } from '../protocol/stat.ts';
import { MAX_SAMPLE, NO_PODS, type Roster } from './roster.ts';
import type { ScrapeTarget } from './target.ts';

// An answer within this share of the last one, or of the target, is no news.
const TOLERANCE = 0.05;
// Asking less misses bursts that last a second on one pod. Load that has had none for this many
// rounds has too few to matter; with no such wait, bursty load read 12 % low.
const CALM_ROUNDS = 20;
// A pod unheard for this long is looked for. Rotation takes 3 s, a random balancer longer.
const OVERDUE_MS = 6000;
// After this long, what a pod or an age group last said no longer stands for it.
const EXPIRY_MS = 15_000;
// Just after the set of pods changes, load is still on its way to its new places.
const SETTLING_MS = 2000;
// How long new pods that cannot be found are suspected of not being routed to yet.
const ROUTING_LAG_MS = 30_000;
// The part of the mean load that clears them of it.
const FAIR_SHARE = 0.5;

type Settings = ScrapeTarget['settings'];
type Sum = { -readonly [Field in keyof Traffic]: number };

interface Sample {
  readonly traffic: Traffic;
  readonly at: number;
}

const nothing = (): Sum => ({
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

const loadOf = (traffic: Traffic, { metric }: Settings): number =>
  metric === 'rps' ? traffic.requests : traffic.concurrency;

function agrees(before: Traffic, after: Traffic, { metric, target }: Settings): boolean {
  const all = metric === 'rps' ? 'requests' : 'concurrency';
  const proxied = metric === 'rps' ? 'proxiedRequests' : 'proxiedConcurrency';
  const slack = TOLERANCE * Math.max(target, before[all]);
  return (
    Math.abs(after[all] - before[all]) <= slack &&
    Math.abs(after[proxied] - before[proxied]) <= slack
  );
}

/**
 * Turns samples of single pods into a revision's total.
 *
 * A pod counts with its latest answer. In a small revision that answer stands until any pod
 * reports a change or the set of pods changes. A large one remembers nothing, because which
 * answers were kept would depend on their values, and that would bias the total. A pod without an
 * answer counts as the mean of the pods of its age, so young and old distort neither each other
 * nor the total.
 */
export class Estimator {
  #roster = NO_PODS;
  readonly #samples = new Map<string, Sample>();
  /** The pods heard since the last estimate. */
  readonly #fresh = new Set<string>();
  /** The latest mean of each age group, for rounds in which a balancer shows none of it. */
  #means: { old?: Sample; young?: Sample } = {};
  /** The last estimate that needed no restraint. */
  #trusted = { roster: NO_PODS, load: 0, at: -Infinity };
  /** Earlier answers count in their own round only. Unknown until the next round ends. */
  #settledAt: number | undefined;
  #changed = false;
  #calmRounds = 0;

  /** True once an answer since the last estimate has differed from what was remembered. */
  get changed(): boolean {
    return this.#changed;
  }

  setRoster(roster: Roster): void {
    if (roster.pods !== this.#roster.pods) {
      // The load is now spread differently, so no earlier answer adds up with a later one.
      this.#samples.clear();
      this.#fresh.clear();
      this.#means = {};
      this.#settledAt = undefined;
      this.#calmRounds = 0;
    }
    this.#roster = roster;
  }

  /** Whether every pod is known and nothing moves, so that a few answers can confirm the rest. */
  isSteady(now: number): boolean {
    if (this.#changed || this.#calmRounds < CALM_ROUNDS) return false;
    if (this.#samples.size < this.#roster.pods.length) return false;
    for (const { at } of this.#samples.values()) if (now - at > OVERDUE_MS) return false;
    return true;
  }

  add(pod: string, traffic: Traffic, settings: Settings, now: number): void {
    const before = this.#samples.get(pod);
    if (before && !agrees(before.traffic, traffic, settings)) this.#changed = true;
    this.#samples.set(pod, { traffic, at: now });
    this.#fresh.add(pod);
  }

  /** Ends a round that had at least one answer. `complete` says that it got all it asked for. */
  estimate(settings: Settings, complete: boolean, now: number): Traffic {
    const { pods, old, young } = this.#roster;
    this.#settledAt ??= now + SETTLING_MS;
    const oldest = Math.max(this.#settledAt, now - EXPIRY_MS);
    for (const [pod, { at }] of this.#samples) {
      if (this.#fresh.has(pod)) continue;
      if (this.#changed || at < oldest) this.#samples.delete(pod);
    }
    let total = nothing();
    const unheard = [this.#addGroup(total, 'old', now), this.#addGroup(total, 'young', now)];
    // A group of which nothing is known is taken to be like the other.
    if (unheard[0]) addTo(total, total, old.length / young.length);
    if (unheard[1]) addTo(total, total, young.length / old.length);

    const load = loadOf(total, settings);
    const { roster: before, at: trustedAt } = this.#trusted;
    const grew = pods.length > before.pods.length && now - trustedAt < ROUTING_LAG_MS;
    const unsure = grew && (!complete || unheard.includes(true));
    if (unsure && !this.#newPodsShare(load, settings)) total = this.#restrain(total, settings);
    else this.#trusted = { roster: this.#roster, load, at: now };

    // On the way to zero every request matters, and a lone one shows on one pod for one second.
    const sparse = settings.minScale === 0 && load < TOLERANCE * settings.target * pods.length;
    this.#calmRounds = this.#changed || sparse ? 0 : this.#calmRounds + 1;
    this.#changed = false;
    this.#fresh.clear();
    if (pods.length > MAX_SAMPLE) this.#samples.clear();
    return total;
  }

  /** Whether the new pods that answered carry about their part of `load`, so are routed to. */
  #newPodsShare(load: number, settings: Settings): boolean {
    let [sum, count] = [0, 0];
    for (const [pod, { traffic }] of this.#samples) {
      if (this.#trusted.roster.byName.has(pod)) continue;
      sum += loadOf(traffic, settings);
      count++;
    }
    return sum > 0 && sum / count >= (FAIR_SHARE * load) / this.#roster.pods.length;
  }

  /**
   * New pods that cannot be found may not be getting requests either, and then one pod at 700
   * must not be read as 100 such pods. They are assumed to carry what keeps the total unchanged.
   */
  #restrain(total: Sum, settings: Settings): Sum {
    const load = loadOf(total, settings);
    let seen = 0;
    for (const { traffic } of this.#samples.values()) seen += loadOf(traffic, settings);
    const withoutNewPods = (load * this.#trusted.roster.pods.length) / this.#roster.pods.length;
    const ceiling = Math.max(seen, withoutNewPods, this.#trusted.load);
    return load > ceiling ? addTo(nothing(), total, ceiling / load) : total;
  }

  /** Adds one age group to the total. Returns true if it has pods but nothing is known of them. */
  #addGroup(total: Sum, group: 'old' | 'young', now: number): boolean {
    const { byName, youngAfter, [group]: pods } = this.#roster;
    if (pods.length === 0) return false;
    const sum = nothing();
    let count = 0;
    for (const [pod, { traffic }] of this.#samples) {
      const young = (byName.get(pod)?.startedAt ?? 0) > youngAfter;
      if (young !== (group === 'young')) continue;
      addTo(sum, traffic, 1);
      count++;
    }
    if (count > 0) {
      this.#means[group] = { traffic: addTo(nothing(), sum, 1 / count), at: now };
      addTo(total, sum, pods.length / count);
      return false;
    }
    const mean = this.#means[group];
    if (!mean || now - mean.at > EXPIRY_MS) return true;
    addTo(total, mean.traffic, pods.length);
    return false;
  }
}
