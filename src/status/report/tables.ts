// A report's tables as cells of text, for the terminal and the page. The first row has the titles.
import type { Figures } from '../../controller/snapshot.ts';
import { amount, changeOf, duration } from '../words.ts';
import { PERIODS, type Report } from './report.ts';

export type Grouping = 'workload' | 'namespace';

interface Pair {
  readonly title: string;
  readonly ours: keyof Figures;
  readonly knative: keyof Figures;
  readonly per: number;
}

const PAIRS: readonly Pair[] = [
  { title: 'Pod-hours', ours: 'podSeconds', knative: 'knativePodSeconds', per: 3600 },
  { title: 'CPU-hours', ours: 'cpuSeconds', knative: 'knativeCpuSeconds', per: 3600 },
  { title: 'GPU-hours', ours: 'gpuSeconds', knative: 'knativeGpuSeconds', per: 3600 },
  { title: 'Waiting (s)', ours: 'waitSeconds', knative: 'knativeWaitSeconds', per: 1 },
  { title: 'Cold starts', ours: 'coldStarts', knative: 'knativeColdStarts', per: 1 },
];
const WARMTH = [
  { title: 'Holds', cost: 'holdPodSeconds', saved: 'holdSavedSeconds' },
  { title: 'Pre-warming', cost: 'prewarmPodSeconds', saved: 'prewarmSavedSeconds' },
] as const;

const figure = (value: number): string => amount(Number(value.toFixed(3)));

/** CPU and GPUs are left out if no pod requests any. */
const pairsOf = ({ total }: Report): Pair[] =>
  PAIRS.filter(
    ({ ours, knative, per }) => per === 1 || (total && total[ours] + total[knative] > 0),
  );

function cellsOf({ estimated }: Report, row: Figures, { ours, knative, per }: Pair): string[] {
  // In a shadow, the live autoscaler's waiting is inferred too.
  const isInferred = estimated === 'knative' || ours === 'waitSeconds';
  return [
    (estimated === 'tidegate' ? '~' : '') + figure(row[ours] / per),
    (isInferred ? '~' : '') + figure(row[knative] / per),
  ];
}

export const titleOf = ({ period, from, to, estimated }: Report): string =>
  `${PERIODS[period]} (${duration(to - from)} recorded), ${estimated === 'tidegate' ? 'as forecast by a shadow' : 'live'}`;

export function totalsTable(report: Report): string[][] {
  const { total } = report;
  if (!total) return [];
  const rows = pairsOf(report).map((pair) => [
    pair.title,
    ...cellsOf(report, total, pair),
    changeOf(total[pair.ours], total[pair.knative]),
  ]);
  return [['', 'tidegate', 'Knative', 'Change'], ...rows];
}

/** What warm pods cost and bought in total, as sentences. */
export const warmthOf = ({ total, estimated }: Report): string[] =>
  WARMTH.flatMap(({ title, cost, saved }) =>
    total?.[cost]
      ? `${title} cost ${estimated === 'tidegate' ? '~' : ''}${figure(total[cost] / 3600)} pod-hours ` +
        `and prevented ~${figure(total[saved])} s of waiting.`
      : [],
  );

export const LEGEND =
  'Pairs are tidegate / Knative. For holds and pre-warming, they are pod-hours spent / seconds of waiting prevented.';

export function rowsTable(report: Report, by: Grouping): string[][] {
  const pairs = pairsOf(report);
  const warmth = WARMTH.filter(({ cost }) => report.total?.[cost]);
  const named =
    by === 'workload'
      ? report.workloads.map((row) => [`${row.namespace}/${row.name}`, row] as const)
      : report.namespaces.map((row) => [row.namespace, row] as const);
  const rows = named.map(([name, row]) => [
    name,
    ...pairs.map((pair) => cellsOf(report, row, pair).join(' / ')),
    ...warmth.map(({ cost, saved }) =>
      row[cost] ? `${figure(row[cost] / 3600)} / ~${figure(row[saved])}` : '-',
    ),
  ]);
  const first = by === 'workload' ? 'Workload' : 'Namespace';
  return [[first, ...[...pairs, ...warmth].map(({ title }) => title)], ...rows];
}
