// What is run, which of its figures are compared, and the ratio that each must not exceed.
import { spike, steady, wake, wakeStorm } from './scenarios.ts';
import type { Scenario } from './scenarios.ts';

export interface Row {
  readonly figure: string;
  readonly label: string;
  readonly unit: string;
  readonly target: number;
  /** Another figure of the subject's run to compare with, in place of the peer's. */
  readonly against?: string;
}

export interface Run {
  readonly name: string;
  readonly scenario: Scenario;
  readonly revisions: number;
  readonly rows: readonly Row[];
}

const cpu = { figure: 'milliCores', label: 'CPU', unit: 'millicores' };
const memory = { figure: 'rssMiB', label: 'Memory', unit: 'MiB' };

export const RUNS: readonly Run[] = [
  {
    name: 'wake',
    scenario: wake,
    revisions: 20,
    rows: [{ figure: 'medianMs', label: 'One wake from zero, median', unit: 'ms', target: 1 }],
  },
  {
    name: 'wake-storm',
    scenario: wakeStorm,
    revisions: 200,
    rows: [
      { figure: 'p99Seconds', label: 'All wake at once, p99', unit: 's', target: 1 / 8 },
      {
        figure: 'p99Seconds',
        label: 'The same, against patches alone',
        unit: 's',
        target: 1.15,
        against: 'directP99Seconds',
      },
    ],
  },
  {
    name: 'spike',
    scenario: spike,
    revisions: 3,
    rows: [
      { figure: 'firstStepSeconds', label: 'First scale-up, median', unit: 's', target: 1 },
      { figure: 'to90PodsSeconds', label: 'From 1 pod to 90, median', unit: 's', target: 1 },
    ],
  },
  {
    name: 'steady',
    scenario: steady({}),
    revisions: 300,
    rows: [
      { ...cpu, target: 0.6 },
      { ...memory, target: 1 },
    ],
  },
  {
    name: 'steady-mesh',
    scenario: steady({ mesh: 'strict' }),
    revisions: 300,
    rows: [{ ...cpu, target: 0.25 }],
  },
  {
    name: 'steady-large',
    scenario: steady({}),
    revisions: 1000,
    rows: [
      { ...cpu, target: 0.4 },
      { ...memory, target: 0.6 },
      { figure: 'adoptSeconds', label: 'Time to adopt all', unit: 's', target: 1 / 5 },
    ],
  },
  {
    name: 'uneven-proxied',
    scenario: steady({ noise: 0.5, proxied: true, adopted: true }),
    revisions: 1000,
    rows: [
      { ...cpu, target: 0.08 },
      { ...memory, target: 0.42 },
    ],
  },
  {
    name: 'uneven-direct',
    scenario: steady({ noise: 0.5, adopted: true }),
    revisions: 1000,
    rows: [
      { ...cpu, target: 0.16 },
      { ...memory, target: 0.42 },
    ],
  },
];
