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
  // A replica of Knative's autoscaler never releases a bucket, so only the rest can be shared.
  const pool = holders.filter((holder) => holder === undefined || members.includes(holder)).length;
  // The remainder goes to those who hold most already, so that the fewest buckets move.
  const rank = members.sort((a, b) => count(b) - count(a) || (a < b ? -1 : 1)).indexOf(self);
  return Math.floor(pool / members.length) + Number(rank < pool % members.length);
}

// Moving a bucket loses its revisions' metric windows, so a surplus must last this long first.
const SETTLE_MS = 5000; // Test: balance.test.ts "leaves again within 5 s"
// If we retake a released bucket within this time, no other replica acquired it. The next release
// then waits for a cooldown, which doubles each time.
const RETAKE_MS = 30_000; // Test: balance.test.ts "offered ever less often"
const FIRST_COOLDOWN_MS = 60_000; // Test: balance.test.ts "offered ever less often"
const MAX_COOLDOWN_MS = 3_600_000; // Test: balance.test.ts "offered ever less often"

/** Decides when to release the buckets that we hold above our fair share. */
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

  /** Called when we take a bucket above our share because no other replica took it. */
  onAcquiredAboveShare(now: number): void {
    if (now <= this.#releasedAt + RETAKE_MS) this.#retaken = true;
  }
}
