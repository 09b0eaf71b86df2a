// The pods that the newest sample needs: for the mean, for a burst, or for a backlog.
import { averages, isActive } from '../../load/load.ts';
import type { Reading } from '../../load/meter.ts';
import {
  average,
  createWindow,
  resize,
  setSecond,
  valueAt,
  type Window,
} from '../../load/window.ts';
import { type DeepReadonly, NEVER, overwrite } from '../../plain.ts';
import type { Count, Need } from '../../plan.ts';
import { IDLE, type Moment, NO_NEED, withSparePods } from '../policy.ts';
import type { Reference } from './budget.ts';
import { createQueue, type Demand, estimateDemand, type Queue } from './demand.ts';
import type { Usage } from './levels.ts';
import {
  DRAIN_SECONDS,
  LASTING_SECONDS,
  LOAD_DEVIATIONS,
  REPORT_LAG_SECONDS,
  SAMPLING_DEVIATIONS,
} from './tuning.ts';

// Knative's default. A user who has raised it wants bursts damped.
const USUAL_PANIC_THRESHOLD = 2;

export interface Sizer {
  readonly queue: Queue;
  /** Load without backlog, over the stable window. */
  loads: Window | undefined;
  /** From the newest sample: its pods, the figure behind them, and its pods without a backlog. */
  readonly wanted: Count;
  readonly need: Need;
  lastingPods: number;
  bursting: boolean;
  /** The first and the latest second in which the present burst overfilled the pods. */
  beganAt: number;
  burstAt: number;
}

export const createSizer = (): Sizer => ({
  queue: createQueue(),
  loads: undefined,
  wanted: { ...IDLE },
  need: { ...NO_NEED },
  lastingPods: 0,
  bursting: false,
  beganAt: NEVER,
  burstAt: NEVER,
});

export function resetSizer(sizer: Sizer): void {
  sizer.loads = undefined;
  overwrite(sizer.wanted, IDLE);
  overwrite(sizer.need, NO_NEED);
  sizer.bursting = false;
}

/** Whether the last burst is more than a stable window ago. */
export const isCalm = ({ burstAt }: Readonly<Sizer>, { settings, second }: Moment): boolean =>
  second - burstAt > settings.stableWindowMs / 1000;

export function sizeForLoad(sizer: Sizer, moment: Moment, knative: DeepReadonly<Reference>): Usage {
  const { settings, fleet, second } = moment;
  const { target, panicThreshold } = settings;
  // Bursts and backlogs are acted on at once, so they are sized only for load that is certain.
  const reading = confirmedPart(moment.reading);
  const noisyTarget = target + samplingNoise(moment);
  const fullPod = Math.max(settings.capacityPerPod, noisyTarget);
  sizer.queue.capacity = servingPods(moment) * fullPod;
  const demand =
    settings.metric === 'concurrency'
      ? estimateDemand(sizer.queue, reading, second)
      : { load: reading.requests, backlog: 0, serviceSeconds: undefined };

  const figure = settings.metric === 'rps' ? 'requests' : 'concurrency';
  const load = demand.load + (moment.reading[figure] - reading[figure]);
  const damped = panicThreshold > USUAL_PANIC_THRESHOLD && !knative.knative.panic;
  const meanLoad = recordLoad(sizer, moment, load);
  const mean = damped ? averages(moment).stable : meanLoad;
  const [forNow, forMean] = [podsFor(load, target), podsFor(mean, target)];
  const steadyPods = Math.max(forMean, isActive(moment) ? 1 : 0);
  let need: Need = { figure: 'stable', load: mean, queued: 0, pods: steadyPods };

  // Headroom is there to absorb noise. A burst is load that would fill the pods for the mean,
  // and it lasts until the mean has caught up with it.
  const burstLoad = forMean * Math.min(fullPod, panicThreshold * noisyTarget);
  if (!damped && forNow > forMean && demand.load > burstLoad) {
    if (!sizer.bursting) sizer.beganAt = second;
    sizer.bursting = true;
    sizer.burstAt = second;
  } else if (damped || forNow <= forMean || isCalm(sizer, moment)) sizer.bursting = false;

  // Within a burst every peak is followed, unless sampling noise could explain it.
  if (sizer.bursting) {
    const rises = demand.load > fleet.ready * noisyTarget;
    const pods = rises ? burstPods(sizer, moment, demand.load) : Math.min(forNow, fleet.ready);
    if (pods > need.pods) need = { figure: 'newest', load, queued: 0, pods };
  }
  // Load that has lasted is no chance. If Knative would panic over it, it gets its headroom too.
  if (knative.knative.panic && demand.backlog === 0) {
    const pods = Math.min(podsFor(lastingLoad(sizer, second), target), knative.knativePods);
    if (pods > need.pods) need = { figure: 'newest', load, queued: 0, pods };
  }
  let wanted = withSparePods(settings, need.pods);
  const usedPods = Math.min(need.pods, Math.max(forNow, reading.requests > 0 ? 1 : 0));
  sizer.lastingPods = wanted.pods;

  // Pods that were started for a backlog stay while the load has a use for them.
  const pods = Math.max(backlogPods(moment, reading, demand), Math.min(forNow, fleet.replicas));
  if (!damped && pods > wanted.pods) {
    const queued = demand.backlog;
    wanted = { pods, reason: queued > 0 ? 'backlog' : 'follows-load', until: undefined };
    need = { figure: 'newest', load, queued, pods };
  }
  overwrite(sizer.wanted, wanted);
  overwrite(sizer.need, need);
  const { requests } = reading;
  if (demand.backlog > 0 && demand.serviceSeconds === undefined) {
    // A batch that always queues would teach nothing, so its requests are taken to last a second.
    const filled = Math.max(load, Math.min(requests, reading.concurrency)) / target;
    return { pods: Math.max(usedPods, podsFor(filled, 1)), filled, requests };
  }
  return { pods: usedPods, filled: load / target, requests };
}

/** Returns the mean over the stable window. */
function recordLoad(sizer: Sizer, { settings, fleet, second }: Moment, load: number): number {
  if (load > 0 || fleet.replicas > 0) sizer.loads ??= createWindow(settings.stableWindowMs);
  if (!sizer.loads) return 0;
  resize(sizer.loads, settings.stableWindowMs);
  setSecond(sizer.loads, second, load);
  return average(sizer.loads, second, settings.algorithm) ?? 0;
}

function lastingLoad({ loads }: Sizer, second: number): number {
  if (!loads) return 0;
  const recent = Array.from({ length: LASTING_SECONDS }, (_, ago) => valueAt(loads, second - ago));
  return Math.min(...recent);
}

/** Rounds up, but not for a floating-point error. */
const podsFor = (load: number, perPod: number): number =>
  load > 0 ? Math.max(1, Math.ceil(load / perPod - 1e-9)) : 0;

/**
 * Room for all of one second's load, and headroom for the part of it that is not chance. Otherwise
 * a burst would end up sized for the highest of its many samples. A jump has only one.
 */
function burstPods({ beganAt }: Sizer, { settings, fleet, second }: Moment, load: number): number {
  const { target, capacityPerPod } = settings;
  const certain = podsFor(load - LOAD_DEVIATIONS * Math.sqrt(load), target);
  // A burst's first sample covers only a part of a second, so the pods asked for then do not count.
  const before = second - beganAt < REPORT_LAG_SECONDS ? fleet.ready : fleet.replicas;
  if (certain >= USUAL_PANIC_THRESHOLD * Math.max(1, before)) return podsFor(load, target);
  return Math.max(certain, podsFor(load, capacityPerPod));
}

/** A pod that has lost its readiness goes on serving the requests that it holds. */
const servingPods = ({ fleet }: Moment): number => fleet.ready + fleet.unready;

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
  if (reading.unconfirmed === 0) return reading;
  const share = 1 - reading.unconfirmed;
  return {
    ...reading,
    concurrency: reading.concurrency * share,
    requests: reading.requests * share,
  };
}

/** The pods to finish the requests in service and to clear the queue. They are not kept after. */
function backlogPods(moment: Moment, reading: Reading, demand: Demand): number {
  const { metric, containerConcurrency, target, capacityPerPod } = moment.settings;
  const pods = servingPods(moment);
  const slots = pods > 0 ? pods * (containerConcurrency || Infinity) : 0;
  const inService = Math.min(reading.concurrency, slots);
  if (metric === 'rps') return podsFor(inService, containerConcurrency || Infinity);

  const { load, backlog, serviceSeconds } = demand;
  const forService = podsFor(inService, capacityPerPod);
  if (backlog === 0) return forService;
  if (serviceSeconds === undefined) return Math.max(forService, podsFor(load + backlog, target));
  const toDrain = backlog * Math.min(1, serviceSeconds / DRAIN_SECONDS);
  return Math.max(forService, podsFor(load + toDrain, capacityPerPod));
}
