// Tells the load that is arriving from the backlog that waits for pods. While pods keep up,
// concurrency is the load. Once they are full it also counts the queue, which says how late we are
// and not how much is coming. The load is then arrivals times service time (Little's law).
import type { Reading } from '../../load/meter.ts';
import { NEVER, overwrite } from '../../plain.ts';
import { LONGEST_DRAIN_SECONDS, REPORT_LAG_SECONDS, SERVICE_TIME_FADE } from './tuning.ts';
import {
  SLOWDOWN_DEVIATIONS,
  SATURATED_FADE,
  STANDING_CHANGE,
  STANDING_SECONDS,
  TRUSTED_REQUESTS,
} from './tuning.ts';

export interface Demand {
  /** The requests that would be in service if none had to wait. */
  readonly load: number;
  /** Requests present beyond that load. */
  readonly backlog: number;
  /** Undefined until it has been measured. */
  readonly serviceSeconds: number | undefined;
}

/** Fading sums. Their ratio is a service time. */
export interface Served {
  readonly busySeconds: number;
  readonly completions: number;
}

export interface Queue {
  /** What the pods could serve at once when the newest sample was taken. */
  capacity: number;
  /** Over seconds without a queue, with arrivals in place of completions. */
  readonly usual: Served;
  /** By how much the requests in flight grew in those seconds. */
  growth: number;
  /** Over the present congestion's seconds in which every slot was busy. */
  saturated: Served;
  /** Arrivals a second, averaged over about one service time. */
  rate: number;
  /** The last second that has ended. */
  readonly last: {
    readonly concurrency: number;
    readonly requests: number;
    readonly capacity: number;
  };
  /** The last second in which requests that had queued may still be in service. */
  drainsUntil: number;
  standingSeconds: number;
}

export const NONE_SERVED: Served = { busySeconds: 0, completions: 0 };

export const addServed = (sums: Served, fade: number, busy: number, done: number): Served => ({
  busySeconds: sums.busySeconds * fade + busy,
  completions: sums.completions * fade + done,
});

export const meanSeconds = ({ busySeconds, completions }: Served): number | undefined =>
  completions >= TRUSTED_REQUESTS ? busySeconds / completions : undefined;

export const createQueue = (): Queue => ({
  capacity: 0,
  usual: { ...NONE_SERVED },
  growth: 0,
  saturated: NONE_SERVED,
  rate: 0,
  last: { concurrency: 0, requests: 0, capacity: 0 },
  drainsUntil: NEVER,
  standingSeconds: 0,
});

export function estimateDemand(queue: Readonly<Queue>, reading: Reading, second: number): Demand {
  const { concurrency } = reading;
  const { capacity } = queue;
  const serviceSeconds = serviceTime(queue, reading);
  // Clients that wait for their answers, and open connections, make a queue that stands still.
  // Their arrivals only show what the pods let through, so all of the queue is load.
  const standing = queue.standingSeconds + 1 >= STANDING_SECONDS && isStanding(queue, reading);
  if (standing || !isCongested(queue, reading, second)) {
    return { load: concurrency, backlog: 0, serviceSeconds };
  }
  let load = Math.min(concurrency, capacity);
  if (serviceSeconds !== undefined) {
    // In a burst's first second, the mean concurrency is only half of what is on its way.
    const most = concurrency * (concurrency > capacity ? 1 + Math.min(1, 1 / serviceSeconds) : 1);
    load = Math.min(nextRate(queue, reading) * serviceSeconds, most);
  }
  return { load, backlog: Math.max(0, concurrency - load), serviceSeconds };
}

/** Takes in the reading of a second that has ended. */
export function learnDemand(queue: Queue, reading: Reading, second: number): void {
  if (!reading.known) return;
  const { concurrency, requests } = reading;
  const { usual, last, capacity } = queue;
  const congested = isCongested(queue, reading, second);
  queue.standingSeconds = isStanding(queue, reading) ? queue.standingSeconds + 1 : 0;
  queue.saturated = congested ? nextSaturated(queue, reading) : NONE_SERVED;
  if (concurrency + last.concurrency > 0 && !reading.skewed && !congested) {
    // The sums fade only while enough requests remain, so rare requests keep their estimate.
    const fade = completed(queue) * SERVICE_TIME_FADE < TRUSTED_REQUESTS ? 1 : SERVICE_TIME_FADE;
    overwrite(usual, addServed(usual, fade, concurrency, requests));
    queue.growth = Math.max(0, queue.growth * fade + concurrency - last.concurrency);
  }
  if (concurrency > capacity) {
    const drainSeconds = REPORT_LAG_SECONDS + (usualSeconds(queue) ?? 0);
    queue.drainsUntil = second + Math.min(drainSeconds, LONGEST_DRAIN_SECONDS);
  }
  queue.rate = nextRate(queue, reading);
  overwrite(last, { concurrency, requests, capacity });
}

/** Arrivals alone would make long requests look short for as long as their number grows. */
const completed = ({ usual, growth, last }: Readonly<Queue>): number =>
  usual.completions - Math.max(0, growth - last.requests);

const usualSeconds = (queue: Readonly<Queue>): number | undefined =>
  meanSeconds({ busySeconds: queue.usual.busySeconds, completions: completed(queue) });

/** The usual service time, unless full pods complete fewer requests than chance can explain. */
function serviceTime(queue: Readonly<Queue>, reading: Reading): number | undefined {
  const usual = usualSeconds(queue);
  if (usual === undefined) return usual;
  const proven = ({ busySeconds, completions }: Served): number => {
    const expected = busySeconds / usual;
    const slowed = completions < expected - SLOWDOWN_DEVIATIONS * Math.sqrt(expected);
    return slowed ? busySeconds / (completions + 1) : usual;
  };
  // The second in progress shows too little growth until every activator has reported.
  return Math.max(proven(queue.saturated), proven(nextSaturated(queue, reading)));
}

function nextSaturated({ last, capacity, saturated }: Readonly<Queue>, reading: Reading): Served {
  const slots = Math.min(last.capacity, capacity);
  const full = Math.min(last.concurrency, reading.concurrency) > capacity;
  if (!full || slots === 0 || reading.skewed) return saturated;
  const growth = reading.concurrency - last.concurrency;
  const done = Math.max(0, Math.max(last.requests, reading.requests) - growth);
  return addServed(saturated, SATURATED_FADE, slots, done);
}

function nextRate(queue: Readonly<Queue>, reading: Reading): number {
  const weight = Math.min(1, 2 / (1 + (usualSeconds(queue) ?? 0)));
  return queue.rate + (reading.requests - queue.rate) * weight;
}

/** Requests that had queued count in the concurrency until they have been served. */
function isCongested(queue: Readonly<Queue>, reading: Reading, second: number): boolean {
  return reading.concurrency > queue.capacity || second <= queue.drainsUntil;
}

function isStanding(queue: Readonly<Queue>, reading: Reading): boolean {
  const { concurrency, requests } = reading;
  if (concurrency <= queue.capacity) return false;
  // New pods stop the growth of any queue for a moment, before they drain it.
  if (queue.standingSeconds === 0 && queue.capacity > queue.last.capacity) return false;
  const throughput = Math.max(requests, queue.capacity / (serviceTime(queue, reading) ?? Infinity));
  const change = Math.abs(concurrency - queue.last.concurrency);
  return change <= STANDING_CHANGE * Math.min(throughput, concurrency - queue.capacity);
}
