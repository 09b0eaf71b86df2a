import type { Objects } from './caches.ts';

// While pods are due, a healthy pod cache is confirmed every two seconds.
const UNCONFIRMED_MS = 3000;
// Outlasts a restart of the API server and the relist after it. Knative's autoscaler never waits.
const MAX_HOLD_MS = 300_000;

/** What the hold needs from the caches. */
export interface CacheHealth {
  /** False while a watch that decisions depend on is down. */
  live(): boolean;
  /** Keeps the pod cache checked for a while, and returns when it was last known to be current. */
  confirmPods(): number;
  onHoldExpired(): void;
}

/** Whether the Deployment may have ready pods that take load and are not in the cache. */
function podsAreDue({ pods, deployment, sks }: Objects): boolean {
  if (pods.ready >= (deployment?.replicas ?? 0)) return false;
  // With no pod to scale up by, the activator's figure is whole while it stays in the path.
  return pods.ready > 0 || sks?.routing.mode === 'Serve';
}

/**
 * Decides whether stale caches forbid one revision's scale-down. Its load is a sample scaled up by
 * its ready pods, so pods that a watch hides make the load read low. Every time here is from our
 * own clock: a stamp on a pod says as much about its node's clock as about the watch.
 */
export class StaleHold {
  #ready = 0;
  #dueSince: number | undefined;
  #unconfirmed = false;
  /** When pods last turned up that may have been hidden. */
  #foundAt = -Infinity;
  #hold: { readonly endsAt: number; expired: boolean } | undefined;

  /** Call for each decision. True if no pod may be removed. */
  observe(objects: Objects, caches: CacheHealth, windowMs: number, now: number): boolean {
    if (this.#unconfirmed && objects.pods.ready > this.#ready) this.#foundAt = now;
    this.#ready = objects.pods.ready;
    this.#dueSince = podsAreDue(objects) ? (this.#dueSince ?? now) : undefined;
    this.#unconfirmed =
      this.#dueSince !== undefined &&
      now - Math.max(this.#dueSince, caches.confirmPods()) > UNCONFIRMED_MS;

    // The low readings stay in the window after the hidden pods have turned up.
    const stale = !caches.live() || this.#unconfirmed || now < this.#foundAt + windowMs;
    this.#hold = stale ? (this.#hold ?? { endsAt: now + MAX_HOLD_MS, expired: false }) : undefined;
    if (!this.#hold || this.#hold.expired) return false;
    if (now < this.#hold.endsAt) return true;
    this.#hold.expired = true;
    caches.onHoldExpired();
    return false;
  }
}
