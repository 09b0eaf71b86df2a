import type { StatMessage } from '../../protocol/stat.ts';
import type { Clock, Timer } from '../../runtime/clock.ts';
import { lastTick, Meter, PERIOD_MS, type Load } from './meter.ts';
import type { Revision } from './revision.ts';

/** The revision that requests are for. */
export type Destination = Pick<Revision, 'namespace' | 'name' | 'key'>;

interface Entry {
  readonly revision: Destination;
  readonly meter: Meter;
  /** The requests already sent as a placeholder, to be subtracted from the next report. */
  announced: number;
}

export type Send = (messages: readonly StatMessage[]) => void;

const PLACEHOLDER: Load = { concurrency: 1, requests: 1 };

/**
 * One activator process. It announces a revision's first request at once with a placeholder, and
 * subtracts that from its next report, whose mean covers only the time since that request. It then
 * reports each second, and forgets the revision after a report of an idle period.
 */
export class Activator {
  readonly name: string;
  readonly #clock: Clock;
  readonly #phaseMs: number;
  readonly #send: Send;
  /** By key, so a revision that is made again continues the reports of the one before it. */
  readonly #recent = new Map<string, Entry>();
  #timer: Timer | undefined;

  constructor(name: string, clock: Clock, phaseMs: number, send: Send) {
    this.name = name;
    this.#clock = clock;
    this.#phaseMs = phaseMs;
    this.#send = send;
  }

  setFlow(revision: Destination, flow: Load): void {
    if (flow.concurrency === 0 && !this.#recent.has(revision.key)) return;
    this.#meterOf(revision).setFlow(flow, this.#clock.now());
  }

  /** A single request arrives. Returns the function that ends it. */
  begin(revision: Destination): () => void {
    const meter = this.#meterOf(revision);
    meter.count(1, this.#clock.now());
    return () => meter.count(-1, this.#clock.now());
  }

  /** The process dies, so no revision gets its closing report. */
  crash(): void {
    this.#timer?.cancel();
    this.#recent.clear();
  }

  #meterOf(revision: Destination): Meter {
    const known = this.#recent.get(revision.key);
    if (known) return known.meter;
    const meter = new Meter(this.#clock.now());
    if (this.#recent.size === 0) this.#schedule();
    this.#recent.set(revision.key, { revision, meter, announced: 1 });
    this.#send([this.#message(revision, PLACEHOLDER)]);
    return meter;
  }

  #schedule(): void {
    const now = this.#clock.now();
    // A real timer can fire just early, which must not give a second report for the same tick.
    const from = this.#recent.size > 0 ? now + PERIOD_MS / 10 : now;
    const due = lastTick(from, this.#phaseMs) + PERIOD_MS;
    this.#timer = this.#clock.after(due - now, () => this.#report());
  }

  #report(): void {
    const now = this.#clock.now();
    const messages: StatMessage[] = [];
    for (const [key, entry] of this.#recent) {
      const load = entry.meter.close(now);
      const concurrency = Math.max(0, load.concurrency - entry.announced);
      const requests = Math.max(0, load.requests - entry.announced);
      messages.push(this.#message(entry.revision, { concurrency, requests }));
      entry.announced = 0;
      if (load.concurrency === 0 && entry.meter.inFlight === 0) this.#recent.delete(key);
    }
    if (this.#recent.size > 0) this.#schedule();
    this.#send(messages);
  }

  #message({ namespace, name }: Destination, load: Load): StatMessage {
    const unused = { proxiedConcurrency: 0, proxiedRequests: 0, uptimeSeconds: 0, timestamp: 0 };
    return { namespace, name, stat: { podName: this.name, ...load, ...unused } };
  }
}
