import { DATA_AGE_MS, TARGET_UTILIZATION } from './allowances.ts';
import type { Observer } from './observer.ts';

/** What is wrong with a scale-down decided at `at`, by a replica last sent data at `heardAt`. */
export function blindScaleDown(observer: Observer, to: number, at: number, heardAt: number) {
  const { workload, revision } = observer.role;
  const since = observer.windowStart(at);
  const moments = observer.between(since, at);
  const visible = moments.map((moment) => observer.visibleLoad(moment) - moment.unreportedLoad);
  const least = Math.min(...observer.demands(since, at), ...visible);
  if (to < (least * workload.reads.least * TARGET_UTILIZATION) / workload.target) {
    return `under at least ${least} requests all window long`;
  }
  const unknown = Math.min(...moments.map((m) => (m.hiddenLoad > 0 ? m.hiddenPods : 0)));
  if (to < unknown) return `while ${unknown} busy pods could not be scraped all window long`;
  // Behind the activator, its silence is data. Elsewhere only a pod can say that load has fallen.
  if (!revision.proxied && heardAt < at - observer.stage.windowMs - DATA_AGE_MS) {
    return 'without a report in the whole window';
  }
  return undefined;
}
