// What a policy is, and the arithmetic of Knative's settings that every policy obeys.
import type { WorkloadSettings } from '../../config/types.ts';
import type { Moment as MutableMoment } from '../load/load.ts';
import type { DeepReadonly } from '../plain.ts';
import type { Count, Forecast, Need, Sizing } from '../plan.ts';

export type Moment = DeepReadonly<MutableMoment>;

export type PolicyEvent =
  /** The reading of the second in progress was taken anew. */
  | 'sample'
  | 'second-ended'
  /** Follows a batch of samples, and any change to the fleet or the settings. */
  | 'workload-changed'
  /** Past load no longer applies. What has been learned from it may stay. */
  | 'reset';

export type PolicyResult = Count & Pick<Sizing, 'need' | 'panicking' | 'absorbsBurst'>;

/** `M` is the policy's memory: plain data, covered by `Memory.version`. */
export interface Policy<M> {
  start(moment: Moment): M;
  /** The only writer of the memory. */
  observe(memory: M, event: PolicyEvent, moment: Moment, now: number): void;
  /** Undefined until the policy has an answer. */
  size(memory: DeepReadonly<M>, moment: Moment, now: number): PolicyResult | undefined;
  /** The next burst that the policy will start pods for. It needs no data. */
  forecast?(memory: DeepReadonly<M>, moment: Moment): Forecast | undefined;
}

/** Knative decides every two seconds, and its rate limits are per decision. */
export const DECISION_PERIOD_SECONDS = 2;

export const IDLE: Count = { pods: 0, reason: 'idle', until: undefined };

export const NO_NEED: Need = { figure: 'stable', load: 0, queued: 0, pods: 0 };

export function excessBurstCapacity(
  settings: WorkloadSettings,
  ready: number,
  load: number,
): number {
  const burst = settings.targetBurstCapacity;
  return burst > 0 ? Math.floor(ready * settings.capacityPerPod - burst - load) : burst;
}

export const mostPods = (settings: WorkloadSettings): number =>
  Math.min(
    settings.maxScale || Infinity,
    settings.serviceMaxScale ?? Infinity,
    settings.namespaceMaxScale ?? Infinity,
  );

export const fewestByRate = (settings: WorkloadSettings, ready: number): number =>
  settings.reachable ? Math.floor(Math.max(1, ready) / settings.maxScaleDownRate) : 0;

export const mostByRate = (settings: WorkloadSettings, ready: number): number =>
  Math.max(Math.ceil(Math.max(1, ready) * settings.maxScaleUpRate), settings.activationScale);

/** Any need at all brings the spare pods with it, and is at least the activation scale. */
export function withSparePods(settings: WorkloadSettings, need: number): Count {
  if (need <= 0) return IDLE;
  const pods = need + (settings.reachable ? settings.sparePods : 0);
  if (pods < settings.activationScale) {
    return { pods: settings.activationScale, reason: 'activation-scale', until: undefined };
  }
  return { pods, reason: pods > need ? 'spare-pods' : 'follows-load', until: undefined };
}
