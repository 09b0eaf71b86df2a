import { isPlausible, type StatMessage } from '../../../protocol/stat.ts';

export const STAT_FAULTS = ['bad-name', 'bad-number', 'future', 'too-old'] as const;
export type StatFault = (typeof STAT_FAULTS)[number];

// The longest name that Kubernetes allows.
const MAX_NAME_LENGTH = 253;
// The clock of a forwarding replica may be a little ahead of ours.
const MAX_SKEW_SECONDS = 5;
// Knative's autoscaler retries forwarding for ever. A Stat older than the default window is useless.
const MAX_AGE_SECONDS = 60;

const isName = (text: string): boolean => text !== '' && text.length <= MAX_NAME_LENGTH;

/** Validates a Stat and sets its timestamp, never in the future. Returns the fault if it is invalid. */
export function admit(message: StatMessage, now: number): StatMessage | StatFault {
  const { namespace, name, stat } = message;
  if (!isName(namespace) || !isName(name) || stat.podName.length > MAX_NAME_LENGTH) {
    return 'bad-name';
  }
  const second = Math.floor(now / 1000);
  const stamp = stat.timestamp || second;
  if (stamp > second + MAX_SKEW_SECONDS) return 'future';
  if (stamp < second - MAX_AGE_SECONDS) return 'too-old';
  // An activator deducts a revision's first request from its next report. If that report is made
  // before the request has been counted, its count is -1.
  const requests = stat.requests === -1 ? 0 : stat.requests;
  const stamped = { ...stat, requests, timestamp: Math.min(stamp, second) };
  return isPlausible(stamped) ? { namespace, name, stat: stamped } : 'bad-number';
}
