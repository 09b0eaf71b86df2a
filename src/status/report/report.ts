// The replicas' statements as one report: by workload, by namespace and in total.
// This folder also runs in the browser.
import type { Figures, Period, WorkloadFigures } from '../../controller/snapshot.ts';
import { keyOf } from '../../protocol/stat.ts';
import type { Stated } from '../answers.ts';
import { compareNames, counted } from '../words.ts';
import { type Advice, adviceFor } from './advice.ts';

export const PERIODS: Readonly<Record<Period, string>> = {
  hour: 'Last hour',
  day: 'Last day',
  all: 'Since the start',
};

export const isPeriod = (text: string): text is Period => Object.hasOwn(PERIODS, text);

export interface Report {
  readonly period: Period;
  readonly from: number;
  readonly to: number;
  /** Whose figures come from the model. The other's are measured. */
  readonly estimated: 'knative' | 'tidegate';
  /** Undefined if no workload had a pod. */
  readonly total: Figures | undefined;
  /** Both lists begin with the most pod time. */
  readonly namespaces: readonly (Figures & { readonly namespace: string })[];
  readonly workloads: readonly WorkloadFigures[];
  readonly advice: readonly Advice[];
  /** Where the estimates do not hold. */
  readonly notes: readonly string[];
}

function plus<T extends Figures>(a: T, b: Figures): T {
  const sums = Object.entries(a).map(([name, value]: [string, unknown]) => [
    name,
    typeof value === 'number' && name !== 'warmBudget'
      ? Number((value + b[name as keyof Figures]).toFixed(2))
      : value,
  ]);
  return Object.fromEntries(sums) as T;
}

function sumBy<T extends Figures>(rows: readonly T[], groupOf: (row: T) => string): T[] {
  const groups = new Map<string, T>();
  for (const row of rows) {
    const sum = groups.get(groupOf(row));
    groups.set(groupOf(row), sum ? plus(sum, row) : row);
  }
  return [...groups.values()].sort(
    (a, b) => b.podSeconds - a.podSeconds || compareNames(groupOf(a), groupOf(b)),
  );
}

/** A workload that moved between replicas has a part of its figures with each. */
export function reportOf(parts: readonly [Stated, ...Stated[]], namespace?: string): Report {
  const [{ period, shadow, now }] = parts;
  const rows = parts
    .flatMap((part) => part.workloads)
    .filter((row) => row.namespace === (namespace ?? row.namespace));
  const workloads = sumBy(rows, keyOf);
  const unnamed = workloads.map(
    ({
      name: _name,
      policy: _policy,
      limited: _limited,
      warmBudget: _warmBudget,
      forgotten: _forgotten,
      ...rest
    }) => rest,
  );
  const namespaces = sumBy(unnamed, (row) => row.namespace);
  const [total] = sumBy(
    namespaces.map(({ namespace: _namespace, ...figures }) => figures),
    () => '',
  );
  return {
    period,
    from: Math.min(...parts.map(({ from }) => from)),
    to: now,
    estimated: shadow ? 'tidegate' : 'knative',
    total,
    namespaces,
    workloads,
    advice: workloads.flatMap((workload) => adviceFor(workload, shadow) ?? []),
    notes: total ? notesOn(workloads, total, shadow) : [],
  };
}

function notesOn(workloads: readonly WorkloadFigures[], total: Figures, shadow: boolean): string[] {
  const model = shadow ? 'the adaptive policy' : "Knative's arithmetic";
  const notes = [
    `~ marks an estimate: the measured arrivals, replayed through ${model} with pods that start as fast as the real ones.`,
    'Estimates do not hold where more pods would have found no node, nor for clients that wait for each answer or retry: ' +
      'the side with fewer pods then looks far worse than it would be.',
    'Waiting is in request-seconds. It comes from means over a second, so it misses shorter queues.',
  ];
  if (shadow) {
    notes.push(
      "A shadow cannot see the activator's queue. " +
        'It infers the waiting on both sides from what pods serve and from the pods that Knative asks for.',
    );
  }
  const about = (test: (row: WorkloadFigures) => boolean, note: string): void => {
    const count = workloads.filter(test).length;
    if (count > 0) notes.push(`For ${counted(count, 'workload')} ${note}`);
  };
  about(
    (row) => !row.limited && row.waitSeconds + row.knativeWaitSeconds >= 1,
    'without a containerConcurrency, requests past the target count as waiting. Its pods may have served them at once.',
  );
  about(
    (row) => row.policy === 'knative',
    shadow
      ? 'set to the knative policy, the estimate is for the adaptive one.'
      : 'on the knative policy, both sides are the same.',
  );
  const share = Math.round(
    (100 * total.uncomparedPodSeconds) / (shadow ? total.knativePodSeconds : total.podSeconds),
  );
  if (share > 0) {
    notes.push(
      `${share}% of the pod time counts the same on both sides: ` +
        'the load was unknown, pods were stuck, or the workload was new, paused or scaled on application metrics.',
    );
  }
  return notes;
}
