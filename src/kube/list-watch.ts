// What lists and watches answer, and what their failures mean.
import { keyOf } from '../protocol/stat.ts';
import { backoffMs } from '../runtime/backoff.ts';
import type { Random } from '../runtime/clock.ts';
import type { ApiFailure } from './api.ts';
import { LANE_LIMITS, TOO_LARGE } from './lanes.ts';

const BACKOFF = { firstMs: 250, maxMs: 10_000 };

export interface Metadata {
  readonly namespace?: string;
  readonly name?: unknown;
  readonly resourceVersion?: string;
  readonly continue?: string;
}

export interface WatchEvent {
  readonly type?: string;
  readonly object?: { readonly metadata?: Metadata; code?: number; message?: string } | null;
}

/** `expired`: only a new list will do. `broken`: try again. `silent`: a watch overstayed. */
export interface SyncFailure {
  readonly kind: 'expired' | 'broken' | 'silent';
  readonly failure: ApiFailure;
}

export const broken = (message: string): SyncFailure => ({
  kind: 'broken',
  failure: { ok: false, status: 0, message },
});

export function syncFailureOf(failure: ApiFailure): SyncFailure {
  // Besides 410: a version from before etcd was restored, and an event we can never get past.
  const fromBeforeRestore = /too large resource version/i.test(failure.message);
  const expired = failure.status === 410 || fromBeforeRestore || failure.message === TOO_LARGE;
  return { kind: expired ? 'expired' : 'broken', failure };
}

/** The wait after the nth failure in a row, on top of any that the server asked for. */
export function retryDelayMs({ failure }: SyncFailure, failures: number, random: Random): number {
  const askedMs = Math.min(failure.retryAfterMs ?? 0, LANE_LIMITS.read.maxPauseMs);
  return askedMs + backoffMs(failures, BACKOFF, random);
}

export function keyOfRaw(raw: unknown): string | undefined {
  const { namespace = '', name } = (raw as WatchEvent['object'])?.metadata ?? {};
  return typeof name === 'string' ? keyOf({ namespace, name }) : undefined;
}
