// Floors and ceilings on a policy's count. The highest floor applies, and a ceiling wins over it.
import { currentWish } from './load/wish.ts';
import type { Memory } from './memory.ts';
import type { DeepReadonly } from './plain.ts';
import { scaleTo, type Step } from './plan.ts';
import type { Reason } from './reasons.ts';
import { scheduledBounds } from './schedule.ts';
import type { View } from './view.ts';

export interface Bound {
  readonly kind: 'floor' | 'ceiling';
  readonly pods: number;
  readonly reason: Reason;
  readonly until?: number | undefined;
}

const LIMITS: ReadonlySet<Reason> = new Set([
  'max-scale',
  'schedule-max-scale',
  'service-max-scale',
  'namespace-max-scale',
  'pinned',
]);

/** Whether a step with this reason has the most pods that the user allows. */
export const isLimit = (reason: Reason): boolean => LIMITS.has(reason);

export interface BoundInput {
  readonly view: View;
  readonly memory: DeepReadonly<Memory>;
  /** The policy's count. Undefined if the data is too poor to scale by. */
  readonly pods: number | undefined;
  readonly now: number;
}

/** `changesAt` brings a new decision at that time, even for a workload that rests at zero. */
export type BoundSource = (input: BoundInput) => {
  readonly bounds: readonly Bound[];
  readonly changesAt?: number | undefined;
};

const NONE: ReturnType<BoundSource> = { bounds: [], changesAt: undefined };

const takeoverFloor: BoundSource = ({ view, memory: { takeover }, pods }) => {
  if (typeof takeover === 'string' || pods === undefined || pods >= takeover.floor) return NONE;
  // The hold keeps pods, but must not activate an idle workload again.
  if (pods === 0 && view.activation?.phase === 'inactive') return NONE;
  const { floor, until } = takeover;
  const bound: Bound = { kind: 'floor', pods: floor, reason: 'takeover-hold', until };
  return { bounds: [bound], changesAt: until };
};

const scaleSettings: BoundSource = ({
  view: { settings, initialized, activation },
  memory,
  now,
}) => {
  const { minScale, maxScale, initialScale, enableScaleToZero } = settings;
  const bounds: Bound[] = [{ kind: 'floor', pods: minScale, reason: 'min-scale' }];
  const scheduled = settings.schedule && scheduledBounds(settings, memory.startLead, now);
  if (scheduled?.floor) {
    const { floor: pods, floorUntil: until } = scheduled;
    bounds.push({ kind: 'floor', pods, reason: 'schedule', until });
  }
  if (scheduled?.ceiling) {
    const { ceiling: pods, ceilingUntil: until } = scheduled;
    bounds.push({ kind: 'ceiling', pods, reason: 'schedule-max-scale', until });
  } else if (maxScale > 0) bounds.push({ kind: 'ceiling', pods: maxScale, reason: 'max-scale' });
  // An initial scale of 1 is left to the progress deadline in zero.ts, which can give it up.
  if (!initialized && settings.reachable && initialScale > 1) {
    bounds.push({ kind: 'floor', pods: initialScale, reason: 'initial-scale' });
  }
  // The settings give a plain workload a minimum of 0 only if a metric can wake it.
  if (!enableScaleToZero || !(activation || settings.plain)) {
    bounds.push({ kind: 'floor', pods: 1, reason: 'zero-disabled' });
  }
  return { bounds, changesAt: scheduled?.changesAt };
};

/** Alone, a workload may have all of a cap. The controller shares it out among several. */
const caps: BoundSource = ({ view: { settings } }) => {
  const { serviceMaxScale: service, namespaceMaxScale: namespace } = settings;
  if (!service && !namespace) return NONE;
  const bounds: Bound[] = [];
  if (service) bounds.push({ kind: 'ceiling', pods: service, reason: 'service-max-scale' });
  if (namespace) bounds.push({ kind: 'ceiling', pods: namespace, reason: 'namespace-max-scale' });
  return { bounds };
};

const metricFallback: BoundSource = ({ memory }) => {
  const { wish, second } = (memory.app ?? memory).load;
  const pods = currentWish(wish, second).fallback;
  return pods ? { bounds: [{ kind: 'floor', pods, reason: 'metric-fallback' }] } : NONE;
};

/** Of equal bounds, the earlier one gives the reason. */
export const BOUND_SOURCES: readonly BoundSource[] = [
  takeoverFloor,
  scaleSettings,
  caps,
  metricFallback,
];

/** The step that brings `pods` inside the bounds. Undefined if it is inside them. */
export function clamp(bounds: readonly Bound[], pods: number): Step | undefined {
  let applied: Bound | undefined;
  for (const bound of bounds) {
    if (bound.kind === 'floor' && bound.pods > (applied?.pods ?? pods)) applied = bound;
  }
  for (const bound of bounds) {
    if (bound.kind === 'ceiling' && bound.pods < (applied?.pods ?? pods)) applied = bound;
  }
  return applied && scaleTo(applied.pods, applied.reason, applied.until);
}
