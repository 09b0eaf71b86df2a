import { createHash } from 'node:crypto';
import type { Clock } from '../runtime/clock.ts';
import type { LeaseView } from './lease.ts';

const PREFIX = 'tidegate-replica-';

/** A hash, since a holder identity is not a valid object name. */
export const presenceName = (holder: string, buckets: number): string =>
  `${PREFIX}${createHash('sha256').update(holder).digest('hex').slice(0, 16)}-of-${buckets}`;

interface ObservedLease {
  readonly holder: string;
  readonly expiresAt: number;
  /** A Lease seen only once may have been left by a replica that is long gone. */
  readonly renewed: boolean;
}

/** Tracks the other tidegate replicas by their presence Leases, since a replica may hold no bucket. */
export class Presence {
  readonly #clock: Clock;
  readonly #ownName: string;
  readonly #buckets: number;
  /** No more entries than there are such Leases, and expired ones are swept. */
  readonly #observed = new Map<string, ObservedLease>();

  constructor(clock: Clock, holder: string, buckets: number) {
    this.#clock = clock;
    this.#ownName = presenceName(holder, buckets);
    this.#buckets = buckets;
  }

  /** False if the Lease is not another replica's presence. */
  observe(name: string, lease: LeaseView | undefined): boolean {
    if (!name.startsWith(PREFIX) || name === this.#ownName) return false;
    const renewed = this.#observed.delete(name);
    if (lease) {
      const expiresAt = this.#clock.now() + lease.spec.leaseDurationSeconds * 1000;
      this.#observed.set(name, { holder: lease.spec.holderIdentity, expiresAt, renewed });
    }
    return true;
  }

  peers(): string[] {
    const now = this.#clock.now();
    const live = [...this.#observed].filter(
      ([name, { expiresAt, renewed }]) =>
        renewed && now < expiresAt && name.endsWith(`-of-${this.#buckets}`),
    );
    return live.map(([, { holder }]) => holder);
  }

  /** Forgets and returns the Leases that expired before that time. */
  takeExpired(before: number): string[] {
    const expired = [...this.#observed].filter(([, { expiresAt }]) => expiresAt < before);
    for (const [name] of expired) this.#observed.delete(name);
    return expired.map(([name]) => name);
  }
}
