import { isDeepStrictEqual } from 'node:util';
import { isNewerVersion } from '../kube/cache.ts';
import { sleep } from '../runtime/clock.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { LeaseClient, LeaseWriteOptions, LeaseWrite } from './lease-client.ts';
import type { LeaseExtension } from './lease-extension.ts';
import { microTime, type LeaseSpec, type LeaseView, type Timing } from './lease.ts';
import { LeaseGrant } from './lease-grant.ts';

export const LEASE_EVENTS = ['acquired', 'lapsed', 'resumed', 'lost', 'released'] as const;
export type LeaseEvent = (typeof LEASE_EVENTS)[number];

export interface ElectorOptions {
  readonly client: LeaseClient;
  readonly name: string;
  readonly holder: string;
  readonly timing: Timing;
  readonly extension: LeaseExtension;
  /** Asked when a write has succeeded. False: it starts no term. */
  mayHold(): boolean;
  /** `held` or `permit` changed. */
  onEvent(event: LeaseEvent): void;
  /** Something was learnt or finished, so `renewOrAcquire` should be called. */
  onUpdate(): void;
}

// Aborted writes may already be inside the API server. They land before the next holder starts.
const DRAIN_MS = 400;
// A release can collide with our own aborted renewal.
const RELEASE_TRIES = 3;
// A watch that reports no renewal for this many periods is checked by reading.
const POLL_AFTER_PERIODS = 1.5;

/** Our part in the election for one Lease, compatible with client-go's. It has no loop. */
export class Elector {
  readonly name: string;
  readonly #runtime: Runtime;
  readonly #options: ElectorOptions;
  readonly #grant: LeaseGrant;
  #record: LeaseView | undefined;
  #lastSeenAt = -Infinity;
  #freeAt = Infinity;
  /** The acquireTime of the term that we hold. */
  #term: string | undefined;
  /** The term of another process that runs under our identity. */
  #duplicateTerm: string | undefined;
  /** The holder has had its extra time after an outage, and has not renewed since. */
  #graceGiven = false;
  #notBefore = 0;
  #job: { readonly kind: 'read' | 'write' | 'release'; readonly done: Promise<void> } | undefined;

  constructor(runtime: Runtime, options: ElectorOptions) {
    this.name = options.name;
    this.#runtime = runtime;
    this.#options = options;
    this.#grant = new LeaseGrant(runtime.clock, () => options.onEvent('lapsed'));
  }

  /** Stays true when the permit lapses, until the Lease is seen to be someone else's. */
  get held(): boolean {
    return this.#term !== undefined;
  }

  get writeSignal(): AbortSignal | undefined {
    return this.#grant.signal;
  }

  /** We hold it or are taking it. */
  get claimed(): boolean {
    return this.held || this.#job?.kind === 'write';
  }

  /** The record names us, perhaps from before a restart. */
  get recordedAsHolder(): boolean {
    const spec = this.#record?.spec;
    if (spec?.holderIdentity !== this.#options.holder) return false;
    return this.#duplicateTerm === undefined || spec.acquireTime !== this.#duplicateTerm;
  }

  /** When it may be taken, on our own clock. Infinity until it has been read. */
  get freeAt(): number {
    return this.#freeAt;
  }

  /** The other replica that the record names. If it looks expired, we may be the one cut off. */
  get lastOtherHolder(): string | undefined {
    return (!this.recordedAsHolder && this.#record?.spec.holderIdentity) || undefined;
  }

  /** The same, but only until its Lease expires. */
  get otherHolder(): string | undefined {
    return this.#runtime.clock.now() < this.#freeAt ? this.lastOtherHolder : undefined;
  }

  /** From the watch, which may be behind the answers to our own requests. */
  observe(next: LeaseView | undefined, previous: LeaseView | undefined): void {
    if (next ? this.#isNewer(next) : previous?.uid === this.#record?.uid) this.#setRecord(next);
  }

  /** Renews, takes or reads the Lease if that is due. Returns when to call again. */
  renewOrAcquire(takeAt: number, signal: AbortSignal): number {
    if (this.#job) return Infinity;
    const now = this.#runtime.clock.now();
    const { periodMs } = this.#options.timing;
    const writeAt = this.held ? now : this.#isRecordStale(now) ? Infinity : takeAt;
    const readAt = this.#lastSeenAt + POLL_AFTER_PERIODS * periodMs;
    const dueAt = Math.max(this.#notBefore, Math.min(writeAt, readAt));
    if (dueAt > now) return dueAt;
    // All Leases keep one beat, so that one timer serves them.
    this.#notBefore = (Math.floor(now / periodMs) + 1) * periodMs;
    if (writeAt <= now) void this.#begin('write', () => this.#write(signal));
    else void this.#begin('read', () => this.#poll(signal));
    return Infinity;
  }

  /** Stops writing and renewing, and leaves the record as it is. */
  stepDown(): void {
    this.#endTerm('released');
  }

  /** Stops writing at once, and empties the holder a moment later. */
  async release(signal: AbortSignal): Promise<void> {
    // An acquisition that was cut short may have been applied.
    const claimed = this.claimed;
    while (this.#job) await this.#job.done;
    if (!claimed && !this.held && !this.recordedAsHolder) return;
    await this.#begin('release', async () => {
      if (this.#endTerm('released')) await sleep(this.#runtime.clock, DRAIN_MS, signal);
      if (!this.recordedAsHolder) await this.#read(signal);
      for (let tries = 0; tries < RELEASE_TRIES && this.recordedAsHolder; tries++) {
        const now = microTime(this.#runtime.clock.now());
        const leaseTransitions = this.#record?.spec.leaseTransitions ?? 0;
        const vacant = { holderIdentity: '', leaseDurationSeconds: 1, leaseTransitions };
        await this.#put({ ...vacant, acquireTime: now, renewTime: now }, { signal });
      }
    });
  }

  /** For a Lease that nobody else wants. */
  async remove(signal: AbortSignal): Promise<void> {
    await this.#job?.done;
    this.#endTerm('released');
    await this.#options.client.delete(this.name, signal);
  }

  #begin(kind: 'read' | 'write' | 'release', work: () => Promise<void>): Promise<void> {
    const done = work().finally(() => {
      this.#job = undefined;
      this.#options.onUpdate();
    });
    this.#job = { kind, done };
    return done;
  }

  async #write(signal: AbortSignal): Promise<void> {
    const { clock } = this.#runtime;
    const { holder, extension } = this.#options;
    const startedAt = clock.now();
    const timing = extension.timing(startedAt);
    // If this write shortens the Lease, it may be applied without our hearing of it.
    this.#grant.shorten(startedAt + timing.validMs);
    const last = this.#record?.spec;
    const spec = {
      holderIdentity: holder,
      leaseDurationSeconds: timing.durationSeconds,
      acquireTime: this.#term ?? microTime(startedAt),
      renewTime: microTime(startedAt),
      leaseTransitions: last ? last.leaseTransitions + Number(last.holderIdentity !== holder) : 0,
    };
    const written = await this.#put(spec, { signal, deadlineMs: timing.deadlineMs });
    // Others count from when they see the write, which cannot be before this moment.
    const sentAt = written?.resentAt ?? startedAt;
    extension.record(startedAt, sentAt, clock.now());
    // A longer renewal has no time to wait for the next period.
    if (extension.timing(clock.now()).validMs > timing.validMs) this.#notBefore = 0;
    if (!written || signal.aborted || !this.#options.mayHold()) return;
    if (!isDeepStrictEqual(written.lease.spec, this.#record?.spec)) return;
    const acquired = !this.held;
    this.#term = written.lease.spec.acquireTime;
    const resumed = this.#grant.extend(sentAt + timing.validMs);
    if (acquired || resumed) this.#options.onEvent(acquired ? 'acquired' : 'resumed');
  }

  async #put(spec: LeaseSpec, options: LeaseWriteOptions): Promise<LeaseWrite | undefined> {
    const base = this.#record;
    const answer = await this.#options.client.write(this.name, base, spec, options);
    if (typeof answer === 'object') {
      this.#applyResponse(answer.lease, base);
      return answer;
    }
    if (answer === 'outdated') {
      if (this.#record === base) await this.#read(options.signal);
      // With a newer record, the next try need not wait for the beat.
      if (this.#record?.resourceVersion !== base?.resourceVersion) this.#notBefore = 0;
    }
    return undefined;
  }

  async #poll(signal: AbortSignal): Promise<void> {
    if (await this.#read(signal)) this.#notBefore = 0;
  }

  async #read(signal: AbortSignal): Promise<boolean> {
    const base = this.#record;
    const answer = await this.#options.client.read(this.name, signal);
    if (answer === 'failed') return false;
    this.#applyResponse(answer === 'absent' ? undefined : answer, base);
    return true;
  }

  /** We have not reached the API server for long. The holder probably has not either. */
  #isRecordStale(now: number): boolean {
    return (
      this.lastOtherHolder !== undefined && now - this.#lastSeenAt > this.#options.timing.validMs
    );
  }

  /** An answer is the truth, unless the watch brought something newer while we waited. */
  #applyResponse(view: LeaseView | undefined, base: LeaseView | undefined): void {
    if (this.#record === base || (view && this.#isNewer(view))) this.#setRecord(view);
  }

  #isNewer(view: LeaseView): boolean {
    return isNewerVersion(view.resourceVersion, this.#record?.resourceVersion ?? '');
  }

  #setRecord(view: LeaseView | undefined): void {
    const now = this.#runtime.clock.now();
    const last = this.#record;
    // After an outage the holder gets time to renew: it has the history, and we have none.
    // It gets that time once, or reads that are always slow would keep a dead holder for ever.
    if (this.#isRecordStale(now) && !this.#graceGiven) {
      this.#graceGiven = true;
      this.#freeAt = Math.max(this.#freeAt, now + this.#options.timing.validMs);
    }
    this.#record = view;
    this.#lastSeenAt = now;
    if (!view) {
      // A holder may not know yet that its Lease was deleted, so its time still runs.
      if (this.#freeAt === Infinity) this.#freeAt = now;
      if (last && this.#endTerm('lost')) this.#notBefore = 0;
    } else if (!isDeepStrictEqual(view.spec, last?.spec)) {
      const { holderIdentity, acquireTime, leaseDurationSeconds } = view.spec;
      if (this.held && this.recordedAsHolder && acquireTime !== this.#term)
        this.#duplicateTerm = acquireTime;
      this.#graceGiven = false;
      const free = holderIdentity === '' || this.recordedAsHolder;
      this.#freeAt = free ? now : now + leaseDurationSeconds * 1000;
      if (!this.recordedAsHolder) {
        this.#notBefore = 0;
        this.#endTerm('lost');
      }
    }
    this.#options.onUpdate();
  }

  #endTerm(event: 'lost' | 'released'): boolean {
    if (!this.held) return false;
    this.#term = undefined;
    this.#grant.revoke();
    this.#options.onEvent(event);
    return true;
  }
}
