import { formatDuration } from './go-values.ts';
import { defaultOf } from './keys.ts';
import type { MapReader } from './map-reader.ts';
import { error } from './problems.ts';
import type { ElectionSettings } from './types.ts';

/** Kubernetes' election stretches a retry by up to this factor, and wants one to fit. */
const JITTER = 1.2;

export const DEFAULT_ELECTION: ElectionSettings = {
  buckets: defaultOf('buckets'),
  leaseDurationMs: defaultOf('lease-duration'),
  renewDeadlineMs: defaultOf('renew-deadline'),
  retryPeriodMs: defaultOf('retry-period'),
};

// The proportions of the defaults, for times that the map leaves out.
const LEASE_PER_RENEW = DEFAULT_ELECTION.leaseDurationMs / DEFAULT_ELECTION.renewDeadlineMs;
const RETRIES_PER_RENEW = DEFAULT_ELECTION.renewDeadlineMs / DEFAULT_ELECTION.retryPeriodMs;

/** The default, or a time that fits between the two neighbours where the default does not. */
function renewBetween(retryMs = 0, leaseMs = Infinity): number {
  const shortestMs = retryMs * JITTER;
  const wantedMs = Math.max(DEFAULT_ELECTION.renewDeadlineMs, retryMs * RETRIES_PER_RENEW);
  const renewMs = Math.min(wantedMs, leaseMs / LEASE_PER_RENEW);
  return Math.round(renewMs > shortestMs ? renewMs : (shortestMs + leaseMs) / 2);
}

export function readElectionMap(reader: MapReader, last: ElectionSettings): ElectionSettings {
  const buckets = reader.read('buckets', last.buckets) ?? DEFAULT_ELECTION.buckets;
  const leaseMs = reader.read('lease-duration', last.leaseDurationMs);
  const renewMs = reader.read('renew-deadline', last.renewDeadlineMs);
  const retryMs = reader.read('retry-period', last.retryPeriodMs);

  const renewDeadlineMs = renewMs ?? renewBetween(retryMs, leaseMs);
  const leaseDurationMs =
    leaseMs ??
    Math.max(
      DEFAULT_ELECTION.leaseDurationMs,
      Math.ceil((renewDeadlineMs * LEASE_PER_RENEW) / 1000) * 1000,
    );
  const retryPeriodMs =
    retryMs ??
    Math.min(DEFAULT_ELECTION.retryPeriodMs, Math.round(renewDeadlineMs / RETRIES_PER_RENEW));
  if (leaseDurationMs > renewDeadlineMs && renewDeadlineMs > retryPeriodMs * JITTER) {
    return { buckets, leaseDurationMs, renewDeadlineMs, retryPeriodMs };
  }

  const got = [leaseDurationMs, renewDeadlineMs, retryPeriodMs].map(formatDuration).join(', ');
  reader.problems.push(
    error(
      renewMs === undefined ? 'retry-period' : 'renew-deadline',
      `expected lease-duration > renew-deadline > ${JITTER} × retry-period, got ${got}; all three are ignored`,
    ),
  );
  return { ...last, buckets };
}
