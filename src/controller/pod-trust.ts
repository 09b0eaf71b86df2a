import type { Objects } from './caches.ts';

// Longer than the gaps between the events of a pod that starts normally.
// With none ready it is shorter, since then all of the load can move out of sight at once.
const QUIET_WATCH_MS = { someReady: 5000, noneReady: 2500 };

/**
 * A revision's load is a sample scaled up by its ready pods. If the watch hides some, they may
 * carry most of the load, and the figure is too low to scale down on.
 */
export class PodTrust {
  #raisedAt = 0;

  noteChange(next: Objects, previous: Objects, now: number): void {
    const rose = (next.deployment?.replicas ?? 0) > (previous.deployment?.replicas ?? 0);
    if (rose) this.#raisedAt = now;
  }

  /** `heardAt` is when the watch on pods last showed that it works. */
  doubts(objects: Objects, windowMs: number, heardAt: number, now: number): boolean {
    const { pods, deployment, sks } = objects;
    // The low figures stay in the window after the hidden pods have turned up.
    if (now < pods.foundLateAt + windowMs) return true;
    if (pods.ready >= (deployment?.replicas ?? 0)) return false;
    // With no pod to scale up by, the activator's figure is whole while it stays in the path.
    if (pods.ready === 0 && sks?.routing.mode !== 'Serve') return false;
    const quietMs = pods.ready > 0 ? QUIET_WATCH_MS.someReady : QUIET_WATCH_MS.noneReady;
    return heardAt < Math.max(this.#raisedAt, now - quietMs);
  }
}
