// What is run, which of its figures are compared, and the ratio that each must not exceed.
import { spike, steady, wake, wakeStorm } from './scenarios.ts';
import type { Scenario } from './scenarios.ts';

export interface Row {
  readonly figure: string;
  readonly label: string;
  readonly unit: string;
  readonly target: number;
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
    rows: [{ figure: 'medianMs', label: 'One wake from zero, median', unit: 'ms', target: 2 }],
  },
  {
    name: 'wake-storm',
    scenario: wakeStorm,
    revisions: 200,
    rows: [{ figure: 'p99Seconds', label: 'All wake at once, p99', unit: 's', target: 1 / 8 }],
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
    scenario: steady('none'),
    revisions: 300,
    rows: [
      { ...cpu, target: 0.6 },
      { ...memory, target: 1 },
    ],
  },
  {
    name: 'steady-mesh',
    scenario: steady('strict'),
    revisions: 300,
    rows: [{ ...cpu, target: 0.25 }],
  },
  {
    name: 'steady-large',
    scenario: steady('none'),
    revisions: 1000,
    rows: [
      { ...cpu, target: 0.4 },
      { ...memory, target: 0.6 },
      { figure: 'adoptSeconds', label: 'Time to adopt all', unit: 's', target: 1 / 5 },
    ],
  },
];
