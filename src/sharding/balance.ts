/**
 * How many buckets `self` should hold. `holders` has each bucket's live holder, and `peers` the
 * other replicas that take part in balancing. Every replica reaches the same division.
 */
export function fairShare(
  self: string,
  peers: readonly string[],
  holders: readonly (string | undefined)[],
): number {
  const members = [self, ...peers];
  const count = (member: string): number => holders.filter((holder) => holder === member).length;
  // A stock replica never gives a bucket back, so only the rest can be shared.
  const pool = holders.filter((holder) => holder === undefined || members.includes(holder)).length;
  // The remainder goes to those who hold most already, so that the fewest buckets move.
  const rank = members.sort((a, b) => count(b) - count(a) || (a < b ? -1 : 1)).indexOf(self);
  return Math.floor(pool / members.length) + Number(rank < pool % members.length);
}

// A move empties the bucket's windows, so a replica must be there for a while to be worth one.
const SETTLE_MS = 5000;
// A gift that comes back this soon was not taken up.
const RETAKE_MS = 30_000;
const FIRST_COOLDOWN_MS = 60_000;
const MAX_COOLDOWN_MS = 3_600_000;

/** When to give surplus buckets away: after a settling time, and ever less often if they return. */
export class RebalanceTimer {
  #surplusSince: number | undefined;
  #releasedAt = -Infinity;
  #retaken = false;
  #cooldownMs = 0;

  /** True if the surplus is to be released now. */
  shouldRelease(hasSurplus: boolean, now: number): boolean {
    if (!hasSurplus) {
      this.#surplusSince = undefined;
      return false;
    }
    this.#surplusSince ??= now;
    if (now < this.#surplusSince + SETTLE_MS) return false;
    if (this.#retaken && now < this.#releasedAt + this.#cooldownMs) return false;
    this.#cooldownMs = this.#retaken
      ? Math.min(2 * this.#cooldownMs, MAX_COOLDOWN_MS)
      : FIRST_COOLDOWN_MS;
    this.#retaken = false;
    this.#surplusSince = undefined;
    this.#releasedAt = now;
    return true;
  }

  /** We had to take a bucket beyond our share. */
  onAcquiredAboveShare(now: number): void {
    if (now <= this.#releasedAt + RETAKE_MS) this.#retaken = true;
  }
}
