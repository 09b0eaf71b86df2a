// Tells the load that is arriving from the backlog that waits for pods. While pods keep up,
// concurrency is the load. Once they are full it also counts the queue, which says how late we are
// and not how much is coming. The load is then arrivals times service time (Little's law).
import type { Reading } from '../../load/meter.ts';
import { NEVER } from '../../plain.ts';
import { LONGEST_DRAIN_SECONDS, REPORT_LAG_SECONDS, SERVICE_TIME_FADE } from './tuning.ts';
import { STANDING_CHANGE, STANDING_SECONDS, TRUSTED_REQUESTS } from './tuning.ts';

export interface Demand {
  /** The requests that would be in service if none had to wait. */
  readonly load: number;
  /** Requests present beyond that load. */
  readonly backlog: number;
  /** Undefined until it has been measured. */
  readonly serviceSeconds: number | undefined;
}

export interface Queue {
  /** What the pods could serve at once when the newest sample was taken. */
  capacity: number;
  /** Sums over seconds without a queue. Their ratio is the service time. */
  requestSeconds: number;
  requests: number;
  /** Arrivals a second, averaged over about one service time. */
  rate: number;
  /** In the last second that has ended. */
  concurrency: number;
  /** The last second in which requests that had queued may still be in service. */
  drainsUntil: number;
  standingSeconds: number;
}

export const createQueue = (): Queue => ({
  capacity: 0,
  requestSeconds: 0,
  requests: 0,
  rate: 0,
  concurrency: 0,
  drainsUntil: NEVER,
  standingSeconds: 0,
});

export function estimateDemand(queue: Readonly<Queue>, reading: Reading, second: number): Demand {
  const { concurrency } = reading;
  const { capacity } = queue;
  const serviceSeconds = serviceTime(queue);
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
  if (reading.concurrency > 0 && !reading.skewed && !isCongested(queue, reading, second)) {
    // The sums fade only while enough requests remain, so rare requests keep their estimate.
    const fade = queue.requests * SERVICE_TIME_FADE < TRUSTED_REQUESTS ? 1 : SERVICE_TIME_FADE;
    queue.requestSeconds = queue.requestSeconds * fade + reading.concurrency;
    queue.requests = queue.requests * fade + reading.requests;
  }
  queue.standingSeconds = isStanding(queue, reading) ? queue.standingSeconds + 1 : 0;
  if (reading.concurrency > queue.capacity) {
    const drainSeconds = REPORT_LAG_SECONDS + (serviceTime(queue) ?? 0);
    queue.drainsUntil = second + Math.min(drainSeconds, LONGEST_DRAIN_SECONDS);
  }
  queue.rate = nextRate(queue, reading);
  queue.concurrency = reading.concurrency;
}

const serviceTime = ({ requests, requestSeconds }: Readonly<Queue>): number | undefined =>
  requests >= TRUSTED_REQUESTS ? requestSeconds / requests : undefined;

function nextRate(queue: Readonly<Queue>, reading: Reading): number {
  const weight = Math.min(1, 2 / (1 + (serviceTime(queue) ?? 0)));
  return queue.rate + (reading.requests - queue.rate) * weight;
}

/** Requests that had queued count in the concurrency until they have been served. */
function isCongested(queue: Readonly<Queue>, reading: Reading, second: number): boolean {
  return reading.concurrency > queue.capacity || second <= queue.drainsUntil;
}

function isStanding(queue: Readonly<Queue>, { concurrency, requests }: Reading): boolean {
  if (concurrency <= queue.capacity) return false;
  const throughput = Math.max(requests, queue.capacity / (serviceTime(queue) ?? Infinity));
  const change = Math.abs(concurrency - queue.concurrency);
  return change <= STANDING_CHANGE * Math.min(throughput, concurrency - queue.capacity);
}
