// Every workload's account, and the series of their totals.
import type { Plan } from '../../autoscaler/plan.ts';
import type { View } from '../../autoscaler/view.ts';
import type { Metrics } from '../../runtime/metrics.ts';
import type { Figures, Period, WorkloadFigures } from '../snapshot.ts';
import type { Workload } from '../workload.ts';
import { Account, isAgreed, type Observation, warmPodsOf } from './account.ts';
import { ObservationBuffer } from './buffer.ts';
import { Ledger } from './ledger.ts';

// How often accounts are brought up to date whose workloads are at zero while their twins are not.
const ADVANCE_EVERY_SECONDS = 10;
// A workload with pods is observed more often than this, which advances its account.
const QUIET_SECONDS = 3;
/** The row for workloads whose own accounts were forgotten. No namespace has this name. */
const FORGOTTEN = {
  namespace: '(deleted)',
  name: '(deleted)',
  policy: 'adaptive',
  limited: true,
  warmBudget: 0,
  forgotten: true,
} as const;

interface Named {
  readonly namespace: string;
  readonly name: string;
  readonly buffer: ObservationBuffer;
}

function observationOf(workload: Workload, view: View, plan: Plan, now: number): Observation {
  const { settings, memory, objects } = workload;
  const { ready } = objects.pods;
  const {
    known = false,
    concurrency = 0,
    requests = 0,
  } = settings.plain ? {} : (memory?.load.reading ?? {});
  // A reading that is filled in outlasts the last pod.
  const isStale = !known && ready === 0;
  return {
    second: Math.floor(now / 1000),
    settings,
    replicas: objects.deployment?.replicas ?? 0,
    ready,
    concurrency: isStale ? 0 : concurrency,
    requests: isStale ? 0 : requests,
    known: known || ready === 0,
    isNew: !view.initialized,
    comparable:
      view.initialized &&
      !(view.blocked || settings.paused || settings.plain || settings.appMetrics),
    agreed: isAgreed(memory),
    pod: objects.pods.readyPods[0],
    warm: plan.heldPods > 0 ? warmPodsOf(plan) : undefined,
  };
}

function totalsIn(metrics: Metrics): (figures: Figures) => void {
  const pair = (what: string, help: string, ours: keyof Figures, knative: keyof Figures) => {
    const counter = metrics.counterBy({
      name: `tidegate_report_${what}_total`,
      help: `${help} Live, Knative's is an estimate; in a shadow, tidegate's is.`,
      label: 'autoscaler',
      values: ['tidegate', 'knative'],
    });
    return (figures: Figures): void => {
      counter.add('tidegate', figures[ours]);
      counter.add('knative', figures[knative]);
    };
  };
  const pairs = [
    pair('pod_seconds', 'Pod time.', 'podSeconds', 'knativePodSeconds'),
    pair('cpu_seconds', 'Pod time, times the cores requested.', 'cpuSeconds', 'knativeCpuSeconds'),
    pair('gpu_seconds', 'Pod time, times the GPUs requested.', 'gpuSeconds', 'knativeGpuSeconds'),
    pair(
      'wait_seconds',
      'Time that requests waited for a pod.',
      'waitSeconds',
      'knativeWaitSeconds',
    ),
    pair(
      'cold_starts',
      'Times that a request found no ready pod.',
      'coldStarts',
      'knativeColdStarts',
    ),
  ];
  return (figures) => pairs.forEach((add) => add(figures));
}

export class Accounts {
  readonly #shadow: boolean;
  readonly #onBooked: (figures: Figures) => void;
  readonly #accounts = new Map<string, Named>();
  readonly #forgotten = new Ledger();
  #advancedAt = 0;

  constructor(metrics: Metrics, shadow: boolean) {
    this.#shadow = shadow;
    this.#onBooked = totalsIn(metrics);
  }

  /** Returns the workload's buffer, if it has an account. */
  note(workload: Workload, view: View, plan: Plan, now: number): ObservationBuffer | undefined {
    const observation = observationOf(workload, view, plan, now);
    let buffer = this.#accounts.get(workload.key)?.buffer;
    if (!buffer) {
      // A workload that stays at zero costs no memory.
      if (observation.replicas + observation.requests === 0) return undefined;
      const { subject } = workload.objects;
      const account = new Account(observation, this.#shadow, this.#onBooked);
      buffer = new ObservationBuffer(account, observation.second, this.#accounts.size);
      this.#accounts.set(workload.key, {
        namespace: subject.namespace,
        name: workload.kind.nameOf(subject),
        buffer,
      });
    }
    buffer.add(observation);
    return buffer;
  }

  close(key: string, now: number): void {
    this.#accounts
      .get(key)
      ?.buffer.drain()
      .close(Math.floor(now / 1000));
  }

  /** Its figures stay in the totals. */
  forget(key: string): void {
    const ledger = this.#accounts.get(key)?.buffer.drain().ledger;
    if (ledger) this.#forgotten.merge(ledger);
    this.#accounts.delete(key);
  }

  sweep(now: number): void {
    const second = Math.floor(now / 1000);
    if (second - this.#advancedAt < ADVANCE_EVERY_SECONDS) return;
    this.#advancedAt = second;
    for (const { buffer } of this.#accounts.values()) {
      if (second - buffer.observedAt < QUIET_SECONDS) continue;
      const account = buffer.drain();
      if (!account.settled) account.advance(second);
    }
  }

  read(period: Period, now: number): WorkloadFigures[] {
    const rows = Array.from(
      this.#accounts.values(),
      ({ namespace, name, buffer }): WorkloadFigures => {
        const account = buffer.drain();
        const { policy, containerConcurrency, warmBudget } = account.settings;
        return {
          namespace,
          name,
          policy,
          limited: containerConcurrency > 0,
          warmBudget,
          ...account.read(period, now),
        };
      },
    );
    rows.push({ ...FORGOTTEN, ...this.#forgotten.read(period, now) });
    return rows.filter((row) => row.podSeconds + row.knativePodSeconds + row.requests > 0);
  }
}
