// The one setting that would most probably serve a workload better, where its figures show one.
import type { WorkloadFigures } from '../../controller/snapshot.ts';
import { amount, changeOf } from '../words.ts';

export interface Advice {
  readonly namespace: string;
  readonly name: string;
  /** An annotation. */
  readonly setting: string;
  readonly why: string;
}

// Smaller differences are within the model's error, or not worth a person's time.
const MATTERS = { share: 0.2, podSeconds: 600, waitSeconds: 60 };
// Warm pods that prevent less waiting than a second for each of their minutes.
const POOR_RETURN = 1 / 60;
// A workload that has spent this share of its warm budget was probably held back by it.
const SPENT = 0.8;

const exceeds = (a: number, b: number, least: number): boolean =>
  a - b >= Math.max(least, b * MATTERS.share);

/** Whether `a` is clearly better in one respect, and not clearly worse in the other. */
function beats(a: { pods: number; wait: number }, b: typeof a): boolean {
  const worse = (x: typeof a, y: typeof a): boolean =>
    exceeds(x.pods, y.pods, MATTERS.podSeconds) || exceeds(x.wait, y.wait, MATTERS.waitSeconds);
  return worse(b, a) && !worse(a, b);
}

function choose(
  row: WorkloadFigures,
  shadow: boolean,
): Pick<Advice, 'setting' | 'why'> | undefined {
  const ours = { pods: row.podSeconds, wait: row.waitSeconds };
  const instead = (policy: string, other: typeof ours): ReturnType<typeof choose> => ({
    setting: `tidegate.dev/policy: ${policy}`,
    why: `Estimated change in pod time: ${changeOf(other.pods, ours.pods)}. In waiting: ${changeOf(other.wait, ours.wait)}.`,
  });
  const isPoor = (podSeconds: number, saved: number): boolean =>
    exceeds(ours.pods, ours.pods - podSeconds, MATTERS.podSeconds) &&
    saved < podSeconds * POOR_RETURN;
  const poor = (what: string, podSeconds: number, saved: number): string =>
    `${what} cost ${amount(podSeconds / 3600)} pod-hours and prevented about ${amount(saved)} s of waiting.`;

  if (row.cappedWaitSeconds >= Math.max(MATTERS.waitSeconds, ours.wait / 2)) {
    const why = `${Math.round((100 * row.cappedWaitSeconds) / ours.wait)}% of its waiting was with max-scale pods ready.`;
    return { setting: 'a higher autoscaling.knative.dev/max-scale', why };
  }
  if (isPoor(row.prewarmPodSeconds, row.prewarmSavedSeconds)) {
    return {
      setting: 'tidegate.dev/prewarm: "false"',
      why: poor('Pre-warming', row.prewarmPodSeconds, row.prewarmSavedSeconds),
    };
  }
  // A budget of 0 still keeps warm pods, up to the pod time of Knative's arithmetic.
  const isOver = exceeds(ours.pods, row.knativePodSeconds, MATTERS.podSeconds);
  if (row.warmBudget > 0 && isOver && isPoor(row.holdPodSeconds, row.holdSavedSeconds)) {
    return {
      setting: 'tidegate.dev/warm-budget-percentage: "0"',
      why: poor('Holds', row.holdPodSeconds, row.holdSavedSeconds),
    };
  }
  const knative = { pods: row.knativePodSeconds, wait: row.knativeWaitSeconds };
  const adaptive = {
    pods: ours.pods + row.adaptivePodSeconds,
    wait: ours.wait + row.adaptiveWaitSeconds,
  };
  if (row.policy === 'adaptive')
    return beats(knative, ours) ? instead('knative', knative) : largerBudget(row);
  return !shadow && beats(adaptive, ours) ? instead('adaptive', adaptive) : undefined;
}

/** For a workload whose warm pods pay off and have used up their budget, while requests still wait. */
function largerBudget(row: WorkloadFigures): ReturnType<typeof choose> {
  const cost = row.holdPodSeconds + row.prewarmPodSeconds;
  const saved = row.holdSavedSeconds + row.prewarmSavedSeconds;
  const isSpent = row.podSeconds >= row.knativePodSeconds * (1 + row.warmBudget * SPENT);
  const paysOff = saved >= Math.max(MATTERS.waitSeconds, cost * POOR_RETURN);
  const waits = row.waitSeconds >= Math.max(MATTERS.waitSeconds, saved * MATTERS.share);
  if (row.warmBudget === 0 || !isSpent || !paysOff || !waits) return undefined;
  const percent = Math.round(100 * row.warmBudget);
  return {
    setting: `tidegate.dev/warm-budget-percentage: "${2 * percent}"`,
    why:
      `Its budget of ${percent}% is spent. ` +
      `Warm pods prevented about ${amount(saved)} s of waiting, and ${amount(row.waitSeconds)} s were left.`,
  };
}

export function adviceFor(row: WorkloadFigures, shadow: boolean): Advice | undefined {
  const advice = row.forgotten ? undefined : choose(row, shadow);
  return advice && { namespace: row.namespace, name: row.name, ...advice };
}
