// The way to zero pods: first inactive, then behind the activator, and only then gone.
import type { RevisionSettings } from '../config/types.ts';
import { TIMED_OUT } from './conditions.ts';
import type { Condition, Reason, Routing, Step } from './plan.ts';

// The Revision controller reports why pods fail at the deadline, and needs them to be there.
const DEADLINE_MARGIN_MS = 30_000;
// Routing may have changed since an older probe.
const PROBE_VALID_MS = 5000;

export interface Idle {
  readonly active: Pick<Condition, 'status' | 'reason' | 'since'>;
  readonly initialized: boolean;
  readonly ready: number;
  readonly replicas: number;
  readonly routing: Routing;
  /** The last time that the ServerlessService was seen in Serve mode. */
  readonly servedAt: number;
  /** The end of the first stable window after a takeover. */
  readonly notBefore: number;
  readonly probePassedAt: number | undefined;
}

const wait = (want: number | undefined, reason: Reason, until?: number): Step => ({
  want,
  replicas: undefined,
  reason,
  until,
});

const zero = (reason: Reason): Step => ({ want: 0, replicas: 0, reason, until: undefined });

/** When pods that have not become ready are given up. */
export const activationDeadline = (settings: RevisionSettings, idle: Idle): number =>
  Math.max(idle.active.since + settings.progressDeadlineMs + DEADLINE_MARGIN_MS, idle.notBefore);

function whileActivating(settings: RevisionSettings, idle: Idle, now: number): Step {
  const until = activationDeadline(settings, idle);
  if (idle.replicas === 0) {
    // No pod is starting, so waiting would only run into the deadline.
    if (idle.initialized) return zero('at-zero');
    const pods = Math.min(settings.initialScale, settings.maxScale || Infinity);
    if (pods > 0 && now < until)
      return { want: pods, replicas: pods, reason: 'initial-scale', until };
  }
  if (now < until) return wait(undefined, 'activating', until);
  // Pods that are ready may be serving, so they leave the usual way.
  return idle.ready === 0 ? zero('activation-timed-out') : wait(0, 'activation-timed-out');
}

function whileInactive(settings: RevisionSettings, idle: Idle, now: number): Step {
  const { active, routing, probePassedAt } = idle;
  if (idle.replicas === 0) return zero('at-zero');
  if (now < idle.notBefore) return wait(0, 'takeover-hold', idle.notBefore);
  if (active.reason === TIMED_OUT.reason && idle.ready === 0) return zero('activation-timed-out');

  const retainedUntil = active.since + settings.retentionMs;
  if (now < retainedUntil) return wait(0, 'retention', retainedUntil);
  // The grace period lets the new route reach every node, so it cannot start before the switch.
  const proxiedSince = Math.min(active.since, routing.proxiedSince ?? Infinity);
  const graceUntil = Math.max(proxiedSince, idle.servedAt) + settings.gracePeriodMs;
  if (now < graceUntil || routing.mode !== 'Proxy') return wait(0, 'grace-period', graceUntil);

  const probed =
    probePassedAt !== undefined && probePassedAt >= Math.max(idle.servedAt, now - PROBE_VALID_MS);
  return probed || !settings.scraped ? zero('at-zero') : wait(0, 'awaiting-activator');
}

/** The next step for a revision that needs no pods. */
export function towardZero(settings: RevisionSettings, idle: Idle, now: number): Step {
  switch (idle.active.status) {
    case 'Unknown':
      return whileActivating(settings, idle, now);
    case 'False':
      return whileInactive(settings, idle, now);
    case 'True': {
      const until = idle.active.since + settings.stableWindowMs;
      if (now < until) return { want: 1, replicas: 1, reason: 'recently-active', until };
      // This turns Active to False and the ServerlessService to Proxy.
      return wait(0, 'grace-period', now);
    }
  }
}
