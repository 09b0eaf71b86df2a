// The bound on what warm pods cost. Knative's arithmetic runs beside the policy on the same load.
// Idle pods may take the workload's pod time only to `warm-budget` above what that would use.
import type { WorkloadSettings } from '../../../config/types.ts';
import { notePeak, peakOf, type Peaks } from '../../load/recent-peak.ts';
import { type DeepReadonly, NEVER } from '../../plain.ts';
import { evaluateKnative, KNATIVE, type KnativeMemory } from '../knative.ts';
import { type Moment, mostPods } from '../policy.ts';
import { isOverdue, type StartTime } from './start-time.ts';
import { BUDGET_FADE, PRICE_FACTOR, UNNOTICED_WAIT_SECONDS } from './tuning.ts';

/** Sums that fade with each second in which the workload has pods. */
export interface Account {
  /** The pod-seconds that may still be spent. */
  balance: number;
  /** Knative's pod-seconds, and the request-seconds that would wait if no pod were kept warm. */
  podSeconds: number;
  waiting: number;
}

/** Knative's arithmetic, and the pods that it has now. */
export interface Reference {
  readonly knative: KnativeMemory;
  knativePods: number;
}

export interface Budget extends Account, Reference {
  /** Its recent counts, negated. */
  readonly knativeLows: Peaks;
  /** The last second in which Knative would have had a request but no ready pod. */
  coldAt: number;
  /** The last second in which pods were overdue. */
  overdueAt: number;
}

export const createBudget = (moment: Moment): Budget => ({
  balance: 0,
  podSeconds: 0,
  waiting: 0,
  knative: KNATIVE.start(moment),
  knativePods: moment.fleet.ready,
  knativeLows: [],
  coldAt: NEVER,
  overdueAt: NEVER,
});

const withinBounds = (settings: WorkloadSettings, pods: number): number =>
  Math.min(Math.max(pods, settings.minScale), mostPods(settings));

/** Takes in a second that has ended, in which the policy asked for `pods`. */
export function settleSecond(
  budget: Budget,
  moment: Moment,
  start: DeepReadonly<StartTime>,
  { pods, waiting }: { pods: number; waiting: number },
): void {
  const { settings, second, reading } = moment;
  const windowSeconds = settings.stableWindowMs / 1000;
  const replicas = budget.knativePods;
  notePeak(budget.knativeLows, second, -replicas, start.seconds);
  const ready = -(peakOf(budget.knativeLows, second, start.seconds)?.value ?? 0);
  const wanted = evaluateKnative(budget.knative, moment, { ready, replicas }).pods;
  if (ready === 0 && (replicas > 0 || wanted > 0)) budget.coldAt = second;
  const least = second - budget.coldAt < windowSeconds ? 1 : 0;
  budget.knativePods = withinBounds(settings, Math.max(wanted, least));

  // The queue of one slow start would otherwise pay for hours of idle pods.
  if (isOverdue(start, second)) budget.overdueAt = second;
  if (second - budget.overdueAt < 2 * windowSeconds || pods + budget.knativePods === 0) return;
  const earned = budget.knativePods * (1 + settings.warmBudget) - withinBounds(settings, pods);
  budget.balance = budget.balance * BUDGET_FADE + earned;
  budget.podSeconds = budget.podSeconds * BUDGET_FADE + budget.knativePods;
  budget.waiting =
    budget.waiting * BUDGET_FADE + waiting + reading.requests * UNNOTICED_WAIT_SECONDS;
}

/** The most pods that the budget can keep for this long. */
export function affordablePods(
  budget: DeepReadonly<Budget>,
  settings: WorkloadSettings,
  seconds: number,
): number {
  const earned = budget.knativePods * (1 + settings.warmBudget);
  return Math.floor(earned + Math.max(0, budget.balance) / seconds);
}

/** The pod-seconds that a request-second of waiting is worth: the budget, spread over all waiting. */
export const priceOfWaiting = (
  { podSeconds, waiting }: Readonly<Account>,
  settings: WorkloadSettings,
): number => (waiting > 0 ? (PRICE_FACTOR * settings.warmBudget * podSeconds) / waiting : 0);
