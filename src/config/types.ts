export type Policy = 'adaptive' | 'knative';
export type ScrapeRoute = 'auto' | 'service' | 'direct';

/** Everything that decides one revision's scale, after ConfigMaps, annotations and spec. */
export interface RevisionSettings {
  readonly metric: 'concurrency' | 'rps';
  readonly algorithm: 'linear' | 'weighted-exponential';
  /** Per pod: the value aimed for, and the capacity. */
  readonly target: number;
  readonly total: number;
  /** The hard limit on requests in service per pod; 0 means none. */
  readonly containerConcurrency: number;
  /** -1 keeps the activator in the path. */
  readonly targetBurstCapacity: number;
  /** False when the burst capacity is -1: the activator then sees every request. */
  readonly scraped: boolean;
  readonly activatorCapacity: number;
  /** A ratio: 2 means 200 %. */
  readonly panicThreshold: number;
  readonly stableWindowMs: number;
  readonly panicWindowMs: number;
  readonly maxScaleUpRate: number;
  readonly maxScaleDownRate: number;
  readonly scaleDownDelayMs: number;
  readonly reachable: boolean;
  /** 0 while unreachable. */
  readonly minScale: number;
  /** 0 means no limit. */
  readonly maxScale: number;
  /** The most pods that a pin or a pause may keep, as they ignore `maxScale`. 0 means no limit. */
  readonly maxScaleLimit: number;
  readonly initialScale: number;
  readonly activationScale: number;
  readonly enableScaleToZero: boolean;
  readonly gracePeriodMs: number;
  /** 0 while unreachable. */
  readonly retentionMs: number;
  readonly progressDeadlineMs: number;
  readonly policy: Policy;
  readonly maxHoldMs: number;
  readonly scrapeRoute: ScrapeRoute;
  /** These three are off while unreachable, and the counts are within `maxScaleLimit`. */
  readonly sparePods: number;
  readonly paused: boolean;
  readonly pinnedReplicas: number | undefined;
}

/** The parts of a PodAutoscaler that settings come from. */
export interface RevisionInput {
  readonly annotations: Readonly<Record<string, string>>;
  readonly containerConcurrency: number;
  readonly reachability: string;
}

export interface NetworkSettings {
  readonly meshMode: 'auto' | 'enabled' | 'disabled';
  readonly meshPodAddressability: boolean;
}

export interface ElectionSettings {
  readonly buckets: number;
  readonly leaseDurationMs: number;
  readonly renewDeadlineMs: number;
  readonly retryPeriodMs: number;
}

export interface Problem {
  readonly severity: 'error' | 'warning';
  readonly key: string;
  /** For a bad value: what was expected and what was found. */
  readonly message: string;
}

/** One effective setting, for people to read. */
export interface SettingOrigin {
  readonly key: string;
  readonly value: string;
  readonly source: 'default' | 'configmap' | 'annotation' | 'spec';
}
