import type { Reason } from './plan.ts';

/** Why a revision has the pods it has, in words for `explain`, the status page and Events. */
export const REASONS: Readonly<Record<Reason, string>> = {
  'follows-load': 'The pod count follows the load.',
  idle: 'No requests are arriving.',
  panic: 'Load jumped past the panic threshold, so pods are added and none is removed.',
  backlog: 'Requests are queued, so extra pods drain them.',
  backoff: 'Idle pods are kept, because load has come back soon after drops like this one.',
  'scale-down-delay': 'Pods are kept for the scale-down delay.',
  'scale-up-rate': 'More pods are needed, but max-scale-up-rate limits each step.',
  'scale-down-rate': 'Fewer pods are needed, but max-scale-down-rate limits each step.',
  'activation-scale': 'A revision with traffic has at least its activation scale.',
  'spare-pods': 'Spare pods are kept above what the load needs.',
  'no-data': 'The load is unknown, so no pod is removed.',
  'stale-cache': 'Our copy of the cluster may be out of date, so no pod is removed.',
  'no-route': "The revision's ServerlessService has no private Service yet.",
  'no-target': 'The Deployment to scale was not found.',
  'not-owned': "Another owner controls a ServerlessService or Metric of the revision's name.",
  'takeover-hold': 'This replica has just taken over, and keeps the pods that it found.',
  'min-scale': 'The load needs fewer pods than min-scale.',
  'max-scale': 'More pods are not allowed by max-scale.',
  'initial-scale': 'A new revision first reaches its initial scale.',
  'zero-disabled': 'Scale to zero is turned off, so one pod stays.',
  activating: 'Pods are starting, and have until the progress deadline to become ready.',
  'activation-timed-out': 'Pods did not become ready within the progress deadline.',
  'recently-active': 'One pod stays for a stable window after the revision became active.',
  'awaiting-activator': 'The last pod stays until a probe shows the activator in the path.',
  retention: 'The last pod stays for the retention period.',
  'grace-period': 'The last pod stays for the grace period, while traffic moves to the activator.',
  'at-zero': 'The revision is idle at zero, and its next request wakes it.',
  paused: 'Scaling is paused by the annotation tidegate.dev/paused.',
  pinned: 'The count is set by the annotation tidegate.dev/pinned-replicas.',
};

const HOLDS: ReadonlySet<Reason> = new Set([
  'backoff',
  'scale-down-delay',
  'takeover-hold',
  'no-data',
  'stale-cache',
  'recently-active',
  'awaiting-activator',
  'retention',
  'grace-period',
]);

/** Whether the reason keeps pods that the load may not need. */
export const isHold = (reason: Reason): boolean => HOLDS.has(reason);
