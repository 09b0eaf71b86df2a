// A PodAutoscaler's status, which the Revision controller reads and our waits are measured from.
import type { Condition, Observations, ScalerStatus, Step } from './plan.ts';

export const EMPTY_STATUS: ScalerStatus = {
  observedGeneration: 0,
  serviceName: '',
  metricsServiceName: '',
  actualScale: undefined,
  desiredScale: undefined,
  conditions: [],
};

export type Verdict = Pick<Condition, 'status' | 'reason' | 'message'>;

export const TRUE: Verdict = { status: 'True', reason: '', message: '' };
const UNKNOWN: Verdict = { status: 'Unknown', reason: '', message: '' };
const NO_TRAFFIC: Verdict = {
  status: 'False',
  reason: 'NoTraffic',
  message: 'No requests are arriving.',
};
export const TIMED_OUT: Verdict = {
  status: 'False',
  reason: 'TimedOut',
  message: 'Pods did not become ready within the progress deadline.',
};
const QUEUED: Verdict = {
  status: 'Unknown',
  reason: 'Queued',
  message: 'Requests wait while pods start.',
};
const NO_TARGET: Verdict = {
  status: 'Unknown',
  reason: 'NewObservedGenFailure',
  message: 'The scale target is not a Deployment of a revision, or does not exist.',
};

export const conditionOf = (status: ScalerStatus, type: string): Condition | undefined =>
  status.conditions.find((condition) => condition.type === type);

export const isInitialized = (status: ScalerStatus): boolean =>
  conditionOf(status, 'ScaleTargetInitialized')?.status === 'True';

const agrees = (a: Verdict, b: Verdict): boolean =>
  a.status === b.status && a.reason === b.reason && a.message === b.message;

/** The old condition if it says the same, so that its transition time stands. */
export function transition(
  old: Condition | undefined,
  type: string,
  verdict: Verdict,
  now: number,
): Condition {
  if (old && agrees(old, verdict)) return old;
  const { status, reason, message } = verdict;
  return { type, status, reason, message, since: Math.floor(now / 1000) * 1000 };
}

/** What one pass knows beyond the observations. */
export interface Pass {
  readonly before: ScalerStatus;
  readonly step: Step;
  readonly ready: number;
  /** The ready pods needed to be active. */
  readonly threshold: number;
}

function activeVerdict(pass: Pass, seen: Observations, old: Condition | undefined): Verdict {
  const { step, ready, threshold } = pass;
  if (seen.foreign) {
    const message = `Another owner controls the ${seen.foreign} of this name.`;
    return { status: 'False', reason: 'NotOwned', message };
  }
  const inactive = old?.status === 'False' && old.reason !== 'NotOwned';
  if (step.want === 0 || threshold === 0 || (step.want === undefined && inactive)) {
    if (step.reason === 'activation-timed-out' && !inactive) return TIMED_OUT;
    // Keeping the old verdict keeps `TimedOut` visible until the next request.
    return inactive ? old : NO_TRAFFIC;
  }
  if (ready >= threshold) return TRUE;
  // Knative words its message differently, which is no reason to restart the progress deadline.
  return old?.reason === QUEUED.reason ? old : QUEUED;
}

function routeVerdict({ routing }: Observations, old: Condition | undefined): Verdict {
  if (routing?.privateServiceName && routing.ready) return TRUE;
  const message = routing?.privateServiceName
    ? routing.message
    : (old?.reason === 'NotReady' && old.message) || 'The private Service does not exist yet.';
  return { status: 'Unknown', reason: 'NotReady', message };
}

function readyVerdict(step: Step, parts: readonly Condition[]): Verdict {
  if (step.reason === 'no-target') return NO_TARGET;
  return (
    parts.find((part) => part.status === 'False') ??
    parts.find((part) => part.status === 'Unknown') ??
    TRUE
  );
}

export function nextStatus(pass: Pass, seen: Observations, now: number): ScalerStatus {
  const { before, step, ready, threshold } = pass;
  const next = (type: string, judge: (old: Condition | undefined) => Verdict): Condition => {
    const old = conditionOf(before, type);
    return transition(old, type, judge(old), now);
  };
  const routing = seen.routing?.privateServiceName && !seen.foreign ? seen.routing : undefined;
  const serviceName = routing?.serviceName ?? before.serviceName;

  const active = next('Active', (old) => activeVerdict(pass, seen, old));
  const routed = next('SKSReady', (old) => routeVerdict(seen, old));
  // At initial scale 0 this must turn True in the write that first names the Service:
  // the Revision controller fails a revision that has the name, is inactive and lacks it.
  const initialized = next('ScaleTargetInitialized', (old) =>
    old?.status === 'True' || (ready >= threshold && serviceName !== '') ? TRUE : UNKNOWN,
  );
  const overall = next('Ready', () => readyVerdict(step, [active, routed, initialized]));
  return {
    observedGeneration: seen.generation,
    serviceName,
    metricsServiceName: routing?.privateServiceName ?? before.metricsServiceName,
    actualScale: ready,
    desiredScale: step.want ?? before.desiredScale ?? -1,
    conditions: [active, overall, routed, initialized],
  };
}

export function sameStatus(a: ScalerStatus, b: ScalerStatus): boolean {
  return (
    a.observedGeneration === b.observedGeneration &&
    a.serviceName === b.serviceName &&
    a.metricsServiceName === b.metricsServiceName &&
    a.actualScale === b.actualScale &&
    a.desiredScale === b.desiredScale &&
    a.conditions.length === b.conditions.length &&
    a.conditions.every((ours) => {
      const theirs = conditionOf(b, ours.type);
      return theirs !== undefined && theirs.since === ours.since && agrees(ours, theirs);
    })
  );
}
