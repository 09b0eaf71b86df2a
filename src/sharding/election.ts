import { once, setMaxListeners } from 'node:events';
import type { KubeApi } from '../kube/api.ts';
import { Informer } from '../kube/informer.ts';
import type { Timer } from '../runtime/clock.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { fairShare, Generosity } from './balance.ts';
import { Elector, type LeaseEvent } from './elector.ts';
import { LeaseClient } from './lease-client.ts';
import { LEASES, type LeaseView, type Timing } from './lease.ts';
import { Presence, presenceName } from './presence.ts';

export interface ElectionOptions {
  readonly api: KubeApi;
  readonly namespace: string;
  readonly holder: string;
  readonly buckets: readonly string[];
  readonly timing: Timing;
  onEvent(elector: Elector, event: LeaseEvent): void;
  /** A holder may have changed. */
  onNews(): void;
}

// How long a free bucket is left for a replica that has less than its share.
const LEFTOVER_MS = 1500;
// All of shutdown has 5 s. A Lease that cannot be released in this time is left to expire.
const RELEASE_MS = 1800;
// How long an expired presence Lease stays, in case its replica is only cut off.
const ABANDONED_MS = 60_000;

/** Runs the elections for all buckets on one timer, and keeps our share of them fair. */
export class Election {
  /** One for each bucket, in order. */
  readonly electors: readonly Elector[];
  readonly #runtime: Runtime;
  readonly #options: ElectionOptions;
  readonly #client: LeaseClient;
  readonly #presence: Presence;
  /** Our own presence Lease. With one bucket there is nothing to share, and none is kept. */
  readonly #beacon: Elector | undefined;
  readonly #informer: Informer<LeaseView>;
  readonly #generosity = new Generosity();
  /** Ends renewals, reads and the watch. */
  readonly #campaign = new AbortController();
  /** Ends releases, a little later. */
  readonly #farewell = new AbortController();
  #alarm: { readonly at: number; readonly timer: Timer } | undefined;
  #passQueued = false;

  constructor(runtime: Runtime, options: ElectionOptions) {
    const { api, namespace, holder, buckets, timing } = options;
    this.#runtime = runtime;
    this.#options = options;
    this.#client = new LeaseClient(api, runtime.log, namespace, timing);
    this.#presence = new Presence(runtime.clock, holder, buckets.length);
    const shared = { client: this.#client, holder, timing, onNews: () => this.#queuePass() };
    this.electors = buckets.map((name) => {
      const onEvent = (event: LeaseEvent): void => options.onEvent(elector, event);
      const elector = new Elector(runtime, { ...shared, name, onEvent });
      return elector;
    });
    const several = buckets.length > 1;
    const name = presenceName(holder, buckets.length);
    this.#beacon = several ? new Elector(runtime, { ...shared, name, onEvent() {} }) : undefined;
    this.#informer = new Informer(runtime, api, {
      resource: LEASES,
      namespace,
      fieldSelector: several ? undefined : `metadata.name=${buckets[0]}`,
      onChange: (next, previous) => this.#observe(next, previous),
    });
    setMaxListeners(0, this.#campaign.signal, this.#farewell.signal);
  }

  async run(signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    const watching = this.#informer.run(this.#campaign.signal);
    this.#queuePass();
    await once(signal, 'abort');
    this.#alarm?.timer.cancel();
    const farewell = this.#farewell;
    const deadline = this.#runtime.clock.after(RELEASE_MS, () => farewell.abort());
    this.#campaign.abort();
    const releases = this.electors.map((elector) => elector.release(farewell.signal));
    await Promise.all([watching, this.#beacon?.remove(farewell.signal), ...releases]);
    deadline.cancel();
  }

  #observe(next: LeaseView | undefined, previous: LeaseView | undefined): void {
    const name = (next ?? previous)?.name ?? '';
    if (this.#presence.observe(name, next)) this.#queuePass();
    else this.electors.find((elector) => elector.name === name)?.observe(next, previous);
  }

  #queuePass(): void {
    if (this.#passQueued) return;
    this.#passQueued = true;
    queueMicrotask(() => {
      this.#passQueued = false;
      if (!this.#campaign.signal.aborted) this.#pass();
    });
  }

  #pass(): void {
    const now = this.#runtime.clock.now();
    const { signal } = this.#campaign;
    const self = this.#options.holder;
    const holders = this.electors.map((each) => (each.claimed ? self : each.rival));
    const share = fairShare(self, this.#presence.peers(), holders);
    let claimed = this.electors.filter((elector) => elector.claimed).length;
    this.#giveAway(holders.includes(undefined) ? 0 : claimed - share, now);

    let next = this.#beacon?.tend(this.#beacon.freeAt, signal) ?? Infinity;
    for (const elector of this.electors) {
      const entitled = claimed < share || elector.namesUs;
      const wasClaimed = elector.claimed;
      next = Math.min(next, elector.tend(elector.freeAt + (entitled ? 0 : LEFTOVER_MS), signal));
      if (wasClaimed || !elector.claimed) continue;
      claimed++;
      if (!entitled) this.#generosity.tookLeftover(now);
    }
    this.#wakeAt(next);
    // Our view of the others means nothing while the watch is down.
    const abandoned = this.#informer.live ? this.#presence.takeExpired(now - ABANDONED_MS) : [];
    for (const name of abandoned) void this.#client.delete(name, signal);
    this.#options.onNews();
  }

  #giveAway(surplus: number, now: number): void {
    const valid = this.electors.filter((elector) => elector.permit);
    if (!this.#generosity.shouldGive(surplus > 0 && valid.length >= surplus, now)) return;
    // Shutdown waits for these too: it releases every elector, each after its current job.
    for (const elector of valid.slice(-surplus)) void elector.release(this.#farewell.signal);
  }

  /** An alarm that turns out early is harmless, so it is only ever moved to an earlier time. */
  #wakeAt(at: number): void {
    if (at >= (this.#alarm?.at ?? Infinity)) return;
    const { clock } = this.#runtime;
    this.#alarm?.timer.cancel();
    const timer = clock.after(at - clock.now(), () => {
      this.#alarm = undefined;
      this.#queuePass();
    });
    this.#alarm = { at, timer };
  }
}
