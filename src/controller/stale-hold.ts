import type { PodCounts } from '../autoscaler/view.ts';
import type { Counter } from '../runtime/metrics.ts';
import type { WorkloadKind } from './kind.ts';

// While pods are due, a healthy pod cache is confirmed every two seconds.
const UNCONFIRMED_MS = 3000;
// Outlasts a restart of the API server and the relist after it. Knative's autoscaler never waits.
const MAX_HOLD_MS = 300_000;

/**
 * Decides whether stale caches forbid one workload's scale-down. Its load is a sample scaled up by
 * its ready pods, so pods that a watch hides make the load read low. Every time here is from our
 * own clock: a stamp on a pod says as much about its node's clock as about the watch.
 */
export class StaleHold {
  readonly #kind: WorkloadKind;
  readonly #expiries: Counter;
  #ready = 0;
  #dueSince: number | undefined;
  #unconfirmed = false;
  /** When pods last turned up that may have been hidden. */
  #foundAt = -Infinity;
  #hold: { readonly endsAt: number; expired: boolean } | undefined;

  constructor(kind: WorkloadKind, expiries: Counter) {
    this.#kind = kind;
    this.#expiries = expiries;
  }

  /** Call for each decision. True if no pod may be removed. */
  observe(
    { ready, replicas }: PodCounts,
    proxied: boolean,
    windowMs: number,
    now: number,
  ): boolean {
    if (this.#unconfirmed && ready > this.#ready) this.#foundAt = now;
    this.#ready = ready;
    // Pods are due if the Deployment may have ready ones that the cache lacks. With no pod to scale
    // a sample up by, the activator's figure is complete for as long as it stays in the path.
    const podsAreDue = ready < replicas && (ready > 0 || !proxied);
    this.#dueSince = podsAreDue ? (this.#dueSince ?? now) : undefined;
    this.#unconfirmed =
      this.#dueSince !== undefined &&
      now - Math.max(this.#dueSince, this.#kind.pods.confirm()) > UNCONFIRMED_MS;

    // The low readings stay in the window after the hidden pods have turned up.
    const stale = !this.#kind.live || this.#unconfirmed || now < this.#foundAt + windowMs;
    this.#hold = stale ? (this.#hold ?? { endsAt: now + MAX_HOLD_MS, expired: false }) : undefined;
    if (!this.#hold || this.#hold.expired) return false;
    if (now < this.#hold.endsAt) return true;
    this.#hold.expired = true;
    this.#expiries.add();
    return false;
  }
}
