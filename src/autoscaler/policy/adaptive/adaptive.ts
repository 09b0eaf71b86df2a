// The default policy: size for what is arriving, and keep pods warm where that has paid off.
import { averages, metricOf } from '../../load/load.ts';
import { type DeepReadonly, NEVER } from '../../plain.ts';
import type { Count } from '../../plan.ts';
import { ADAPTIVE_HOLDS, type Reason } from '../../reasons.ts';
import { excessBurstCapacity, type Moment, type Policy } from '../policy.ts';
import { learnDemand } from './demand.ts';
import { applyHolds, createHolds, type Holds, learnHolds, noteNeed } from './holds.ts';
import { createOverload, learnOverload, type Overload } from './overload.ts';
import { forecastOf } from './prewarm.ts';
import { limitRate, noteReady, type ReadyHistory } from './rate-limit.ts';
import { createSizer, isCalm, resetSizer, sizeForLoad, type Sizer } from './sizer.ts';
import { DIRECT_MARGIN } from './tuning.ts';

const TEMPORARY_REASONS = new Set<Reason>([
  ...ADAPTIVE_HOLDS,
  'backlog',
  'starting-pods',
  'scale-down-rate',
]);

export interface AdaptiveMemory {
  readonly sizer: Sizer;
  readonly overload: Overload;
  readonly holds: Holds;
  readonly readyHistory: ReadyHistory;
  sampledAt: number;
  /** How many of the wanted pods existed then. They may have been wanted only for that reason. */
  keptPods: number;
  /** Bursts that began with pods held for them. */
  warmBursts: number;
  /** Once a lack of burst capacity has brought the activator in, it stays until this second. */
  proxiedUntil: number;
}

export const ADAPTIVE: Policy<AdaptiveMemory> = {
  start: (moment) => ({
    sizer: createSizer(),
    overload: createOverload(),
    holds: createHolds(moment),
    readyHistory: { ready: moment.fleet.ready, highs: [], lows: [] },
    sampledAt: NEVER,
    keptPods: 0,
    warmBursts: 0,
    proxiedUntil: NEVER,
  }),

  observe(memory, event, moment, now) {
    const { settings, fleet, reading, second } = moment;
    if (event === 'sample') sizeForSample(memory, moment);
    else if (event === 'second-ended') {
      if (memory.sampledAt < second) sizeForSample(memory, moment);
      if (settings.metric === 'concurrency') learnDemand(memory.sizer.queue, reading, second);
      learnOverload(memory.overload, moment);
      learnHolds(memory.holds, moment, memory.sizer.wanted, memory.overload.delays);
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
      resetSizer(memory.sizer);
      memory.keptPods = 0;
    }
  },

  size(memory, moment, now) {
    const { count, excess } = limited(memory, moment, now);
    const burst = moment.settings.targetBurstCapacity;
    const margin = moment.fleet.proxied ? Math.max(0, burst) * DIRECT_MARGIN : 0;
    const absorbsBurst = excess >= margin && (burst <= 0 || moment.second >= memory.proxiedUntil);
    const { pods, reason, until } = count;
    const { need, bursting } = memory.sizer;
    return { pods, reason, until, need: { ...need }, panicking: bursting, absorbsBurst };
  },

  forecast: (memory, moment) => forecastOf(memory.holds, moment),
};

/** The newest sample's count after holds and rate limits, and the burst capacity that is left. */
function limited(
  { sizer, holds, readyHistory }: DeepReadonly<AdaptiveMemory>,
  moment: Moment,
  now: number,
): { count: Count; excess: number } {
  const { settings, fleet } = moment;
  const count = limitRate(readyHistory, moment, applyHolds(holds, moment, sizer.wanted), now);
  const load = Math.max(averages(moment).panic, sizer.bursting ? metricOf(moment) : 0);
  // Backlog and held pods do not count as burst capacity. Taking the activator out of the path
  // for them would delay scale to zero, because the grace period starts only when it is back.
  const lasting = Math.max(sizer.lastingPods, settings.minScale);
  const ready = TEMPORARY_REASONS.has(count.reason) ? Math.min(fleet.ready, lasting) : fleet.ready;
  return { count, excess: excessBurstCapacity(settings, ready, load) };
}

function sizeForSample(memory: AdaptiveMemory, moment: Moment): void {
  const { sizer, holds } = memory;
  const { fleet, second } = moment;
  const [before, wasCalm] = [{ ...sizer.wanted }, isCalm(sizer, moment)];
  const used = sizeForLoad(sizer, moment, holds.budget);
  if (wasCalm && !isCalm(sizer, moment) && fleet.ready > before.pods) {
    const { reason } = applyHolds(holds, moment, before);
    if (reason === 'backoff' || reason === 'prewarm') memory.warmBursts++;
  }
  memory.sampledAt = second;
  memory.keptPods = Math.min(sizer.wanted.pods, fleet.replicas);
  noteNeed(holds, moment, used, sizer.wanted.pods);
}
