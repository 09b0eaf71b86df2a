// Everything that keeps pods which the newest sample no longer asks for.
import type { WorkloadSettings } from '../../../config/types.ts';
import { notePeak, peakOf, type Peaks } from '../../load/recent-peak.ts';
import { type DeepReadonly, NEVER } from '../../plain.ts';
import type { Count } from '../../plan.ts';
import type { Reason } from '../../reasons.ts';
import { DECISION_PERIOD_SECONDS, type Moment } from '../policy.ts';
import { backoffHold, type Hold, type HoldLimits, learnBackoff, type Level } from './backoff.ts';
import { type FlapGuard, flapHold, learnFlaps } from './flap-guard.ts';
import { createStartTime, learnStartTime, missSeconds, type StartTime } from './start-time.ts';
import { RECENT_PEAK_SHARE, STARTING_SECONDS } from './tuning.ts';

/** The pods that one sample asked for. */
export interface Needs {
  /** For this second's load. */
  readonly present: number;
  /** For the mean load. */
  readonly steady: number;
  /** In all, with those for a backlog. */
  readonly wanted: number;
}

export interface Holds {
  readonly recent: Peaks;
  readonly starting: Peaks;
  readonly delayed: Peaks;
  readonly levels: Level[];
  readonly flapGuard: FlapGuard;
  readonly startTime: StartTime;
  steady: number;
  /** The present need of this second and of the two before it. */
  present: [now: number, oneAgo: number, twoAgo: number];
}

export const createHolds = (): Holds => ({
  recent: [],
  starting: [],
  delayed: [],
  levels: [],
  flapGuard: { pods: 0, neededAt: NEVER, keepSeconds: 0 },
  startTime: createStartTime(),
  steady: 0,
  present: [0, 0, 0],
});

const limitsOf = (holds: DeepReadonly<Holds>, settings: WorkloadSettings): HoldLimits => ({
  peakSeconds: Math.floor(
    Math.min(settings.stableWindowMs * RECENT_PEAK_SHARE, settings.maxHoldMs) / 1000,
  ),
  longestSeconds: Math.floor(settings.maxHoldMs / 1000),
  missSeconds: missSeconds(holds.startTime),
});

// A sample stands until the next one, so the delay after it starts up to a second later.
const delaySeconds = ({ scaleDownDelayMs }: WorkloadSettings): number =>
  scaleDownDelayMs > 0 ? scaleDownDelayMs / 1000 + 1 : 0;

/** The longest hold that still lets the rate limit reach zero by the end of the stable window. */
function spareSeconds(settings: WorkloadSettings, replicas: number): number {
  const steps = Math.floor(Math.log(replicas) / Math.log(settings.maxScaleDownRate)) + 1;
  return Math.floor(settings.stableWindowMs / 1000) - steps * DECISION_PERIOD_SECONDS;
}

function peakHold(peaks: DeepReadonly<Peaks>, second: number, seconds: number): Hold | undefined {
  const peak = seconds > 0 ? peakOf(peaks, second, seconds + 1) : undefined;
  return peak && { pods: peak.value, through: peak.at + seconds };
}

/** Remembers no more than max-scale allows, so that raising it later revives no old peak. */
export function noteNeeds(holds: Holds, { settings, fleet, second }: Moment, needs: Needs): void {
  const most = settings.maxScale || Infinity;
  holds.present[0] = Math.min(needs.present, most);
  holds.steady = Math.min(needs.steady, most);
  notePeak(holds.recent, second, holds.present[0], limitsOf(holds, settings).peakSeconds + 1);
  const wanted = Math.min(needs.wanted, most);
  if (wanted > fleet.ready) notePeak(holds.starting, second, wanted, STARTING_SECONDS + 1);
  if (settings.scaleDownDelayMs > 0 && settings.reachable) {
    notePeak(holds.delayed, second, wanted, delaySeconds(settings) + 1);
  }
}

/** Call once at the end of each second. */
export function learnHolds(holds: Holds, moment: Moment): void {
  const { settings, second } = moment;
  learnStartTime(holds.startTime, moment);
  const limits = limitsOf(holds, settings);
  // A need that is over within two seconds queues next to nothing, and is not worth a long hold.
  // The first pod is the exception: without it, even one request waits for a whole start.
  const [present, oneAgo, twoAgo] = holds.present;
  const lasting = Math.min(present, Math.max(1, Math.min(oneAgo, twoAgo)));
  learnBackoff(holds.levels, lasting, second, limits);
  holds.present = [present, present, oneAgo];
  const peak = peakHold(holds.recent, second, limits.peakSeconds)?.pods ?? 0;
  learnFlaps(holds.flapGuard, Math.max(peak, holds.steady), second);
}

export const backoffPods = (holds: DeepReadonly<Holds>, { settings, second }: Moment): number =>
  backoffHold(holds.levels, second, limitsOf(holds, settings))?.pods ?? 0;

/** A hold keeps pods that exist. It never asks for more than the Deployment's replicas. */
export function applyHolds(holds: DeepReadonly<Holds>, moment: Moment, wanted: Count): Count {
  const { settings, second } = moment;
  const { replicas } = moment.fleet;
  if (!settings.reachable || wanted.pods >= replicas) return wanted;
  const limits = limitsOf(holds, settings);
  const peakSeconds = Math.min(limits.peakSeconds, spareSeconds(settings, replicas));
  let count = wanted;
  const apply = (reason: Reason, hold: Hold | undefined): void => {
    const pods = Math.min(hold?.pods ?? 0, replicas);
    if (hold && pods > count.pods) count = { pods, reason, until: (hold.through + 1) * 1000 };
  };
  apply('scale-down-delay', peakHold(holds.delayed, second, delaySeconds(settings)));
  apply('backoff', backoffHold(holds.levels, second, limits));
  apply('flap-guard', flapHold(holds.flapGuard, second, limits.longestSeconds));
  apply('recent-peak', peakHold(holds.recent, second, peakSeconds));
  apply('starting-pods', peakHold(holds.starting, second, STARTING_SECONDS));
  return count;
}
