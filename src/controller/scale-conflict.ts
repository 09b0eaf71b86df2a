// The wait between our scale writes doubles with each one that is overwritten. The longest leaves
// time to step back to our count within 30 s of the other writer's last change.
const WAIT = { firstMs: 1000, maxMs: 15_000 };
// Requests wait at zero, so a writer that keeps setting zero is answered this often at any rate.
const WAKE_WAIT_MS = 1000;
// A conflict is over when nothing was overwritten for this long. It is well above the longest wait.
const FORGET_MS = 60_000;

/** Notices that another writer overwrites one Deployment's replicas, and spaces out our answers. */
export class ScaleConflict {
  /** The count that we set or are replacing, for as long as it stands. */
  #ours: number | undefined;
  /** A count that we sent, and that may or may not be applied. */
  #pending: number | undefined;
  #overwrites = 0;
  #overwrittenAt = -Infinity;
  #sentAt = -Infinity;
  #wokeAt = -Infinity;
  /** The highest count that was overwritten in this conflict. */
  #highest = 0;

  /** One overwrite, such as a `kubectl scale`, is no conflict. */
  get active(): boolean {
    return this.#overwrites > 1;
  }

  /** Takes the Deployment's count. True, once for each of our writes, if it was overwritten. */
  observe(replicas: number, now: number): boolean {
    if (now - this.#overwrittenAt > FORGET_MS) this.#overwrites = this.#highest = 0;
    if (replicas === this.#pending) this.onApplied();
    if (this.#ours === undefined || replicas === this.#ours) return false;
    this.#highest = Math.max(this.#highest, this.#ours);
    this.#ours = undefined;
    this.#overwrites++;
    this.#overwrittenAt = now;
    return true;
  }

  /** Whether a write from the Deployment's count to ours has to wait. */
  delays(from: number, to: number, now: number): boolean {
    if (!this.active || this.#ours !== undefined) return false;
    if (from === 0) return now < this.#wokeAt + WAKE_WAIT_MS;
    // More pods than we have asked for so far answer new load, and not the other writer.
    if (to > Math.max(from, this.#highest)) return false;
    return now < this.#sentAt + Math.min(WAIT.maxMs, WAIT.firstMs * 2 ** (this.#overwrites - 2));
  }

  onSending(from: number, to: number, now: number): void {
    // If the other writer changes it first, our patch fails, and that counts as an overwrite too.
    this.#ours = from;
    this.#pending = to;
    this.#sentAt = now;
    if (from === 0) this.#wokeAt = now;
  }

  /** The watch and the answer both say so, in either order. */
  onApplied(): void {
    this.#ours = this.#pending ?? this.#ours;
    this.#pending = undefined;
  }
}
