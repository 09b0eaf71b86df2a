// How long a workload's pods take to start, which sets the cost of meeting a burst without them.
import type { DeepReadonly } from '../../plain.ts';
import type { Moment } from '../policy.ts';
import { IDLE_SECONDS_PER_START_SECOND, SHORTEST_START_SECONDS } from './tuning.ts';

export interface StartTime {
  /** For the first pod of the latest scale-up. */
  seconds: number;
  /** A scale-up is `timed` once its first pod is ready, and `settled` once all are. */
  scaleUp: 'settled' | 'timed' | { since: number; ready: number };
}

export const createStartTime = (): StartTime => ({
  seconds: SHORTEST_START_SECONDS,
  scaleUp: 'settled',
});

/** The cost of a missing pod, in seconds of an idle one. */
export const missSeconds = ({ seconds }: DeepReadonly<StartTime>): number =>
  Math.max(SHORTEST_START_SECONDS, seconds) * IDLE_SECONDS_PER_START_SECOND;

export function learnStartTime(start: StartTime, { fleet, second }: Moment): void {
  const { scaleUp } = start;
  if (typeof scaleUp === 'object' && fleet.ready > scaleUp.ready) {
    start.seconds = second - scaleUp.since;
    start.scaleUp = 'timed';
  } else if (fleet.ready >= fleet.replicas) start.scaleUp = 'settled';
  else if (scaleUp === 'settled') start.scaleUp = { since: second, ready: fleet.ready };
}
