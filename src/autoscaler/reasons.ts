/** Why a workload has the pods it has, in words for `explain`, the status page and Events. */
export const REASONS = {
  'follows-load': 'The pod count follows the load.',
  'follows-metric': "The pod count follows the application's metrics.",
  idle: 'No requests are arriving.',
  panic: 'Load jumped past the panic threshold, so pods are added and none is removed.',
  backlog: 'Requests are queued, so extra pods drain them.',
  backoff: 'Idle pods are kept, because load has come back soon after drops like this one.',
  'recent-peak': 'Load has just dropped, and the pods for its peak are kept in case it returns.',
  prewarm: 'A periodic burst is due, so its pods are started ahead of it.',
  'starting-pods': 'Pods that have just started are kept until they report their load.',
  'scale-down-delay': 'Pods are kept for the scale-down delay.',
  'scale-up-rate': 'More pods are needed, but max-scale-up-rate limits each step.',
  'scale-down-rate': 'Fewer pods are needed, but max-scale-down-rate limits each step.',
  'activation-scale': 'While there is traffic, there are at least activation-scale pods.',
  'spare-pods': 'Spare pods are kept above what the load needs.',
  'no-data': 'The load is unknown, so no pod is removed.',
  'stale-cache': 'Our copy of the cluster may be out of date, so no pod is removed.',
  'no-route': 'The private Service that leads to the pods does not exist yet.',
  'no-target': 'The Deployment to scale was not found.',
  'not-owned': 'An object of this name that scaling needs is controlled by another owner.',
  'no-max-scale': 'Nothing is scaled without the annotation tidegate.dev/max-scale.',
  'other-autoscaler': "An HPA, perhaps KEDA's, targets this workload, so tidegate only watches.",
  'cannot-watch': 'The pods or the HPAs of this namespace cannot be watched, so nothing is scaled.',
  stopped: 'The replicas were set to 0 by hand. Scaling resumes when they are raised.',
  'metric-fallback': 'A metric has been unknown for a stable window, so its fallback applies.',
  'takeover-hold':
    'This replica has just taken over, and keeps the count that it found until it has enough data.',
  'min-scale': 'The load needs fewer pods than min-scale.',
  'max-scale': 'More pods are not allowed by max-scale.',
  schedule: 'A window of tidegate.dev/schedule is open or about to be, and keeps its min-scale.',
  'schedule-max-scale': 'More pods are not allowed by the open window of tidegate.dev/schedule.',
  'service-max-scale': "More pods are not allowed by the cap on all of the Service's pods.",
  'namespace-max-scale': "More pods are not allowed by the cap on all of the namespace's pods.",
  'initial-scale': 'The initial scale has to be reached once before pods are removed.',
  'zero-disabled': 'Scale to zero is turned off, so one pod stays.',
  activating: 'Pods are starting, and have until the progress deadline to become ready.',
  'activation-timed-out': 'Pods did not become ready within the progress deadline.',
  'recently-active': 'One pod stays for a stable window after activation.',
  'awaiting-activator': 'The last pod stays until a probe shows the activator in the path.',
  retention: 'The last pod stays for the retention period.',
  'grace-period': 'The last pod stays for the grace period, while traffic moves to the activator.',
  'at-zero': 'There is no traffic and no pod. The next request starts one.',
  asleep: 'The metrics are idle, so there is no pod. A rise starts one.',
  paused: 'Scaling is paused by the annotation tidegate.dev/paused.',
  pinned: 'The count is set by the annotation tidegate.dev/pinned-replicas.',
} as const;

export type Reason = keyof typeof REASONS;

/** The holds that `tidegate.max-hold` limits. They keep pods in case load returns. */
export const ADAPTIVE_HOLDS: ReadonlySet<Reason> = new Set(['backoff', 'recent-peak', 'prewarm']);

const HOLDS: ReadonlySet<Reason> = new Set([
  ...ADAPTIVE_HOLDS,
  'starting-pods',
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
