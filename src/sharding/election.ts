import { once, setMaxListeners } from 'node:events';
import type { KubeApi } from '../kube/api.ts';
import { Informer } from '../kube/informer.ts';
import { Alarm } from '../runtime/alarm.ts';
import { coalesce } from '../runtime/coalesce.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { fairShare, RebalanceTimer } from './balance.ts';
import { Elector, type LeaseEvent } from './elector.ts';
import { LeaseClient } from './lease-client.ts';
import { LeaseExtension } from './lease-extension.ts';
import { LEASES, type LeaseView, type Timing } from './lease.ts';
import { OtherBucketCounts } from './other-bucket-counts.ts';
import { Presence, presenceName } from './presence.ts';

export interface ElectionOptions {
  readonly api: KubeApi;
  readonly namespace: string;
  readonly holder: string;
  readonly buckets: readonly string[];
  readonly timing: Timing;
  onEvent(elector: Elector, event: LeaseEvent): void;
  /** A holder may have changed. */
  onUpdate(): void;
}

// A replica that has its share waits this long before taking a free bucket, so others go first.
const ABOVE_SHARE_DELAY_MS = 1500; // Test: balance.test.ts "newcomers get their share"
// All of shutdown has 5 s. A Lease that cannot be released in this time is left to expire.
const RELEASE_TIMEOUT_MS = 1800; // Test: election.test.ts "stopping leaves no timer"
// An expired presence Lease is deleted only after this time, as its replica may be partitioned.
const DELETE_PRESENCE_AFTER_MS = 60_000; // Test: balance.test.ts "its presence is swept"
// We take no bucket until the first list has shown the Leases of other bucket counts, or this long.
const FIRST_LIST_TIMEOUT_MS = 30_000; // Test: bucket-count.test.ts "cannot be listed"
const LIST_POLL_MS = 10; // Test: election.test.ts "takes the Lease at once"

/** Runs the elections for all buckets on one timer, and keeps our share of them fair. */
export class Election {
  /** One for each bucket, in order. */
  readonly electors: readonly Elector[];
  readonly otherCounts: OtherBucketCounts;
  readonly #runtime: Runtime;
  readonly #options: ElectionOptions;
  readonly #client: LeaseClient;
  readonly #presence: Presence;
  /** Our own presence Lease. With one bucket there is nothing to share, and none is kept. */
  readonly #presenceLease: Elector | undefined;
  readonly #informer: Informer<LeaseView>;
  readonly #rebalanceTimer = new RebalanceTimer();
  /** Aborts renewals, reads and the watch when shutdown begins. */
  readonly #electionAbort = new AbortController();
  /** Aborts releases, RELEASE_TIMEOUT_MS after shutdown begins. */
  readonly #releaseAbort = new AbortController();
  /** The Leases that we have tried to release to replicas with a higher bucket count. */
  readonly #yielded = new Set<Elector>();
  #listDeadline = Infinity;
  readonly #alarm: Alarm;
  readonly #queueReconcile = coalesce(() => this.#reconcile());

  constructor(runtime: Runtime, options: ElectionOptions) {
    const { api, namespace, holder, buckets, timing } = options;
    this.#runtime = runtime;
    this.#options = options;
    this.#alarm = new Alarm(runtime.clock, () => this.#queueReconcile());
    this.#client = new LeaseClient(api, runtime.log, namespace);
    this.#presence = new Presence(runtime.clock, holder, buckets.length);
    const common = { client: this.#client, holder, onUpdate: () => this.#queueReconcile() };
    this.otherCounts = new OtherBucketCounts(runtime.clock, {
      ...common,
      buckets: buckets.length,
      periodMs: timing.periodMs,
    });
    const shared = { ...common, timing, extension: new LeaseExtension(timing) };
    const mayHold = (): boolean => this.otherCounts.active === undefined;
    this.electors = buckets.map((name) => {
      const onEvent = (event: LeaseEvent): void => options.onEvent(elector, event);
      const elector = new Elector(runtime, { ...shared, name, mayHold, onEvent });
      return elector;
    });
    const several = buckets.length > 1;
    const name = presenceName(holder, buckets.length);
    const presence = { ...shared, name, mayHold: () => true, onEvent() {} };
    this.#presenceLease = several ? new Elector(runtime, presence) : undefined;
    this.#informer = new Informer(runtime, api, {
      resource: LEASES,
      namespace,
      onChange: (next, previous) => this.#observe(next, previous),
    });
    setMaxListeners(0, this.#electionAbort.signal, this.#releaseAbort.signal);
  }

  async run(signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    this.#listDeadline = this.#runtime.clock.now() + FIRST_LIST_TIMEOUT_MS;
    const watching = this.#informer.run(this.#electionAbort.signal);
    this.#queueReconcile();
    await once(signal, 'abort');
    this.#alarm.cancel();
    const releaseAbort = this.#releaseAbort;
    const deadline = this.#runtime.clock.after(RELEASE_TIMEOUT_MS, () => releaseAbort.abort());
    this.#electionAbort.abort();
    const releases = this.electors.map((elector) => elector.release(releaseAbort.signal));
    await Promise.all([watching, this.#presenceLease?.remove(releaseAbort.signal), ...releases]);
    deadline.cancel();
  }

  #observe(next: LeaseView | undefined, previous: LeaseView | undefined): void {
    const name = (next ?? previous)?.name ?? '';
    if (next) this.otherCounts.observe(next, { initialList: !this.#informer.synced });
    if (this.#presence.observe(name, next)) this.#queueReconcile();
    else this.electors.find((elector) => elector.name === name)?.observe(next, previous);
  }

  #reconcile(): void {
    const now = this.#runtime.clock.now();
    const { signal } = this.#electionAbort;
    if (signal.aborted) return;
    const self = this.#options.holder;
    this.#yieldToOtherCount();
    const holders = this.electors.map((each) => (each.claimed ? self : each.otherHolder));
    const share = fairShare(self, this.#presence.peers(), holders);
    let claimed = this.electors.filter((elector) => elector.claimed).length;
    this.#releaseSurplus(holders.includes(undefined) ? 0 : claimed - share, now);

    let next = this.#presenceLease?.renewOrAcquire(this.#presenceLease.freeAt, signal) ?? Infinity;
    next = Math.min(next, this.otherCounts.confirmExpiries(signal));
    const listing = !this.#informer.synced && now < this.#listDeadline;
    // Poll, because an informer has no callback for the end of its list.
    if (listing) next = Math.min(next, now + LIST_POLL_MS);
    const countFreeAt = listing ? Infinity : this.otherCounts.freeAt;
    for (const elector of this.electors) {
      const entitled = claimed < share || elector.recordedAsHolder;
      const wasClaimed = elector.claimed;
      const freeAt = Math.max(elector.freeAt, countFreeAt);
      next = Math.min(
        next,
        elector.renewOrAcquire(freeAt + (entitled ? 0 : ABOVE_SHARE_DELAY_MS), signal),
      );
      if (wasClaimed || !elector.claimed) continue;
      claimed++;
      if (!entitled) this.#rebalanceTimer.onAcquiredAboveShare(now);
    }
    this.#alarm.fireBy(next);
    // While the watch is down we miss renewals, so a live replica's Lease may look expired.
    const abandoned = this.#informer.live
      ? this.#presence.takeExpired(now - DELETE_PRESENCE_AFTER_MS)
      : [];
    for (const name of abandoned) void this.#client.delete(name, signal);
    this.#options.onUpdate();
  }

  /**
   * Stops writing while replicas with another bucket count hold Leases, since Knative's autoscaler
   * and older tidegates ignore ours. If both sides stop, the higher count keeps its Leases and
   * wins.
   */
  #yieldToOtherCount(): void {
    const { active } = this.otherCounts;
    if (active === undefined) return this.#yielded.clear();
    for (const elector of this.electors) {
      elector.stepDown();
      if (active < this.electors.length || !elector.recordedAsHolder || this.#yielded.has(elector))
        continue;
      this.#yielded.add(elector);
      void elector.release(this.#releaseAbort.signal);
    }
  }

  #releaseSurplus(surplus: number, now: number): void {
    const valid = this.electors.filter((elector) => elector.writeSignal);
    if (!this.#rebalanceTimer.shouldRelease(surplus > 0 && valid.length >= surplus, now)) return;
    // Shutdown waits for these too: it releases every elector, each after its current job.
    for (const elector of valid.slice(-surplus)) void elector.release(this.#releaseAbort.signal);
  }
}
