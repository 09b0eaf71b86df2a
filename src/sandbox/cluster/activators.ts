import type { StatMessage } from '../../protocol/stat.ts';
import type { Clock } from '../../runtime/clock.ts';
import { Activator, type Destination, type Send } from './activator.ts';
import { phaseOf, scaled, type Load } from './meter.ts';

/** The activator Deployment: its processes share the clients, and one connection to an autoscaler. */
export class Activators {
  /** The open connection to an autoscaler, if there is one. */
  link: Send | undefined;
  /** While set, reports are lost although the connection stays open. */
  silent = false;
  /** How late reports arrive. Their order is kept. */
  lagMs = 0;
  /** Oldest first. */
  running: readonly Activator[] = [];
  readonly #clock: Clock;
  readonly #flows = new Map<Destination, Load>();
  #started = 0;
  #roundRobin = 0;
  #lastArrival = 0;

  constructor(clock: Clock, count: number) {
    this.#clock = clock;
    for (let i = 0; i < count; i++) this.add();
  }

  /** Starts another process, which takes its share of the clients at once. */
  add(phaseMs = phaseOf(this.#started)): Activator {
    const name = `activator-${this.#started++}`;
    const activator = new Activator(name, this.#clock, phaseMs, (batch) => this.#send(batch));
    this.#rebalance([...this.running, activator]);
    return activator;
  }

  /** Kills a process, by default the newest. Its clients move to the others. */
  crash(activator = this.running.at(-1)): void {
    const others = this.running.filter((other) => other !== activator);
    if (others.length === 0) throw new Error('the last activator cannot crash: add another first');
    activator?.crash();
    this.#rebalance(others);
  }

  setFlow(revision: Destination, flow: Load): void {
    if (flow.concurrency > 0) this.#flows.set(revision, flow);
    else this.#flows.delete(revision);
    const share = scaled(flow, 1 / this.running.length);
    for (const activator of this.running) activator.setFlow(revision, share);
  }

  /** A single request arrives at the next process in turn. Returns the function that ends it. */
  begin(revision: Destination): (() => void) | undefined {
    return this.running[this.#roundRobin++ % this.running.length]?.begin(revision);
  }

  #rebalance(running: readonly Activator[]): void {
    this.running = running;
    for (const [revision, flow] of this.#flows) this.setFlow(revision, flow);
  }

  #send(messages: readonly StatMessage[]): void {
    if (this.silent) return;
    const now = this.#clock.now();
    if (this.lagMs === 0 && this.#lastArrival < now) return this.link?.(messages);
    this.#lastArrival = Math.max(this.#lastArrival, now + this.lagMs);
    this.#clock.after(this.#lastArrival - now, () => this.link?.(messages));
  }
}
