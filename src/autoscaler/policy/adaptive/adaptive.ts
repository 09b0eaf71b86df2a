// The default policy: size for what is arriving, and keep pods for as long as has paid off before.
import type { RevisionSettings } from '../../../config/types.ts';
import { DemandEstimator, type Demand } from './demand.ts';
import { Holds } from './holds.ts';
import { BurstGuard, Pace } from './hysteresis.ts';
import { IDLE, excessBurstCapacity, withFloors, type Verdict } from '../knative.ts';
import type { Reading } from '../../load/meter.ts';
import type { Fleet, SizingReason } from '../../plan.ts';
import { RecentPeak } from '../../load/recent-peak.ts';
import { Window, windowSeconds } from '../../load/window.ts';

// Pods bought for a backlog should clear it in this time once they are ready. That is short next
// to their start, which is most of the wait.
const DRAIN_SECONDS = 1;
// Chance alone all but never puts a sample of pods this many deviations off.
const SAMPLING_DEVIATIONS = 4.5;
// While traffic moves between the activator and the pods, each reports only a part of it.
const HANDOVER_SECONDS = 2;
const PASSING = new Set<SizingReason>(['backlog', 'backoff', 'scale-down-rate']);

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

/** How far chance alone can lift the load per pod, when a scrape reads only some of them. */
function samplingNoise({ settings, reading }: Moment): number {
  if (reading.sampled === reading.pods) return 0;
  const { target, panicThreshold } = settings;
  const deviations = SAMPLING_DEVIATIONS * Math.sqrt(1 / reading.sampled - 1 / reading.pods);
  // Uneven pods explain a rise only up to the point at which Knative would panic.
  const uneven = target * Math.min(deviations * reading.spread, panicThreshold - 1);
  return Math.max(uneven, deviations * Math.sqrt(Math.max(1, target)));
}

/** The reading without the part that may be counted twice. */
function confirmedPart(reading: Reading): Reading {
  const { concurrency, requests, known, sampled, pods, spread, unconfirmed } = reading;
  if (unconfirmed === 0) return reading;
  const share = 1 - unconfirmed;
  const figures = { concurrency: concurrency * share, requests: requests * share };
  return { ...figures, known, sampled, pods, spread, unconfirmed: 0 };
}

/** A pod that has lost its readiness goes on serving the requests that it holds. */
const servingPods = (fleet: Fleet): number => fleet.ready + fleet.unready;

/** The pods to finish the requests in service and to clear the queue. They are not kept after. */
function backlogPods({ settings, fleet }: Moment, reading: Reading, demand: Demand): number {
  const { containerConcurrency, target, capacityPerPod } = settings;
  const pods = servingPods(fleet);
  const slots = pods > 0 ? pods * (containerConcurrency || Infinity) : 0;
  const inService = Math.min(reading.concurrency, slots);
  if (settings.metric === 'rps') return podsFor(inService, containerConcurrency || Infinity);

  const { load, backlog, serviceSeconds } = demand;
  let draining = 0;
  if (backlog > 0 && serviceSeconds === undefined) draining = podsFor(load + backlog, target);
  if (backlog > 0 && serviceSeconds !== undefined) {
    draining = podsFor(
      load + backlog * Math.min(1, serviceSeconds / DRAIN_SECONDS),
      capacityPerPod,
    );
  }
  return Math.max(draining, podsFor(inService, capacityPerPod));
}

export class AdaptivePolicy {
  /** Bursts that began with pods held for them. */
  warmBursts = 0;
  readonly #estimator = new DemandEstimator();
  readonly #holds = new Holds();
  readonly #burstGuard = new BurstGuard();
  readonly #pace: Pace;
  readonly #recentNeed = new RecentPeak();
  /** Load without backlog, over the stable window. */
  #loads: Window | undefined;
  /** From the newest sample: the pods it wanted, those without a backlog, the capacity it met. */
  #wanted = IDLE;
  #lastingPods = 0;
  #capacity = 0;
  #sampledAt = -Infinity;
  #bursting = false;
  #burstAt = -Infinity;

  constructor(ready: number) {
    this.#pace = new Pace(ready);
  }

  /** Sizes for a new reading. */
  sample(moment: Moment): void {
    const { settings, fleet, second, active } = moment;
    // Bursts and backlogs are acted on at once, so they are sized only for load that is certain.
    const reading = confirmedPart(moment.reading);
    const noisyTarget = settings.target + samplingNoise(moment);
    const full = Math.max(settings.capacityPerPod, noisyTarget);
    this.#sampledAt = second;
    this.#capacity = servingPods(fleet) * full;
    const demand =
      settings.metric === 'concurrency'
        ? this.#estimator.estimate(reading, this.#capacity, second)
        : { load: reading.requests, backlog: 0, serviceSeconds: undefined };

    const figure = settings.metric === 'rps' ? 'requests' : 'concurrency';
    const load = demand.load + (moment.reading[figure] - reading[figure]);
    const forNow = podsFor(load, settings.target);
    const forMean = podsFor(this.#meanLoad(moment, load), settings.target);
    // The mean lags. It keeps pods, but starts none that the present load has no use for.
    const steady = Math.max(active ? 1 : 0, Math.min(forMean, Math.max(forNow, fleet.replicas)));
    // Headroom is there to absorb noise. A burst is load that would fill the pods for the mean,
    // and it lasts until the mean has caught up with it.
    if (forNow > forMean && demand.load > forMean * full) this.#noteBurst(moment);
    else if (forNow <= forMean || this.#isCalm(moment)) this.#bursting = false;

    // Within a burst every peak is followed, unless sampling noise could explain it.
    const forBurst =
      demand.load > fleet.ready * noisyTarget
        ? podsFor(demand.load, settings.target)
        : Math.min(forNow, fleet.ready);
    const forLoad = withFloors(settings, this.#bursting ? Math.max(steady, forBurst) : steady);
    // Pods that were started for a backlog stay while the present load has a use for them.
    this.#recentNeed.note(second, forNow, HANDOVER_SECONDS + 1);
    const ofUse = this.#recentNeed.peak(second, HANDOVER_SECONDS + 1)?.value ?? forNow;
    const pods = Math.max(backlogPods(moment, reading, demand), Math.min(ofUse, fleet.replicas));
    const reason = demand.backlog > 0 ? 'backlog' : 'follows-load';
    this.#wanted = pods > forLoad.pods ? { pods, reason, until: undefined } : forLoad;
    this.#lastingPods = forLoad.pods;
    const needs = {
      present: Math.min(forLoad.pods, withFloors(settings, forNow).pods),
      steady: withFloors(settings, steady).pods,
      wanted: this.#wanted.pods,
      ready: fleet.ready,
    };
    this.#holds.note(settings, needs, second);
  }

  /** Learns from a second that has ended. */
  endSecond(moment: Moment): void {
    const { settings, reading, second } = moment;
    if (this.#sampledAt < second) this.sample(moment);
    if (settings.metric === 'concurrency') this.#estimator.learn(reading, this.#capacity, second);
    this.#holds.endSecond(settings, moment.fleet, second);
  }

  /** Applies holds and rate limits to the newest sample. `recentLoad` is the panic average. */
  decide(moment: Moment, recentLoad: number, now: number): Verdict {
    const { settings, fleet, reading, second } = moment;
    const held = this.#holds.apply(settings, this.#wanted, fleet.replicas, second);
    const { pods, reason, until } = this.#pace.limit(settings, fleet, held, now);
    const newest = settings.metric === 'rps' ? reading.requests : reading.concurrency;
    const load = this.#bursting ? Math.max(newest, recentLoad) : recentLoad;
    // Pods that are only passing do not send the activator away: the grace period before zero
    // starts when it is back, and must not start later because of a hold.
    const lasting = Math.max(this.#lastingPods, settings.minScale);
    const ready = PASSING.has(reason) ? Math.min(fleet.ready, lasting) : fleet.ready;
    const excess = excessBurstCapacity(settings, ready, load);
    const absorbsBurst = this.#burstGuard.absorbs(settings, fleet.mode, excess, second);
    return { pods, reason, until, panicking: this.#bursting, absorbsBurst };
  }

  /** Frees the window of a revision without traffic or data. What was learned stays. */
  release(): void {
    this.#loads = undefined;
    this.#wanted = IDLE;
    this.#bursting = false;
  }

  #meanLoad({ settings, fleet, second }: Moment, load: number): number {
    const seconds = windowSeconds(settings.stableWindowMs);
    if (load > 0 || fleet.replicas > 0) this.#loads ??= new Window(seconds);
    this.#loads?.resize(seconds);
    this.#loads?.set(second, load);
    return this.#loads?.average(second, settings.algorithm) ?? 0;
  }

  #isCalm({ settings, second }: Moment): boolean {
    return second - this.#burstAt > settings.stableWindowMs / 1000;
  }

  #noteBurst(moment: Moment): void {
    const { settings, fleet, second } = moment;
    const held = Math.min(this.#holds.learned(settings, second), fleet.ready);
    if (this.#isCalm(moment) && held > this.#wanted.pods) this.warmBursts++;
    this.#bursting = true;
    this.#burstAt = second;
  }
}
