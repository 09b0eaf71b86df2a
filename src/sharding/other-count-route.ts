import type { StatMessage } from '../protocol/stat.ts';
import { Buckets } from './buckets.ts';
import type { Forwarder } from './forwarder.ts';

/** Forwards Stats by the buckets of another count, while replicas with that count are the writers. */
export class OtherCountRoute {
  readonly buckets: Buckets;
  readonly forwarders: readonly Forwarder[];

  constructor(count: number, forwarderTo: (bucket: string) => Forwarder) {
    this.buckets = new Buckets(count);
    this.forwarders = this.buckets.names.map(forwarderTo);
  }

  setHolder(holderOf: (bucket: string) => string | undefined): void {
    this.buckets.names.forEach((name, index) => this.forwarders[index]?.setHolder(holderOf(name)));
  }

  forward(messages: StatMessage[]): void {
    this.buckets.split(messages).forEach((group, index) => this.forwarders[index]?.forward(group));
  }
}
