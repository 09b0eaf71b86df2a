// The result of a decision. Writes, metrics, Events and `explain` all read it, and derive nothing.
import { overwrite } from './plain.ts';
import type { Reason } from './reasons.ts';

/** A pod count and the rule that set it. */
export interface Count {
  readonly pods: number;
  readonly reason: Reason;
  /** When the reason ends by itself, if it does. */
  readonly until: number | undefined;
}

/** The figure that a policy sized for, before spare pods, holds and rate limits. */
export interface Need {
  /** The average over the stable or the panic window, or the newest second. */
  readonly figure: 'stable' | 'panic' | 'newest';
  readonly load: number;
  /** Requests that wait beside that load. */
  readonly queued: number;
  readonly pods: number;
}

/** A policy's answer and the figures behind it, before bounds and the rules for reaching zero. */
export interface Sizing extends Count {
  /** False while the newest seconds are unknown: the count may then raise replicas, not lower. */
  readonly fresh: boolean;
  /** Pods that give no answer, and so count as full on the way down. */
  readonly silentPods: number;
  /** Averages of the chosen metric over the whole workload. */
  readonly stable: number;
  readonly panic: number;
  /** The pods that the stable average alone needs. */
  readonly stablePods: number;
  readonly need: Need;
  readonly panicking: boolean;
  readonly excessBurstCapacity: number;
  /** Whether the pods can take a burst without the activator. */
  readonly absorbsBurst: boolean;
}

/** A periodic burst that is expected. */
export interface Forecast {
  readonly periodMs: number;
  readonly burstAt: number;
  readonly pods: number;
  /** When the first of its pods is started. */
  readonly startAt: number;
}

/** What to do with the Deployment, and why. */
export interface Step {
  /** The count to give the Deployment; undefined leaves it alone. */
  readonly replicas: number | undefined;
  /** The count aimed for; undefined while unknown. It is 0 during the wait for zero. */
  readonly want: number | undefined;
  readonly reason: Reason;
  readonly until: number | undefined;
}

export interface Plan extends Step {
  /** Undefined while there is no data. */
  readonly sizing: Sizing | undefined;
  /** The newest second's load, if it is known. */
  readonly load: number | undefined;
  /** The pods that the adaptive policy keeps above the recent load, in case it returns. */
  readonly heldPods: number;
  readonly forecast: Forecast | undefined;
  /** Running totals: bursts met by held pods, and reports from activators past their limit. */
  readonly warmBursts: number;
  readonly droppedReports: number;
  /** Whether pods should be scraped. */
  readonly scrape: boolean;
  /** Until then a scrape could not change the decision. */
  readonly nextScrapeAt: number;
  /** Whether requests must pass through the activator, because only it can measure them. */
  readonly needsActivator: boolean;
  /** When to decide again. Undefined for a workload at rest, whose plan only an event can change. */
  readonly decideAgainAt: number | undefined;
}

/** A copy of `next` in the objects of `kept`. Overwriting it later leaves `next` as it is. */
export function overwritePlan(kept: Plan | undefined, next: Plan): Plan {
  if (!next.sizing) return overwrite(kept, next);
  const need = overwrite(kept?.sizing?.need, next.sizing.need);
  const sizing = overwrite(kept?.sizing, { ...next.sizing, need });
  return overwrite(kept, { ...next, sizing });
}

export const scaleTo = (pods: number, reason: Reason, until?: number): Step => ({
  want: pods,
  replicas: pods,
  reason,
  until,
});

/** A step that leaves the Deployment's replicas as they are. */
export const keep = (want: number | undefined, reason: Reason, until?: number): Step => ({
  want,
  replicas: undefined,
  reason,
  until,
});
