// The scale-down backoff: how long to keep idle pods, learned from how soon they were wanted again.

// Pods are grouped in levels, each a quarter taller than the one below: 1, 2, 3, 4, 5, 7, 9, 12...
// Fifty of them reach 150,000 pods, the most that Kubernetes supports in a cluster.
const LEVEL_GROWTH = 1.25;
const LEVELS = 50;
// Idle gaps are counted in bins, each 30 % longer than the last, from 8 s to 70 minutes.
const GAP_EDGES = Array.from({ length: 25 }, (_, bin) => Math.round(8 * 1.3 ** bin));
// Each new gap takes a tenth of the weight of those before it, so a changed rhythm wins in time.
const FADE_PER_GAP = 0.9;
// What was learned also halves every four hours, against a fixed doubt that the load never returns.
const HALF_LIFE_SECONDS = 4 * 3600;
const DOUBT = 0.1;

export interface HoldLimits {
  /** Pods are kept for this long in any case, so a shorter gap teaches nothing. */
  readonly firstSeconds: number;
  readonly longestSeconds: number;
  /** Meeting a burst without a pod costs as much as keeping the pod idle for this long. */
  readonly missSeconds: number;
}

/** One band of capacity, and how long it has tended to sit idle. */
class Level {
  /** The most pods, within this band, that its latest use needed; and when it last needed them. */
  pods = 0;
  neededAt = -Infinity;
  usedAt = -Infinity;
  keepSeconds = 0;
  /** Fading counts of idle gaps. The extra bin is for those longer than any hold. */
  #gaps: Float32Array | undefined;
  #learnedAt = 0;

  use(pods: number, second: number, limits: HoldLimits): void {
    const { firstSeconds, longestSeconds } = limits;
    const returned = second - this.usedAt > firstSeconds + 1;
    const kept = second <= Math.max(this.keptUntil(longestSeconds), this.neededAt + firstSeconds);
    if (returned && this.pods > 0) this.#learn(second - this.neededAt, second, limits);
    if (!kept || pods > this.pods) this.pods = pods;
    if (returned || pods === this.pods) this.neededAt = second;
    this.usedAt = second;
  }

  keptUntil(longestSeconds: number): number {
    return this.neededAt + Math.min(this.keepSeconds, longestSeconds);
  }

  #learn(gapSeconds: number, second: number, limits: HoldLimits): void {
    const fade = FADE_PER_GAP * 0.5 ** ((second - this.#learnedAt) / HALF_LIFE_SECONDS);
    const gaps = (this.#gaps ??= new Float32Array(GAP_EDGES.length + 1));
    const found = GAP_EDGES.findIndex((edge) => edge >= gapSeconds);
    const bin = found < 0 ? GAP_EDGES.length : found;
    gaps.forEach((count, i) => (gaps[i] = count * fade + (i === bin ? 1 : 0)));
    this.#learnedAt = second;
    this.keepSeconds = cheapestKeep(gaps, limits);
  }
}

/** The keep-alive that would have cost least over these gaps: idle time plus the price of misses. */
function cheapestKeep(gaps: Float32Array, { longestSeconds, missSeconds }: HoldLimits): number {
  let missed = gaps.reduce((a, b) => a + b);
  let bridgedSeconds = 0;
  let best = { seconds: 0, cost: missed * missSeconds };
  for (const [bin, seconds] of GAP_EDGES.entries()) {
    if ((GAP_EDGES[bin - 1] ?? 0) >= longestSeconds) break;
    const count = gaps[bin] ?? 0;
    bridgedSeconds += count * seconds;
    missed -= count;
    const cost = bridgedSeconds + (missed + DOUBT) * seconds + missed * missSeconds;
    if (cost < best.cost) best = { seconds, cost };
  }
  return best.seconds;
}

export interface Hold {
  readonly pods: number;
  /** The last second of the hold. */
  readonly through: number;
}

/** A learned keep-alive for each level of capacity. Its size does not depend on the traffic. */
export class Backoff {
  readonly #levels: Level[] = [];

  /** Takes in the pods that a second needed. */
  learn(need: number, second: number, limits: HoldLimits): void {
    let below = 0;
    for (let i = 0; i < LEVELS && need > below; i++) {
      const top = Math.max(below + 1, Math.ceil(below * LEVEL_GROWTH));
      (this.#levels[i] ??= new Level()).use(Math.min(need, top), second, limits);
      below = top;
    }
  }

  hold(second: number, { longestSeconds }: HoldLimits): Hold | undefined {
    for (let i = this.#levels.length - 1; i >= 0; i--) {
      const level = this.#levels[i];
      if (!level?.keepSeconds) continue;
      const through = level.keptUntil(longestSeconds);
      if (second <= through) return { pods: level.pods, through };
    }
    return undefined;
  }
}
