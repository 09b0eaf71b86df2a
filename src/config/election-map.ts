// The three times of `config-leader-election`. Those left out are fitted around those that are set.
import { formatDuration } from './go-values.ts';
import { DEFAULTS, type Values } from './keys.ts';
import type { MapReader } from './map-reader.ts';
import { error } from './problems.ts';

/** client-go lengthens a retry by up to this factor, and requires one to fit in the deadline. */
const JITTER = 1.2;

const {
  'lease-duration': LEASE_MS,
  'renew-deadline': RENEW_MS,
  'retry-period': RETRY_MS,
} = DEFAULTS;
// A time that is left out keeps the proportions of the defaults.
const LEASE_PER_RENEW = LEASE_MS / RENEW_MS;
const RETRIES_PER_RENEW = RENEW_MS / RETRY_MS;

/** The default renew deadline, or, if that does not fit, one between the other two times. */
function fitRenewDeadline(retryMs = 0, leaseMs = Infinity): number {
  const shortestMs = retryMs * JITTER;
  const wantedMs = Math.max(RENEW_MS, retryMs * RETRIES_PER_RENEW);
  const renewMs = Math.min(wantedMs, leaseMs / LEASE_PER_RENEW);
  return Math.round(renewMs > shortestMs ? renewMs : (shortestMs + leaseMs) / 2);
}

export function readElectionTimes(reader: MapReader, last: Values): Partial<Values> {
  let leaseMs = reader.read('lease-duration', last['lease-duration']);
  const givenRenewMs = reader.read('renew-deadline', last['renew-deadline']);
  let retryMs = reader.read('retry-period', last['retry-period']);
  let renewMs = givenRenewMs ?? fitRenewDeadline(retryMs, leaseMs);
  leaseMs ??= Math.max(LEASE_MS, Math.ceil((renewMs * LEASE_PER_RENEW) / 1000) * 1000);
  retryMs ??= Math.min(RETRY_MS, Math.round(renewMs / RETRIES_PER_RENEW));

  if (leaseMs <= renewMs || renewMs <= retryMs * JITTER) {
    const got = [leaseMs, renewMs, retryMs].map(formatDuration).join(', ');
    const message = `expected lease-duration > renew-deadline > ${JITTER} × retry-period, got ${got}; all three are ignored`;
    reader.problems.push(error(givenRenewMs ? 'renew-deadline' : 'retry-period', message));
    ({ 'lease-duration': leaseMs, 'renew-deadline': renewMs, 'retry-period': retryMs } = last);
  }
  return { 'lease-duration': leaseMs, 'renew-deadline': renewMs, 'retry-period': retryMs };
}
