import type { Plan, Reason } from '../autoscaler/plan.ts';
import { REASONS } from '../autoscaler/reasons.ts';
import type { Counter, LabelledCounter, Metrics } from '../runtime/metrics.ts';
import type { Revision } from './revision.ts';

/** The controller's process-wide series. */
export class Tally {
  readonly unusedStats: LabelledCounter<'unknown-revision' | 'too-many-activators'>;
  readonly faults: Counter;
  readonly expiredStaleHolds: Counter;
  readonly #decisions: Counter;
  readonly #heldSeconds: Counter;
  readonly #warmBursts: Counter;

  constructor(metrics: Metrics, revisions: ReadonlyMap<string, Revision>) {
    this.unusedStats = metrics.counterBy({
      name: 'tidegate_stats_unused_total',
      help: 'Valid activator reports that no revision could take.',
      label: 'reason',
      values: ['unknown-revision', 'too-many-activators'],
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
      help: 'Pod-seconds that the backoff kept above what the load needed.',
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
        for (const { plan } of revisions.values()) if (plan?.reason === reason) count++;
        return count;
      },
    );
  }

  /** Makes the revision's next decision, and counts what the last one cost and gained. */
  decide(revision: Revision): Plan {
    const { plan: last, decidedAt, settings } = revision;
    const plan = revision.decide();
    this.#decisions.add();
    const warmBursts = revision.takeWarmBursts();
    if (warmBursts > 0) this.#warmBursts.add(warmBursts);
    if (last?.reason === 'backoff' && last.want && last.sizing) {
      const needed = Math.max(settings.minScale, Math.ceil(last.sizing.panic / settings.target));
      const seconds = (revision.decidedAt - decidedAt) / 1000;
      this.#heldSeconds.add(Math.max(0, last.want - needed) * seconds);
    }
    return plan;
  }
}
