// Whether overfull pods make requests wait. Past a hard limit they do. Past a `target` they may
// not: a pod that waits on I/O serves twice its target just as fast.
import { metricOf } from '../../load/load.ts';
import { overwrite } from '../../plain.ts';
import type { Moment } from '../policy.ts';
import { addServed, meanSeconds, NONE_SERVED, type Served } from './demand.ts';
import { DELAY_FACTOR, SERVICE_TIME_FADE } from './tuning.ts';

export interface Overload {
  /** Over seconds within the pods' capacity, and past it. Each ratio is a response time. */
  readonly within: Served;
  readonly past: Served;
  delays: boolean;
}

export const createOverload = (): Overload => ({
  within: { ...NONE_SERVED },
  past: { ...NONE_SERVED },
  delays: false,
});

export function learnOverload(overload: Overload, moment: Moment): void {
  const { settings, fleet, reading } = moment;
  const { containerConcurrency: limit, capacityPerPod } = settings;
  if (settings.metric === 'concurrency' && limit > 0 && limit <= capacityPerPod) {
    overload.delays = true;
  } else if (reading.known && reading.concurrency > 0 && fleet.ready > 0) {
    const side = metricOf(moment) > fleet.ready * capacityPerPod ? overload.past : overload.within;
    const { concurrency, requests } = reading;
    overwrite(side, addServed(side, SERVICE_TIME_FADE, concurrency, requests));
    const [usual, overfull] = [meanSeconds(overload.within), meanSeconds(overload.past)];
    if (usual && overfull) overload.delays = overfull > DELAY_FACTOR * usual;
  }
}
