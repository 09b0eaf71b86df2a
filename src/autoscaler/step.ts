// From a policy's count to replicas. The first rule that applies decides.
import { type Bound, type BoundSource, clamp } from './bounds.ts';
import type { Memory } from './memory.ts';
import type { DeepReadonly } from './plain.ts';
import { keep, scaleTo, type Sizing, type Step } from './plan.ts';
import type { View } from './view.ts';
import { activationDeadline, towardZero, type ZeroWaits } from './zero.ts';

export function chooseStep(
  memory: DeepReadonly<Memory>,
  view: View,
  sizing: Sizing | undefined,
  sources: readonly BoundSource[],
  now: number,
): { step: Step; boundsChangeAt: number } {
  const { settings, fleet } = view;
  // Incomplete data may raise the count, but not lower it.
  const usable = sizing && ((sizing.fresh && !view.stale) || sizing.pods >= fleet.replicas);
  let bounds: readonly Bound[] = [];
  // The controller resolves the settings again at an expiry, but `simulate` keeps one set.
  const overridden = now < (settings.overrideUntil ?? Infinity);
  const overrideUntil = overridden ? settings.overrideUntil : undefined;
  let boundsChangeAt = overrideUntil ?? Infinity;
  const input = { view, memory, pods: usable ? sizing.pods : undefined, now };
  for (const source of sources) {
    const found = source(input);
    if (found.bounds.length > 0)
      bounds = bounds.length > 0 ? [...bounds, ...found.bounds] : found.bounds;
    boundsChangeAt = Math.min(boundsChangeAt, found.changesAt ?? Infinity);
  }
  const waits = zeroWaits(memory, view);

  let step: Step;
  if (view.blocked) step = keep(undefined, view.blocked);
  else if (overridden && settings.pinnedReplicas !== undefined) step = pinned(memory, view, now);
  else if (overridden && settings.paused) step = paused(view);
  else if (!usable) step = withoutData(view, sizing, bounds, waits, now);
  else {
    const { pods, reason, until } = sizing;
    step =
      clamp(bounds, pods) ??
      (pods > 0 ? scaleTo(pods, reason, until) : towardZero(view, waits, now));
  }
  if (overrideUntil !== undefined && !view.blocked) {
    step = { ...step, until: step.until ?? overrideUntil };
  }
  return { step, boundsChangeAt };
}

function zeroWaits(memory: DeepReadonly<Memory>, { settings }: View): ZeroWaits {
  const takingOver = typeof memory.takeover !== 'string';
  const notBefore = takingOver ? memory.createdAt + settings.stableWindowMs : 0;
  return { notBefore, directAt: memory.directAt };
}

/** The next step to zero for a workload that may not keep a pod, whatever its load. */
export function forcedToZero(memory: DeepReadonly<Memory>, view: View, now: number): Step {
  if (view.activation && view.activation.phase !== 'inactive') return keep(0, 'grace-period', now);
  return towardZero(view, zeroWaits(memory, view), now);
}

function pinned(memory: DeepReadonly<Memory>, view: View, now: number): Step {
  const { settings, activation } = view;
  const { pinnedReplicas = 0, serviceMaxScale = Infinity, namespaceMaxScale = Infinity } = settings;
  const pods = Math.min(pinnedReplicas, serviceMaxScale, namespaceMaxScale);
  if (pods > 0 || !activation) return scaleTo(pods, 'pinned');
  // A workload that has never been ready would be marked as failed if it turned inactive.
  if (!view.initialized) return keep(undefined, 'pinned');
  if (activation.phase !== 'inactive') return keep(0, 'pinned', now);
  const step = forcedToZero(memory, view, now);
  return step.replicas === 0 ? scaleTo(0, 'pinned') : step;
}

/** A pause ignores `max-scale`, but not the administrator's limit. */
function paused({ settings: { maxScaleLimit }, fleet: { replicas } }: View): Step {
  if (maxScaleLimit > 0 && replicas > maxScaleLimit) return scaleTo(maxScaleLimit, 'paused');
  return keep(replicas || undefined, 'paused');
}

/** Without usable data, only the bounds and the progress deadline may lower replicas. */
function withoutData(
  view: View,
  sizing: Sizing | undefined,
  bounds: readonly Bound[],
  waits: ZeroWaits,
  now: number,
): Step {
  const { fleet, activation } = view;
  const bounded = clamp(bounds, fleet.replicas);
  if (bounded) return bounded;
  if (view.stale) return keep(undefined, 'stale-cache');
  if (fleet.replicas === 0 && activation?.phase === 'inactive') return keep(undefined, 'at-zero');
  // With no pod ready there is nothing to scrape, and no traffic that zero could cut off.
  const unused = activation && activation.phase !== 'active' && fleet.ready === 0 && !sizing?.pods;
  if (!unused) return keep(undefined, 'no-data');
  const floor = clamp(bounds, 0);
  if (!floor) return towardZero(view, waits, now);
  const until = activationDeadline(view, activation, waits);
  return now < until ? keep(undefined, 'no-data', until) : floor;
}
