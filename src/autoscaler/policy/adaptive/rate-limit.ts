// Knative's rate limits are per decision, two seconds apart. We decide far more often, so ours
// start from the most, or the fewest, pods that were ready in the last two seconds.
import { notePeak, peakOf, type Peaks } from '../../load/recent-peak.ts';
import type { DeepReadonly } from '../../plain.ts';
import type { Count } from '../../plan.ts';
import { DECISION_PERIOD_SECONDS, fewestByRate, type Moment, mostByRate } from '../policy.ts';

const PERIOD_MS = DECISION_PERIOD_SECONDS * 1000;

export interface ReadyHistory {
  ready: number;
  /** Past counts, each noted when it ended. The lows are negated. */
  readonly highs: Peaks;
  readonly lows: Peaks;
}

export function noteReady(history: ReadyHistory, ready: number, now: number): void {
  if (ready === history.ready) return;
  notePeak(history.highs, now, history.ready, PERIOD_MS);
  notePeak(history.lows, now, -history.ready, PERIOD_MS);
  history.ready = ready;
}

export function limitRate(
  history: DeepReadonly<ReadyHistory>,
  { settings, fleet: { ready, replicas } }: Moment,
  count: Count,
  now: number,
): Count {
  const high = peakOf(history.highs, now, PERIOD_MS);
  const low = peakOf(history.lows, now, PERIOD_MS);
  // A limit slows a change down. It never makes one in the other direction.
  const fewest = Math.min(fewestByRate(settings, Math.max(ready, high?.value ?? 0)), replicas);
  const most = Math.max(mostByRate(settings, Math.min(ready, -(low?.value ?? -ready))), replicas);
  if (count.pods < fewest) {
    return { pods: fewest, reason: 'scale-down-rate', until: high && high.at + PERIOD_MS };
  }
  if (count.pods <= most) return count;
  return { pods: most, reason: 'scale-up-rate', until: low && low.at + PERIOD_MS };
}
