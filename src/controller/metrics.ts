import type { Plan } from '../autoscaler/plan.ts';
import { type Reason, REASONS } from '../autoscaler/reasons.ts';
import type { Counter, LabelledCounter, Metrics } from '../runtime/metrics.ts';
import type { Workload } from './workload.ts';

/** The controller's process-wide series. */
export class ControllerMetrics {
  readonly unusedStats: LabelledCounter<'unknown-revision' | 'too-many-activators' | 'queue-full'>;
  readonly faults: Counter;
  readonly expiredStaleHolds: Counter;
  readonly #decisions: Counter;
  readonly #heldSeconds: Counter;
  readonly #warmBursts: Counter;

  constructor(metrics: Metrics, workloads: ReadonlyMap<string, Workload>) {
    this.unusedStats = metrics.counterBy({
      name: 'tidegate_stats_unused_total',
      help: 'Valid activator reports that no revision could take.',
      label: 'reason',
      values: ['unknown-revision', 'too-many-activators', 'queue-full'],
    });
    this.faults = metrics.counter({
      name: 'tidegate_decision_errors_total',
      help: 'Decisions that threw. Any at all is a bug in tidegate.',
    });
    this.expiredStaleHolds = metrics.counter({
      name: 'tidegate_stale_holds_expired_total',
      help: 'Times that a revision was allowed to scale down again although its caches stayed stale.',
    });
    this.#decisions = metrics.counter({
      name: 'tidegate_decisions_total',
      help: 'Decisions made, most of which change nothing.',
    });
    this.#heldSeconds = metrics.counter({
      name: 'tidegate_hold_pod_seconds_total',
      help: "Pod-seconds that the adaptive policy's holds kept above what the load needed.",
    });
    this.#warmBursts = metrics.counter({
      name: 'tidegate_warm_bursts_total',
      help: 'Bursts that found their pods kept by the backoff.',
    });
    metrics.gaugeBy(
      {
        name: 'tidegate_revisions',
        help: 'Revisions that this replica decides for, by the rule that set their pod count.',
        label: 'reason',
        values: Object.keys(REASONS) as Reason[],
      },
      (reason) => {
        let count = 0;
        for (const { plan } of workloads.values()) if (plan?.reason === reason) count++;
        return count;
      },
    );
  }

  /** `sinceLastMs` is the time for which the last plan was in force. */
  countDecision(last: Plan | undefined, plan: Plan, sinceLastMs: number): void {
    this.#decisions.add();
    if (last?.heldPods) this.#heldSeconds.add((last.heldPods * sinceLastMs) / 1000);
    const warmBursts = plan.warmBursts - (last?.warmBursts ?? 0);
    if (warmBursts > 0) this.#warmBursts.add(warmBursts);
    const dropped = plan.droppedReports - (last?.droppedReports ?? 0);
    if (dropped > 0) this.unusedStats.add('too-many-activators', dropped);
  }
}
