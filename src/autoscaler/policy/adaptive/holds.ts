// Everything that asks for pods which the newest sample does not need.
import type { WorkloadSettings } from '../../../config/types.ts';
import { notePeak, peakOf, type Peaks } from '../../load/recent-peak.ts';
import { type DeepReadonly, overwrite } from '../../plain.ts';
import type { Count } from '../../plan.ts';
import { ADAPTIVE_HOLDS, type Reason } from '../../reasons.ts';
import { DECISION_PERIOD_SECONDS, type Moment, mostPods, withSparePods } from '../policy.ts';
import { chooseWarmth } from './backoff.ts';
import {
  affordablePods,
  type Budget,
  createBudget,
  priceOfWaiting,
  settleSecond,
} from './budget.ts';
import { learnLevels, type Level, LEVEL_EDGES, type Usage } from './levels.ts';
import { mayPrewarm, prewarmings } from './prewarm.ts';
import { createStartTime, learnStartTime, type StartTime } from './start-time.ts';
import { RECENT_PEAK_SHARE, STARTING_SECONDS } from './tuning.ts';

export interface Holds {
  readonly recent: Peaks;
  readonly starting: Peaks;
  readonly delayed: Peaks;
  readonly levels: Level[];
  readonly startTime: StartTime;
  readonly budget: Budget;
  /** Of the second in progress. */
  readonly usage: Usage;
}

export const createHolds = (moment: Moment): Holds => ({
  recent: [],
  starting: [],
  delayed: [],
  levels: [],
  startTime: createStartTime(),
  budget: createBudget(moment),
  usage: { pods: 0, filled: 0, requests: 0 },
});

const longestSeconds = ({ maxHoldMs }: WorkloadSettings): number => Math.floor(maxHoldMs / 1000);

const restSeconds = (settings: WorkloadSettings): number =>
  Math.min(
    Math.floor((settings.stableWindowMs * RECENT_PEAK_SHARE) / 1000),
    longestSeconds(settings),
  );

// A sample stands until the next one, so the delay after it starts up to a second later.
const delaySeconds = ({ scaleDownDelayMs }: WorkloadSettings): number =>
  scaleDownDelayMs > 0 ? scaleDownDelayMs / 1000 + 1 : 0;

/** The longest hold that still lets the rate limit reach zero by the end of the stable window. */
function spareSeconds(settings: WorkloadSettings, replicas: number): number {
  const steps = Math.floor(Math.log(replicas) / Math.log(settings.maxScaleDownRate)) + 1;
  return Math.floor(settings.stableWindowMs / 1000) - steps * DECISION_PERIOD_SECONDS;
}

/** Remembers no more than max-scale and the caps allow, so that raising them revives no old peak. */
export function noteNeed(holds: Holds, moment: Moment, usage: Usage, wanted: number): void {
  const { settings, fleet, second } = moment;
  const most = mostPods(settings);
  overwrite(holds.usage, usage).pods = Math.min(usage.pods, most);
  notePeak(holds.recent, second, holds.usage.pods, restSeconds(settings) + 1);
  const allowed = Math.min(wanted, most);
  if (allowed > fleet.ready) notePeak(holds.starting, second, allowed, STARTING_SECONDS + 1);
  if (settings.scaleDownDelayMs > 0 && settings.reachable) {
    notePeak(holds.delayed, second, allowed, delaySeconds(settings) + 1);
  }
}

/** Call once at the end of each second. */
export function learnHolds(
  holds: Holds,
  moment: Moment,
  wanted: Count,
  overloadDelays: boolean,
): void {
  const { settings, second } = moment;
  const { levels, startTime, budget } = holds;
  learnStartTime(startTime, moment);
  const waiting = learnLevels(levels, holds.usage, {
    second,
    overloadDelays,
    restSeconds: restSeconds(settings),
    startSeconds: startTime.seconds,
  });
  chooseWarmths(holds, moment);
  const { pods } = applyHolds(holds, moment, wanted);
  settleSecond(budget, moment, startTime, { pods, waiting });
}

/** Chooses how to keep each level warm that has come to rest. */
export function chooseWarmths({ levels, startTime, budget }: Holds, moment: Moment): void {
  const { settings, second } = moment;
  for (const [i, level] of levels.entries()) {
    if (level.neededAt === second || level.warmth) continue;
    level.warmth = chooseWarmth(level, level.pods - (LEVEL_EDGES[i] ?? 0), {
      restSeconds: restSeconds(settings),
      longestSeconds: longestSeconds(settings),
      // Pods that are still starting have shown that a start can take at least this long.
      startSeconds: Math.max(startTime.seconds, second - (startTime.waiting?.since ?? second)),
      price: priceOfWaiting(budget, settings),
      prewarm: mayPrewarm(settings),
    });
  }
}

export function applyHolds(holds: DeepReadonly<Holds>, moment: Moment, wanted: Count): Count {
  const { settings, second } = moment;
  const { replicas } = moment.fleet;
  let count = wanted;
  const raise = (reason: Reason, pods: number, through: number): void => {
    if (second > through || pods <= count.pods) return;
    count = { pods, reason, until: (through + 1) * 1000 };
  };
  const warm = (need: number, through: number): number => {
    const affordable = affordablePods(holds.budget, settings, through + 1 - second);
    const pods = Math.min(withSparePods(settings, need).pods, affordable);
    return pods < settings.activationScale ? 0 : pods;
  };
  for (const { pods, from, through } of prewarmings(holds, moment)) {
    if (second < from) continue;
    // A pod is started only with budget to spare, or it would go again with the next rounding.
    const started = warm(pods, through + (through - from) / 4);
    raise('prewarm', Math.max(started, Math.min(warm(pods, through), replicas)), through);
  }
  if (!settings.reachable || count.pods >= replicas) return count;

  // A hold keeps pods that exist. It never asks for more than the Deployment's replicas.
  const keep = (reason: Reason, pods: number, through: number): void =>
    raise(reason, Math.min(pods, replicas), through);
  const keepPeak = (reason: Reason, peaks: DeepReadonly<Peaks>, seconds: number): void => {
    const peak = seconds > 0 ? peakOf(peaks, second, seconds + 1) : undefined;
    if (!peak) return;
    const through = peak.at + seconds;
    keep(reason, ADAPTIVE_HOLDS.has(reason) ? warm(peak.value, through) : peak.value, through);
  };
  keepPeak('scale-down-delay', holds.delayed, delaySeconds(settings));
  for (const { warmth, neededAt, filledAt, pods } of settings.warmBudget > 0 ? holds.levels : []) {
    if (!warmth?.keepSeconds) continue;
    // While a part of the level is in use, the rest of it has been idle since it was last filled.
    const idleSince = neededAt >= second - 1 ? filledAt : neededAt;
    const through = idleSince + Math.min(warmth.keepSeconds, longestSeconds(settings));
    keep('backoff', warm(pods, through), through);
  }
  const recentSeconds = Math.min(restSeconds(settings), spareSeconds(settings, replicas));
  keepPeak('recent-peak', holds.recent, recentSeconds);
  // Knative's panic keeps a burst's pods for up to two windows. Those that were needed stay as long.
  const { knative, knativePods } = holds.budget;
  if (knative.panic) {
    const windowSeconds = Math.floor(settings.stableWindowMs / 1000);
    const seconds = Math.min(2 * windowSeconds, longestSeconds(settings));
    const level = holds.levels.findLast(({ neededAt }) => second - neededAt < seconds);
    const pods = Math.min(withSparePods(settings, level?.pods ?? 0).pods, knativePods);
    const through = Math.min(
      knative.panic.overloadAt + windowSeconds,
      (level?.neededAt ?? 0) + seconds - 1,
    );
    keep('recent-peak', pods, through);
  }
  keepPeak('starting-pods', holds.starting, STARTING_SECONDS);
  return count;
}
