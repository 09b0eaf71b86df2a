// The default policy: size for what is arriving, and keep pods for as long as has paid off before.
import type { RevisionSettings } from '../config/types.ts';
import { Backoff, type Hold } from './backoff.ts';
import { DemandEstimator, type Demand } from './demand.ts';
import { BurstGuard, FlapGuard, Pace } from './hysteresis.ts';
import { fewestByRate, mostByRate, withFloors, type Count, type Verdict } from './knative.ts';
import type { Reading } from './meter.ts';
import type { Fleet, SizingReason } from './plan.ts';
import { RecentPeak } from './recent-peak.ts';
import { Window, windowSeconds } from './window.ts';

// Pods bought for a backlog should clear it in this time, once they are ready.
const DRAIN_SECONDS = 1;
// Before anything is learned a peak is kept for this share of the stable window, so it is gone
// before the window is, and never delays zero.
const FIRST_HOLD_SHARE = 0.5;

/** What a policy is shown of one instant. */
export interface Moment {
  readonly settings: RevisionSettings;
  readonly fleet: Fleet;
  readonly reading: Reading;
  readonly second: number;
  /** Whether any request was seen within the stable window. */
  readonly active: boolean;
}

const IDLE: Count = { pods: 0, reason: 'idle', until: undefined };

/** Rounds up, but not for the dust that a product of fractions leaves. */
const podsFor = (load: number, perPod: number): number =>
  load > 0 ? Math.max(1, Math.ceil(load / perPod - 1e-9)) : 0;

const firstHoldSeconds = ({ stableWindowMs, maxHoldMs }: RevisionSettings): number =>
  Math.floor(Math.min(stableWindowMs * FIRST_HOLD_SHARE, maxHoldMs) / 1000);

const learnedHoldSeconds = (settings: RevisionSettings): number =>
  Math.floor(settings.maxHoldMs / 1000) - firstHoldSeconds(settings);

function demandOf(estimator: DemandEstimator, moment: Moment, capacity: number): Demand {
  const { settings, reading, second } = moment;
  if (settings.metric === 'concurrency') return estimator.estimate(reading, capacity, second);
  return { load: reading.requests, backlog: 0, serviceSeconds: undefined };
}

/** The pods to finish the requests in service and to clear the queue. They are not kept after. */
function backlogPods({ settings, fleet, reading }: Moment, demand: Demand): number {
  const { containerConcurrency, total } = settings;
  const slots = containerConcurrency ? fleet.ready * containerConcurrency : Infinity;
  const inService = fleet.ready > 0 ? Math.min(reading.concurrency, slots) : 0;
  if (settings.metric === 'rps') return podsFor(inService, containerConcurrency || Infinity);
  const share = Math.min(1, (demand.serviceSeconds ?? Infinity) / DRAIN_SECONDS);
  const perPod = demand.serviceSeconds === undefined ? settings.target : total;
  const draining = demand.backlog > 0 ? podsFor(demand.load + demand.backlog * share, perPod) : 0;
  return Math.max(draining, podsFor(inService, total));
}

export class AdaptivePolicy {
  warmBursts = 0;
  readonly #estimator = new DemandEstimator();
  readonly #backoff = new Backoff();
  readonly #flapGuard = new FlapGuard();
  readonly #burstGuard = new BurstGuard();
  readonly #peaks = new RecentPeak();
  readonly #delayed = new RecentPeak();
  readonly #pace: Pace;
  /** Load without backlog, over the stable window. */
  #loads: Window | undefined;
  /** From the newest sample: the pods wanted, those for the mean load, and the room it met. */
  #want = IDLE;
  #steadyPods = 0;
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
    this.#sampledAt = second;
    this.#capacity = fleet.ready * settings.total;
    const demand = demandOf(this.#estimator, moment, this.#capacity);
    const forNow = podsFor(demand.load, settings.target);
    const forMean = podsFor(this.#meanLoad(moment, demand.load), settings.target);
    // The mean lags. It keeps pods, but starts none that the present load has no use for.
    const steady = Math.max(active ? 1 : 0, Math.min(forMean, Math.max(forNow, fleet.replicas)));
    // Headroom is there to absorb noise. A burst is load that the steady pods could not even hold,
    // and it lasts until the mean has caught up with it.
    this.#noteBurst(
      moment,
      forNow > forMean && (this.#bursting || demand.load > forMean * settings.total),
    );

    const allowed = (pods: number): number => Math.min(pods, settings.maxScale || Infinity);
    const present = withFloors(settings, this.#bursting ? forNow : Math.min(forNow, steady));
    const lasting = withFloors(settings, this.#bursting ? forNow : steady);
    const backlog = backlogPods(moment, demand);
    this.#want =
      backlog > lasting.pods ? { pods: backlog, reason: 'backlog', until: undefined } : lasting;
    this.#steadyPods = allowed(withFloors(settings, steady).pods);
    this.#peaks.note(second, allowed(present.pods), firstHoldSeconds(settings) + 1);
    if (settings.scaleDownDelayMs > 0 && settings.reachable) {
      this.#delayed.note(second, allowed(this.#want.pods), settings.scaleDownDelayMs / 1000 + 1);
    }
  }

  /** Learns from a second that has ended. */
  endSecond(moment: Moment): void {
    const { settings, reading, second } = moment;
    if (this.#sampledAt < second) this.sample(moment);
    this.#estimator.learn(reading, this.#capacity, second);
    const peak = this.#peaks.peak(second, firstHoldSeconds(settings) + 1)?.value ?? 0;
    this.#backoff.learn(peak, second, learnedHoldSeconds(settings));
    this.#flapGuard.learn(Math.max(peak, this.#steadyPods), second);
  }

  /** Applies holds and rate limits to the newest sample. `recentLoad` is the panic average. */
  decide(moment: Moment, recentLoad: number, now: number): Verdict {
    const { settings, fleet, reading, second } = moment;
    let { pods, reason, until } = settings.reachable ? this.#held(moment) : this.#want;

    this.#pace.note(fleet.ready, now);
    const fewest = Math.min(fewestByRate(settings, this.#pace.most(now)), fleet.replicas);
    const most = Math.max(
      mostByRate(settings, this.#pace.fewest(now)),
      fleet.replicas,
      settings.activationScale,
    );
    if (pods < fewest) [pods, reason, until] = [fewest, 'scale-down-rate', undefined];
    if (pods > most) [pods, reason, until] = [most, 'scale-up-rate', undefined];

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

  #noteBurst({ settings, fleet, second }: Moment, bursting: boolean): void {
    this.#bursting = bursting;
    if (!bursting) return;
    const isNew = second - this.#burstAt > settings.stableWindowMs / 1000;
    const held = this.#backoff.hold(second, learnedHoldSeconds(settings))?.pods ?? 0;
    if (isNew && Math.min(held, fleet.ready) > this.#want.pods) this.warmBursts++;
    this.#burstAt = second;
  }

  /** A hold keeps pods that exist. It never asks for more. */
  #held({ settings, fleet, second }: Moment): Count {
    let count = this.#want;
    const keep = (reason: SizingReason, hold: Hold | undefined): void => {
      const pods = Math.min(hold?.pods ?? 0, fleet.replicas);
      if (hold && pods > count.pods) count = { pods, reason, until: (hold.through + 1) * 1000 };
    };
    keep('scale-down-delay', peakHold(this.#delayed, second, settings.scaleDownDelayMs / 1000));
    keep('backoff', this.#backoff.hold(second, learnedHoldSeconds(settings)));
    keep('backoff', this.#flapGuard.hold(second, learnedHoldSeconds(settings)));
    keep('backoff', peakHold(this.#peaks, second, firstHoldSeconds(settings)));
    return count;
  }
}

function peakHold(peaks: RecentPeak, second: number, seconds: number): Hold | undefined {
  const peak = seconds > 0 ? peaks.peak(second, seconds + 1) : undefined;
  return peak && { pods: peak.value, through: peak.at + seconds };
}
