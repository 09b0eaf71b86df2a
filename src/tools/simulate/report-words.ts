// What the page of `simulate` tells a reader who has not run it.
import { formatDuration } from '../../config/go-values.ts';
import type { Policy } from '../../config/types.ts';
import { describeConditions } from './conditions.ts';
import { DEFAULT_SPREAD } from './model.ts';
import { describeTraffic, type Comparison, type MEASURES } from './report.ts';

export type Term = readonly [name: string, text: string];

export const INTRODUCTION =
  'An autoscaler chooses how many pods (copies of a service) run. Too few make requests wait, and ' +
  'too many cost money. Here the same traffic is replayed under each policy of tidegate, an ' +
  'autoscaler for Knative Serving.';

export const MODEL_LIMITS =
  "These figures are estimates. The decisions come from tidegate's own code, but the service is a " +
  'model: pods never fail, and a busy pod is no slower than an idle one. Requests turn slow, pods ' +
  'wait for a node and clients retry only if the inputs list that under Conditions. Use the ' +
  'figures to compare policies and settings, not to predict latency.';

export const POLICIES: Readonly<Record<Policy, string>> = {
  knative:
    "The arithmetic of Knative's own autoscaler. It follows the average load, and a shorter average when load jumps.",
  adaptive:
    "tidegate's default. It adds pods for queued requests at once, " +
    'keeps idle pods just after a peak and longer where load has tended to come back, ' +
    'and starts pods ahead of a burst that repeats on time. The setting tidegate.warm-budget-percentage limits ' +
    'how much more pod time than knative it may spend on such pods.',
};

export const MEANINGS: Readonly<Record<(typeof MEASURES)[number][1], string>> = {
  podSeconds:
    'The cost: pods summed over time, starting and draining ones included. Lower is better.',
  podStarts: 'How often a pod was started. Lower is better.',
  peakPods: 'The most pods at once, which the cluster needs room for. Lower is better.',
  queuedSeconds:
    'The time spent waiting for a free pod, summed over all requests. Lower is better.',
  waitedShare: 'The share of requests that could not start at once. Lower is better.',
  requests:
    'The requests sent. They differ only if clients wait for each answer; then higher is better.',
};

function compare(value: number, base: number, what: string): string {
  // The table rounds to whole seconds, and a ratio to less than one would be noise.
  if (Math.round(value) === Math.round(base)) return `the same ${what}`;
  if (Math.round(base) === 0) return `more ${what}`;
  const percent = Math.round(100 * Math.abs(value / base - 1));
  if (percent === 0) return `about the same ${what}`;
  if (value > base) return `${percent.toLocaleString('en-US')}% more ${what}`;
  return `${percent === 100 && Math.round(value) > 0 ? 'over 99' : percent}% less ${what}`;
}

/** The result in one sentence, if there are two policies to compare. */
export function verdictOf({ runs: [base, other] }: Comparison): string | undefined {
  if (!base || !other) return undefined;
  const cost = compare(other.outcome.podSeconds, base.outcome.podSeconds, 'pod time');
  const wait = compare(other.outcome.queuedSeconds, base.outcome.queuedSeconds, 'waiting');
  return `Compared with ${base.policy}, ${other.policy} has ${cost} and ${wait}.`;
}

/** Every input but the settings, so that the run can be judged and repeated. */
export function inputsOf(comparison: Comparison): Term[] {
  const { simulation, options } = comparison;
  const { serviceTimeMs, serviceTimeSpread = DEFAULT_SPREAD, startDelayMs, settings } = simulation;
  const { values, series, gaps, step, timeUnit, decimal, dateOrder, config = [] } = options;
  const reading = {
    values,
    series,
    gaps,
    step: step && formatDuration(step),
    'time-unit': timeUnit,
    decimal,
    'date-order': dateOrder,
  };
  const flags = Object.entries(reading).flatMap(([flag, value]) =>
    value === undefined ? [] : [`--${flag} ${value}`],
  );
  const terms: Term[] = [
    ['Traffic', describeTraffic(comparison).join(' ')],
    ['Trace read with', flags.join(' ')],
    ['Service time', `${formatDuration(serviceTimeMs)} to serve a request, on average`],
    ['Service time spread', `${serviceTimeSpread}, the standard deviation of its logarithm`],
    ['Concurrency', `${settings.containerConcurrency || 'Unlimited'} at once in each pod`],
    ['Start delay', `${formatDuration(startDelayMs)} until a new pod is ready`],
    [
      'Clients',
      simulation.closedLoop
        ? 'Closed loop: each waits for its answer before it sends again'
        : 'Open loop: requests arrive however long others wait',
    ],
    ['Conditions', describeConditions(options).join('; ')],
    ['Seed', `${simulation.seed}, for the random noise`],
    ['Manifests', config.join(', ')],
  ];
  return terms.filter(([, text]) => text !== '');
}

export const settingsOf = ({ origins, changed }: Comparison): Term[] =>
  origins.map(({ key, value }) => [
    key,
    changed.some((one) => one.key === key) ? `${value} (set for this run)` : value,
  ]);
