import { READING_TOLERANCE } from './allowances.ts';
import type { Moment, Observer } from './observer.ts';
import { inForce } from './role.ts';

const SPAN_MS = 60_000;
/** One wrong step and its correction are not a pattern yet. */
const SLACK_PODS = 2;

/** Counts the pods that are removed and then started again, under the same demand and bounds. */
export class Churn {
  readonly #observer: Observer;
  #removed = 0;
  #restarts: { at: number; pods: number }[] = [];
  #conditions = '';

  constructor(observer: Observer) {
    this.#observer = observer;
  }

  /** What is wrong with a change of replicas decided at `at`. */
  check(from: number, to: number, at: number) {
    const { workload, demands, bounds } = this.#observer.role;
    const since = this.#observer.windowStart(at);
    const changes = [...inForce(demands, since, at), ...inForce(bounds, since, at)];
    const conditions = JSON.stringify(changes);
    const moved = this.#observer.between(since, at).some((moment) => this.#readsOffDemand(moment));
    if (conditions !== this.#conditions || moved) [this.#removed, this.#restarts] = [0, []];
    this.#conditions = conditions;
    // While the window still holds an earlier demand, the count may rightly go either way.
    if (changes.length > 2) return undefined;

    const pods = Math.min(this.#removed, Math.max(0, to - from));
    this.#removed += Math.max(0, from - to) - pods;
    this.#restarts = [...this.#restarts.filter((r) => r.at > at - SPAN_MS), { at, pods }];
    const restarted = this.#restarts.reduce((sum, restart) => sum + restart.pods, 0);
    const [demand = 0] = this.#observer.demands(at, at);
    const { least, most } = workload.reads;
    // The count may cross the band of fair readings once in that time.
    const band = demand * (most - least + 2 * READING_TOLERANCE);
    const allowed = SLACK_PODS + Math.floor(band / workload.target);
    if (restarted <= allowed) return undefined;
    return `and so restarted ${restarted} pods in a minute at ${demand} requests (${allowed} allowed)`;
  }

  /**
   * The load differs from the demand when single requests pile up for want of a ready pod, when
   * clients that wait for unready pods stop adding to the request rate, and when pods that cannot
   * be scraped hold more than the target that they count as.
   */
  #readsOffDemand(moment: Moment) {
    const { waiting, demand, hiddenLoad, hiddenPods } = moment;
    const overfull = hiddenLoad > hiddenPods * this.#observer.role.workload.target;
    return waiting > 1 || this.#observer.measuredLoad(moment) < demand || overfull;
  }
}
