// The default policy: size for what is arriving, and keep pods for as long as has paid off before.
import type { RevisionSettings } from '../config/types.ts';
import { DemandEstimator, type Demand } from './demand.ts';
import { Holds } from './holds.ts';
import { BurstGuard, Pace } from './hysteresis.ts';
import { sampleSize, withFloors, type Count, type Verdict } from './knative.ts';
import type { Reading } from './meter.ts';
import type { Fleet } from './plan.ts';
import { Window, windowSeconds } from './window.ts';

// Pods bought for a backlog should clear it in this time once they are ready. Sooner gains
// nothing, since most of the wait is their start.
const DRAIN_SECONDS = 1;
// Chance alone all but never puts a sample of pods this many deviations off.
const SAMPLING_DEVIATIONS = 4.5;

/** What a policy is shown of one instant. */
export interface Moment {
  readonly settings: RevisionSettings;
  readonly fleet: Fleet;
  readonly reading: Reading;
  readonly second: number;
  /** Whether any request was seen within the stable window. */
  readonly active: boolean;
}

/** Rounds up, but not for the dust that a product of fractions leaves. */
const podsFor = (load: number, perPod: number): number =>
  load > 0 ? Math.max(1, Math.ceil(load / perPod - 1e-9)) : 0;

/** The load per pod that shows pods to be full: their capacity, or what sampling cannot explain. */
function fullLoad({ settings, fleet }: Moment): number {
  if (fleet.mode !== 'Serve' || fleet.ready === 0) return settings.total;
  const unsampled = 1 / sampleSize(fleet.ready) - 1 / fleet.ready;
  const deviation = Math.sqrt(Math.max(1, settings.target) * unsampled);
  return Math.max(settings.total, settings.target + SAMPLING_DEVIATIONS * deviation);
}

/** The pods to finish the requests in service and to clear the queue. They are not kept after. */
function backlogPods({ settings, fleet, reading }: Moment, demand: Demand): number {
  const { containerConcurrency, target, total } = settings;
  const slots = fleet.ready > 0 ? fleet.ready * (containerConcurrency || Infinity) : 0;
  const inService = Math.min(reading.concurrency, slots);
  if (settings.metric === 'rps') return podsFor(inService, containerConcurrency || Infinity);

  const { load, backlog, serviceSeconds } = demand;
  let draining = 0;
  if (backlog > 0 && serviceSeconds === undefined) draining = podsFor(load + backlog, target);
  if (backlog > 0 && serviceSeconds !== undefined) {
    draining = podsFor(load + backlog * Math.min(1, serviceSeconds / DRAIN_SECONDS), total);
  }
  return Math.max(draining, podsFor(inService, total));
}

export class AdaptivePolicy {
  /** Bursts that began with pods held for them. */
  warmBursts = 0;
  readonly #estimator = new DemandEstimator();
  readonly #holds = new Holds();
  readonly #burstGuard = new BurstGuard();
  readonly #pace: Pace;
  /** Load without backlog, over the stable window. */
  #loads: Window | undefined;
  /** From the newest sample: the pods it wanted, and the capacity that it met. */
  #wanted: Count = { pods: 0, reason: 'idle', until: undefined };
  #capacity = 0;
  #sampledAt = -Infinity;
  #bursting = false;
  #burstAt = -Infinity;

  constructor(ready: number) {
    this.#pace = new Pace(ready);
  }

  /** Sizes for a new reading. */
  sample(moment: Moment): void {
    const { settings, fleet, reading, second, active } = moment;
    const full = fullLoad(moment);
    this.#sampledAt = second;
    this.#capacity = fleet.ready * full;
    const demand =
      settings.metric === 'concurrency'
        ? this.#estimator.estimate(reading, this.#capacity, second)
        : { load: reading.requests, backlog: 0, serviceSeconds: undefined };

    const forNow = podsFor(demand.load, settings.target);
    const forMean = podsFor(this.#meanLoad(moment, demand.load), settings.target);
    // The mean lags. It keeps pods, but starts none that the present load has no use for.
    const steady = Math.max(active ? 1 : 0, Math.min(forMean, Math.max(forNow, fleet.replicas)));
    // Headroom is there to absorb noise. A burst is load that would fill the pods for the mean,
    // and it lasts until the mean has caught up with it.
    this.#bursting = forNow > forMean && (this.#bursting || demand.load > forMean * full);
    if (this.#bursting) this.#countBurst(moment);

    const forLoad = withFloors(settings, this.#bursting ? forNow : steady);
    // Pods that were started for a backlog stay while the present load has a use for them.
    const pods = Math.max(backlogPods(moment, demand), Math.min(forNow, fleet.replicas));
    const reason = demand.backlog > 0 ? 'backlog' : 'follows-load';
    this.#wanted = pods > forLoad.pods ? { pods, reason, until: undefined } : forLoad;
    const needs = {
      present: Math.min(forLoad.pods, withFloors(settings, forNow).pods),
      steady: withFloors(settings, steady).pods,
      wanted: this.#wanted.pods,
    };
    this.#holds.note(settings, needs, second);
  }

  /** Learns from a second that has ended. */
  endSecond(moment: Moment): void {
    const { settings, reading, second } = moment;
    if (this.#sampledAt < second) this.sample(moment);
    if (settings.metric === 'concurrency') this.#estimator.learn(reading, this.#capacity, second);
    this.#holds.endSecond(settings, second);
  }

  /** Applies holds and rate limits to the newest sample. `recentLoad` is the panic average. */
  decide(moment: Moment, recentLoad: number, now: number): Verdict {
    const { settings, fleet, reading, second } = moment;
    const held = this.#holds.apply(settings, this.#wanted, fleet.replicas, second);
    const { pods, reason, until } = this.#pace.limit(settings, fleet, held, now);
    const newest = settings.metric === 'rps' ? reading.requests : reading.concurrency;
    const load = this.#bursting ? Math.max(newest, recentLoad) : recentLoad;
    const absorbsBurst = this.#burstGuard.absorbs(settings, fleet, load, second);
    return { pods, reason, until, panicking: this.#bursting, absorbsBurst };
  }

  /** Frees the window of a revision without traffic or data. What was learned stays. */
  release(): void {
    this.#loads = undefined;
  }

  #meanLoad({ settings, fleet, second }: Moment, load: number): number {
    const seconds = windowSeconds(settings.stableWindowMs);
    if (load > 0 || fleet.replicas > 0) this.#loads ??= new Window(seconds);
    this.#loads?.resize(seconds);
    this.#loads?.set(second, load);
    return this.#loads?.average(second, settings.algorithm) ?? 0;
  }

  #countBurst({ settings, fleet, second }: Moment): void {
    const isNew = second - this.#burstAt > settings.stableWindowMs / 1000;
    const held = Math.min(this.#holds.learned(settings, second), fleet.ready);
    if (isNew && held > this.#wanted.pods) this.warmBursts++;
    this.#burstAt = second;
  }
}
