import type { StatMessage } from '../protocol/stat.ts';
import { Buckets } from './buckets.ts';
import type { Forwarder } from './forwarder.ts';

/** Forwards Stats by the buckets of another count, while replicas with that count are the writers. */
export class OtherCountRoute {
  readonly buckets: Buckets;
  readonly #forwarders: ReadonlyMap<string, Forwarder>;

  constructor(count: number, forwarderTo: (bucket: string) => Forwarder) {
    this.buckets = new Buckets(count);
    this.#forwarders = new Map(this.buckets.names.map((name) => [name, forwarderTo(name)]));
  }

  get waiting(): number {
    return [...this.#forwarders.values()].reduce((sum, { waiting }) => sum + waiting, 0);
  }

  setHolder(holderOf: (bucket: string) => string | undefined): void {
    for (const [name, forwarder] of this.#forwarders) forwarder.setHolder(holderOf(name));
  }

  forward(messages: StatMessage[]): void {
    const groups = this.buckets.split(messages);
    for (const [index, forwarder] of [...this.#forwarders.values()].entries()) {
      forwarder.forward(groups[index] ?? []);
    }
  }

  /** Stops, and hands over what was still waiting. */
  drain(): StatMessage[] {
    return [...this.#forwarders.values()].flatMap((forwarder) => forwarder.drain());
  }
}
