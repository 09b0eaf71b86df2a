// From a policy's pod count to replicas: overrides, ignorance, holds, bounds and zero.
import type { RevisionSettings } from '../config/types.ts';
import type { Reason, Sizing, Step } from './plan.ts';
import { activationDeadline, type Idle, towardZero } from './zero.ts';

export interface Situation extends Idle {
  readonly sizing: Sizing | undefined;
  readonly stale: boolean;
  /** The replicas that a takeover holds, or 0. */
  readonly held: number;
  readonly heldUntil: number | undefined;
}

export const leave = (reason: Reason): Step => ({
  want: undefined,
  replicas: undefined,
  reason,
  until: undefined,
});

const scaleTo = (pods: number, reason: Reason, until?: number): Step => ({
  want: pods,
  replicas: pods,
  reason,
  until,
});

/** The step that brings `pods` inside the bounds, if it is outside. The upper bound wins. */
function bound(settings: RevisionSettings, initialized: boolean, pods: number): Step | undefined {
  const { minScale, initialScale } = settings;
  const most = settings.maxScale || Infinity;
  const starting = !initialized && settings.reachable && initialScale > Math.max(1, minScale);
  const least = Math.min(most, starting ? initialScale : minScale);
  if (pods > most) return scaleTo(most, 'max-scale');
  if (pods < least) return scaleTo(least, starting ? 'initial-scale' : 'min-scale');
  if (pods === 0 && !settings.enableScaleToZero) return scaleTo(1, 'zero-disabled');
  return undefined;
}

function pinned(settings: RevisionSettings, at: Situation, pods: number, now: number): Step {
  if (pods > 0) return scaleTo(pods, 'pinned');
  // A revision that has never been ready would be marked as failed if it turned inactive.
  if (!at.initialized) return leave('pinned');
  if (at.active.status !== 'False') return { ...leave('pinned'), want: 0, until: now };
  const step = towardZero(settings, at, now);
  return step.replicas === 0 ? { ...step, reason: 'pinned' } : step;
}

/** A pause ignores `max-scale`, but not the administrator's limit. */
function paused({ maxScaleLimit }: RevisionSettings, replicas: number): Step {
  if (maxScaleLimit > 0 && replicas > maxScaleLimit) return scaleTo(maxScaleLimit, 'paused');
  return { ...leave('paused'), want: replicas || undefined };
}

/** Without data, only the user's bounds and the progress deadline may lower replicas. */
function blind(settings: RevisionSettings, at: Situation, now: number): Step {
  const bounded = bound(settings, at.initialized, at.replicas);
  if (bounded) return bounded;
  if (at.stale) return leave('stale-cache');
  if (at.replicas === 0 && at.active.status === 'False') return leave('at-zero');
  // With no pod ready there is nothing to scrape, and no traffic that zero could cut off.
  const unused = at.ready === 0 && !at.sizing?.pods && at.active.status !== 'True';
  if (!unused) return leave('no-data');
  const least = bound(settings, at.initialized, 0);
  if (!least) return towardZero(settings, at, now);
  const until = activationDeadline(settings, at);
  return now < until ? { ...leave('no-data'), until } : least;
}

export function chooseStep(settings: RevisionSettings, at: Situation, now: number): Step {
  const { sizing, replicas } = at;
  if (settings.pinnedReplicas !== undefined) {
    return pinned(settings, at, settings.pinnedReplicas, now);
  }
  if (settings.paused) return paused(settings, replicas);
  const trusted = sizing && ((sizing.fresh && !at.stale) || sizing.pods >= replicas);
  if (!trusted) return blind(settings, at, now);

  // A hold keeps pods; it does not make an idle revision active again.
  const idle = sizing.pods === 0 && at.active.status === 'False';
  const holding = at.held > sizing.pods && !idle;
  const pods = holding ? at.held : sizing.pods;
  const bounded = bound(settings, at.initialized, pods);
  if (bounded) return bounded;
  if (holding) return scaleTo(pods, 'takeover-hold', at.heldUntil);
  return pods > 0 ? scaleTo(pods, sizing.reason, sizing.until) : towardZero(settings, at, now);
}

/** The ready pods that a revision needs to be active. It is never more than it may have. */
export function activeThreshold(
  settings: RevisionSettings,
  initialized: boolean,
  step: Step,
): number {
  const usual = Math.max(settings.minScale, initialized ? 1 : settings.initialScale);
  const overridden = step.reason === 'pinned' || step.reason === 'paused';
  return Math.min(usual, (overridden ? step.want : settings.maxScale) || Infinity);
}
