// The default policy: size for what is arriving, and keep pods for as long as has paid off before.
import { averages, isActive, metricOf } from '../../load/load.ts';
import type { Reading } from '../../load/meter.ts';
import { notePeak, peakOf, type Peaks } from '../../load/recent-peak.ts';
import { average, createWindow, resize, setSecond, type Window } from '../../load/window.ts';
import { type DeepReadonly, NEVER } from '../../plain.ts';
import type { Count } from '../../plan.ts';
import { ADAPTIVE_HOLDS, type Reason } from '../../reasons.ts';
import { excessBurstCapacity, IDLE, type Moment, type Policy, withSparePods } from '../policy.ts';
import { createQueue, type Demand, estimateDemand, learnDemand, type Queue } from './demand.ts';
import {
  applyHolds,
  backoffPods,
  createHolds,
  type Holds,
  learnHolds,
  noteNeeds,
} from './holds.ts';
import { limitRate, noteReady, type ReadyHistory } from './rate-limit.ts';
import { DIRECT_MARGIN, DRAIN_SECONDS, HANDOVER_SECONDS, SAMPLING_DEVIATIONS } from './tuning.ts';

const TEMPORARY_REASONS = new Set<Reason>([
  ...ADAPTIVE_HOLDS,
  'backlog',
  'starting-pods',
  'scale-down-rate',
]);

export interface AdaptiveMemory {
  readonly queue: Queue;
  readonly holds: Holds;
  readonly readyHistory: ReadyHistory;
  readonly recentNeed: Peaks;
  /** Load without backlog, over the stable window. */
  loads: Window | undefined;
  /** From the newest sample: the pods that it wanted, and those that it wanted without a backlog. */
  wanted: Count;
  lastingPods: number;
  sampledAt: number;
  /** How many of the wanted pods existed then. They may have been wanted only for that reason. */
  keptPods: number;
  bursting: boolean;
  burstAt: number;
  /** Bursts that began with pods held for them. */
  warmBursts: number;
  /** Once a lack of burst capacity has brought the activator in, it stays until this second. */
  proxiedUntil: number;
}

export const ADAPTIVE: Policy<AdaptiveMemory> = {
  start: ({ fleet }) => ({
    queue: createQueue(),
    holds: createHolds(),
    readyHistory: { ready: fleet.ready, highs: [], lows: [] },
    recentNeed: [],
    loads: undefined,
    wanted: IDLE,
    lastingPods: 0,
    sampledAt: NEVER,
    keptPods: 0,
    bursting: false,
    burstAt: NEVER,
    warmBursts: 0,
    proxiedUntil: NEVER,
  }),

  observe(memory, event, moment, now) {
    const { settings, fleet, reading, second } = moment;
    if (event === 'sample') sizeForSample(memory, moment);
    else if (event === 'second-ended') {
      if (memory.sampledAt < second) sizeForSample(memory, moment);
      if (settings.metric === 'concurrency') learnDemand(memory.queue, reading, second);
      learnHolds(memory.holds, moment);
    } else if (event === 'workload-changed') {
      if (fleet.replicas < memory.keptPods) sizeForSample(memory, moment);
      noteReady(memory.readyHistory, fleet.ready, now);
      const unsettled = !fleet.proxied || second < memory.proxiedUntil;
      if (
        settings.targetBurstCapacity > 0 &&
        unsettled &&
        limited(memory, moment, now).excess < 0
      ) {
        memory.proxiedUntil = second + settings.stableWindowMs / 1000;
      }
    } else {
      memory.loads = undefined;
      memory.wanted = IDLE;
      memory.keptPods = 0;
      memory.bursting = false;
    }
  },

  size(memory, moment, now) {
    const { count, excess } = limited(memory, moment, now);
    const burst = moment.settings.targetBurstCapacity;
    const margin = moment.fleet.proxied ? Math.max(0, burst) * DIRECT_MARGIN : 0;
    const absorbsBurst = excess >= margin && (burst <= 0 || moment.second >= memory.proxiedUntil);
    const { pods, reason, until } = count;
    return { pods, reason, until, panicking: memory.bursting, absorbsBurst };
  },
};

/** The newest sample's count after holds and rate limits, and the burst capacity that is left. */
function limited(
  memory: DeepReadonly<AdaptiveMemory>,
  moment: Moment,
  now: number,
): { count: Count; excess: number } {
  const { settings, fleet } = moment;
  const held = applyHolds(memory.holds, moment, memory.wanted);
  const count = limitRate(memory.readyHistory, moment, held, now);
  const load = Math.max(averages(moment).panic, memory.bursting ? metricOf(moment) : 0);
  // Backlog and held pods do not count as burst capacity. Taking the activator out of the path
  // for them would delay scale to zero, because the grace period starts only when it is back.
  const lasting = Math.max(memory.lastingPods, settings.minScale);
  const ready = TEMPORARY_REASONS.has(count.reason) ? Math.min(fleet.ready, lasting) : fleet.ready;
  return { count, excess: excessBurstCapacity(settings, ready, load) };
}

function sizeForSample(memory: AdaptiveMemory, moment: Moment): void {
  const { settings, fleet, second } = moment;
  // Bursts and backlogs are acted on at once, so they are sized only for load that is certain.
  const reading = confirmedPart(moment.reading);
  const noisyTarget = settings.target + samplingNoise(moment);
  const fullPod = Math.max(settings.capacityPerPod, noisyTarget);
  memory.sampledAt = second;
  memory.queue.capacity = servingPods(moment) * fullPod;
  const demand =
    settings.metric === 'concurrency'
      ? estimateDemand(memory.queue, reading, second)
      : { load: reading.requests, backlog: 0, serviceSeconds: undefined };

  const figure = settings.metric === 'rps' ? 'requests' : 'concurrency';
  const load = demand.load + (moment.reading[figure] - reading[figure]);
  const forNow = podsFor(load, settings.target);
  const forMean = podsFor(recordLoad(memory, moment, load), settings.target);
  // The mean lags. It keeps pods, but starts none that the present load does not need.
  const least = isActive(moment) ? 1 : 0;
  const steady = Math.max(least, Math.min(forMean, Math.max(forNow, fleet.replicas)));

  // Headroom is there to absorb noise. A burst is load that would fill the pods for the mean,
  // and it lasts until the mean has caught up with it.
  const calm = second - memory.burstAt > settings.stableWindowMs / 1000;
  if (forNow > forMean && demand.load > forMean * fullPod) {
    const held = Math.min(backoffPods(memory.holds, moment), fleet.ready);
    if (calm && held > memory.wanted.pods) memory.warmBursts++;
    memory.bursting = true;
    memory.burstAt = second;
  } else if (forNow <= forMean || calm) memory.bursting = false;

  // Within a burst every peak is followed, unless sampling noise could explain it.
  const forBurst =
    demand.load > fleet.ready * noisyTarget
      ? podsFor(demand.load, settings.target)
      : Math.min(forNow, fleet.ready);
  const forLoad = withSparePods(settings, memory.bursting ? Math.max(steady, forBurst) : steady);
  // Pods that were started for a backlog stay while the load of the last seconds needs them.
  notePeak(memory.recentNeed, second, forNow, HANDOVER_SECONDS + 1);
  const recentPeakPods = peakOf(memory.recentNeed, second, HANDOVER_SECONDS + 1)?.value ?? forNow;
  const pods = Math.max(
    backlogPods(moment, reading, demand),
    Math.min(recentPeakPods, fleet.replicas),
  );
  const reason = demand.backlog > 0 ? 'backlog' : 'follows-load';
  memory.wanted = pods > forLoad.pods ? { pods, reason, until: undefined } : forLoad;
  memory.lastingPods = forLoad.pods;
  memory.keptPods = Math.min(memory.wanted.pods, fleet.replicas);
  noteNeeds(memory.holds, moment, {
    present: Math.min(forLoad.pods, withSparePods(settings, forNow).pods),
    steady: withSparePods(settings, steady).pods,
    wanted: memory.wanted.pods,
  });
}

/** Returns the mean over the stable window. */
function recordLoad(
  memory: AdaptiveMemory,
  { settings, fleet, second }: Moment,
  load: number,
): number {
  if (load > 0 || fleet.replicas > 0) memory.loads ??= createWindow(settings.stableWindowMs);
  if (!memory.loads) return 0;
  resize(memory.loads, settings.stableWindowMs);
  setSecond(memory.loads, second, load);
  return average(memory.loads, second, settings.algorithm) ?? 0;
}

/** Rounds up, but not for a floating-point error. */
const podsFor = (load: number, perPod: number): number =>
  load > 0 ? Math.max(1, Math.ceil(load / perPod - 1e-9)) : 0;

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
