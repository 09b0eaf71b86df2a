// The values that go into a decision and come out of it.

export type SksMode = 'Serve' | 'Proxy';

export interface Condition {
  readonly type: string;
  readonly status: 'True' | 'False' | 'Unknown';
  /** Empty when True. */
  readonly reason: string;
  readonly message: string;
  /** `lastTransitionTime`: whole seconds, in epoch milliseconds. */
  readonly since: number;
}

/** A PodAutoscaler's status. */
export interface ScalerStatus {
  readonly observedGeneration: number;
  readonly serviceName: string;
  readonly metricsServiceName: string;
  readonly actualScale: number | undefined;
  /** -1 on the wire is a count that was never known. */
  readonly desiredScale: number | undefined;
  readonly conditions: readonly Condition[];
}

/** What a ServerlessService says about the route to a revision. */
export interface Routing {
  readonly mode: SksMode;
  readonly serviceName: string;
  readonly privateServiceName: string;
  /** `Ready` is True for the current generation. */
  readonly ready: boolean;
  readonly message: string;
  /** When `ActivatorEndpointsPopulated` turned True, if it is. */
  readonly proxiedSince: number | undefined;
}

/** What a policy may know about a revision besides its traffic. */
export interface Fleet {
  readonly ready: number;
  /** Running pods that have lost their readiness, and may still hold requests. */
  readonly unready: number;
  /** The Deployment's `spec.replicas`. */
  readonly replicas: number;
  readonly mode: SksMode;
  /** Whether activator reports can reach us at all. Without that, silence says nothing. */
  readonly activatorLinked: boolean;
}

/** The rule of a policy that set its pod count. */
export type SizingReason =
  | 'follows-load'
  | 'idle'
  | 'panic'
  | 'backlog'
  | 'backoff'
  | 'scale-down-delay'
  | 'scale-up-rate'
  | 'scale-down-rate'
  | 'activation-scale'
  | 'spare-pods';

/** A policy's answer, before bounds and the rules for reaching zero. */
export interface Sizing {
  readonly pods: number;
  readonly reason: SizingReason;
  /** When the reason ends by itself, if it does. */
  readonly until: number | undefined;
  /** False while the newest seconds are unknown: the count may then raise replicas, not lower. */
  readonly fresh: boolean;
  /** Pods that give no answer, and so count as full on the way down. */
  readonly silentPods: number;
  /** Averages of the chosen metric over the whole revision. */
  readonly stable: number;
  readonly panic: number;
  readonly panicking: boolean;
  readonly excessBurstCapacity: number;
  /** Whether the pods can take a burst without the activator. */
  readonly absorbsBurst: boolean;
}

export type Reason =
  | SizingReason
  | 'no-data'
  | 'stale-cache'
  | 'no-route'
  | 'no-target'
  | 'not-owned'
  | 'takeover-hold'
  | 'min-scale'
  | 'max-scale'
  | 'initial-scale'
  | 'zero-disabled'
  | 'activating'
  | 'activation-timed-out'
  | 'recently-active'
  | 'awaiting-activator'
  | 'retention'
  | 'grace-period'
  | 'at-zero'
  | 'paused'
  | 'pinned';

export interface Observations {
  readonly ready: number;
  /** Running pods that have lost their readiness, and may still hold requests. */
  readonly unready: number;
  /** Undefined while the scale target does not exist. */
  readonly replicas: number | undefined;
  /** Undefined while the ServerlessService does not exist. */
  readonly routing: Routing | undefined;
  /** The kind of an object under the revision's name that another owner controls. */
  readonly foreign: 'ServerlessService' | 'Metric' | undefined;
  readonly generation: number;
  /** The status as the API server has it. */
  readonly status: ScalerStatus;
  readonly activatorLinked: boolean;
  /** True while our copy of the cluster may be out of date. */
  readonly stale?: boolean;
  /** When the last probe that the activator answered was sent. */
  readonly probePassedAt: number | undefined;
}

/** What to do with the Deployment, and why. */
export interface Step {
  /** The count to give the Deployment; undefined leaves it alone. */
  readonly replicas: number | undefined;
  /** The count aimed for; undefined while unknown. It is 0 during the wait for zero. */
  readonly want: number | undefined;
  readonly reason: Reason;
  /** When the reason ends by itself, if it does. */
  readonly until: number | undefined;
}

export interface Plan extends Step {
  readonly sizing: Sizing | undefined;
  readonly mode: SksMode;
  readonly numActivators: number;
  /** The very object that was observed, when nothing in it has to change. */
  readonly status: ScalerStatus;
  /** Whether pods should be scraped. */
  readonly scrape: boolean;
  /** Whether the activator should be probed. */
  readonly probe: boolean;
  /** Undefined for a revision at rest: only an event can change its plan. */
  readonly lookAgainAt: number | undefined;
}
