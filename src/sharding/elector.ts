import { isDeepStrictEqual } from 'node:util';
import { newer } from '../kube/cache.ts';
import { sleep } from '../runtime/clock.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { LeaseClient, WriteOptions, Written } from './lease-client.ts';
import type { LeaseExtension } from './lease-extension.ts';
import { microTime, type LeaseSpec, type LeaseView, type Timing } from './lease.ts';
import { Permit } from './permit.ts';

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
  /** Something was learnt or finished, so `tend` should be called. */
  onNews(): void;
}

// Aborted writes may already be inside the API server. They land before the next holder starts.
const DRAIN_MS = 400;
// A release can collide with our own aborted renewal.
const RELEASE_TRIES = 3;
// A watch that reports no renewal for this many periods is checked by reading.
const PERIODS_UNHEARD = 1.5;

/** Our part in the election for one Lease, compatible with client-go's. It has no loop. */
export class Elector {
  readonly name: string;
  readonly #runtime: Runtime;
  readonly #options: ElectorOptions;
  readonly #permit: Permit;
  #record: LeaseView | undefined;
  #heardAt = -Infinity;
  #freeAt = Infinity;
  /** The acquireTime of the term that we hold. */
  #term: string | undefined;
  /** The term of another process that runs under our identity. */
  #twinTerm: string | undefined;
  /** The holder has had its extra time after an outage, and has not renewed since. */
  #graceGiven = false;
  #notBefore = 0;
  #job: { readonly kind: 'read' | 'write' | 'release'; readonly done: Promise<void> } | undefined;

  constructor(runtime: Runtime, options: ElectorOptions) {
    this.name = options.name;
    this.#runtime = runtime;
    this.#options = options;
    this.#permit = new Permit(runtime.clock, () => options.onEvent('lapsed'));
  }

  /** Stays true when the permit lapses, until the Lease is seen to be someone else's. */
  get held(): boolean {
    return this.#term !== undefined;
  }

  get permit(): AbortSignal | undefined {
    return this.#permit.signal;
  }

  /** We hold it or are taking it. */
  get claimed(): boolean {
    return this.held || this.#job?.kind === 'write';
  }

  /** The record names us, perhaps from before a restart. */
  get namesUs(): boolean {
    const spec = this.#record?.spec;
    if (spec?.holderIdentity !== this.#options.holder) return false;
    return this.#twinTerm === undefined || spec.acquireTime !== this.#twinTerm;
  }

  /** When it may be taken, on our own clock. Infinity until it has been read. */
  get freeAt(): number {
    return this.#freeAt;
  }

  /** The other replica that the record names. If it looks expired, we may be the one cut off. */
  get lastRival(): string | undefined {
    return (!this.namesUs && this.#record?.spec.holderIdentity) || undefined;
  }

  /** The same, but only until its Lease expires. */
  get rival(): string | undefined {
    return this.#runtime.clock.now() < this.#freeAt ? this.lastRival : undefined;
  }

  /** From the watch, which may be behind the answers to our own requests. */
  observe(next: LeaseView | undefined, previous: LeaseView | undefined): void {
    if (next ? this.#isNews(next) : previous?.uid === this.#record?.uid) this.#learn(next);
  }

  /** Renews, takes or reads the Lease if that is due. Returns when to call again. */
  tend(takeAt: number, signal: AbortSignal): number {
    if (this.#job) return Infinity;
    const now = this.#runtime.clock.now();
    const { periodMs } = this.#options.timing;
    const writeAt = this.held ? now : this.#isOutOfTouch(now) ? Infinity : takeAt;
    const readAt = this.#heardAt + PERIODS_UNHEARD * periodMs;
    const dueAt = Math.max(this.#notBefore, Math.min(writeAt, readAt));
    if (dueAt > now) return dueAt;
    // All Leases keep one beat, so that one timer serves them.
    this.#notBefore = (Math.floor(now / periodMs) + 1) * periodMs;
    if (writeAt <= now) void this.#begin('write', () => this.#write(signal));
    else void this.#begin('read', () => this.#poll(signal));
    return Infinity;
  }

  /** Stops writing and renewing, and leaves the record as it is. */
  standDown(): void {
    this.#endTerm('released');
  }

  /** Stops writing at once, and empties the holder a moment later. */
  async release(signal: AbortSignal): Promise<void> {
    // An acquisition that was cut short may have been applied.
    const claimed = this.claimed;
    while (this.#job) await this.#job.done;
    if (!claimed && !this.held && !this.namesUs) return;
    await this.#begin('release', async () => {
      if (this.#endTerm('released')) await sleep(this.#runtime.clock, DRAIN_MS, signal);
      if (!this.namesUs) await this.#read(signal);
      for (let tries = 0; tries < RELEASE_TRIES && this.namesUs; tries++) {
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
      this.#options.onNews();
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
    this.#permit.shorten(startedAt + timing.validMs);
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
    const resumed = this.#permit.extend(sentAt + timing.validMs);
    if (acquired || resumed) this.#options.onEvent(acquired ? 'acquired' : 'resumed');
  }

  async #put(spec: LeaseSpec, options: WriteOptions): Promise<Written | undefined> {
    const base = this.#record;
    const answer = await this.#options.client.write(this.name, base, spec, options);
    if (typeof answer === 'object') {
      this.#answered(answer.lease, base);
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
    this.#answered(answer === 'absent' ? undefined : answer, base);
    return true;
  }

  /** We have not reached the API server for long. The holder probably has not either. */
  #isOutOfTouch(now: number): boolean {
    return this.lastRival !== undefined && now - this.#heardAt > this.#options.timing.validMs;
  }

  /** An answer is the truth, unless the watch brought something newer while we waited. */
  #answered(view: LeaseView | undefined, base: LeaseView | undefined): void {
    if (this.#record === base || (view && this.#isNews(view))) this.#learn(view);
  }

  #isNews(view: LeaseView): boolean {
    return newer(view.resourceVersion, this.#record?.resourceVersion ?? '');
  }

  #learn(view: LeaseView | undefined): void {
    const now = this.#runtime.clock.now();
    const last = this.#record;
    // After an outage the holder gets time to renew: it has the history, and we have none.
    // It gets that time once, or reads that are always slow would keep a dead holder for ever.
    if (this.#isOutOfTouch(now) && !this.#graceGiven) {
      this.#graceGiven = true;
      this.#freeAt = Math.max(this.#freeAt, now + this.#options.timing.validMs);
    }
    this.#record = view;
    this.#heardAt = now;
    if (!view) {
      // A holder may not know yet that its Lease was deleted, so its time still runs.
      if (this.#freeAt === Infinity) this.#freeAt = now;
      if (last && this.#endTerm('lost')) this.#notBefore = 0;
    } else if (!isDeepStrictEqual(view.spec, last?.spec)) {
      const { holderIdentity, acquireTime, leaseDurationSeconds } = view.spec;
      if (this.held && this.namesUs && acquireTime !== this.#term) this.#twinTerm = acquireTime;
      this.#graceGiven = false;
      const free = holderIdentity === '' || this.namesUs;
      this.#freeAt = free ? now : now + leaseDurationSeconds * 1000;
      if (!this.namesUs) {
        this.#notBefore = 0;
        this.#endTerm('lost');
      }
    }
    this.#options.onNews();
  }

  #endTerm(event: 'lost' | 'released'): boolean {
    if (!this.held) return false;
    this.#term = undefined;
    this.#permit.revoke();
    this.#options.onEvent(event);
    return true;
  }
}
