import type { PodCounts } from '../autoscaler/view.ts';
import { NO_SCRAPE } from '../protocol/stat.ts';
import type { Workload } from './workload.ts';

/**
 * A shadow decides for every workload and writes nothing. Each decision takes the last one as
 * applied: otherwise the live autoscaler's scale-downs would end our holds, and hide the difference.
 */
export class Shadow {
  readonly #replicas = new WeakMap<Workload, number>();

  counts(workload: Workload, now: number): PodCounts {
    const { plan, counts } = workload;
    if (!plan || !workload.objects.deployment) return counts;
    const replicas = plan.replicas ?? this.#replicas.get(workload) ?? counts.replicas;
    this.#replicas.set(workload, replicas);
    if (counts.replicas > 0) return { ...counts, replicas };
    // No pod is left to scrape, and the live autoscaler, which hears the activator, sees no load.
    if (replicas > 0) workload.samples.push({ kind: 'scrape', scrape: NO_SCRAPE, at: now });
    return { ...counts, replicas, ready: replicas };
  }
}
