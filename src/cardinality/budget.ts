// Chooses which revisions have series of their own. Replacing one leaves stale series in Prometheus,
// so only a lasting difference in load does that. The tests named here are in budget.test.ts.

/** Longer than the gaps in spiky traffic. Test: "revisions that spike in turn do not trade places". */
const PEAK_HALF_LIFE_MS = 30 * 60_000;
/** How many times busier a revision must be to replace another. Test: "more than twice as busy". */
const SWAP_RATIO = 2;
/** The share of the limit that may be replaced in each period. Test: "at most a tenth of the places". */
const SWAP_SHARE = 0.1;
/** The least time between replacements. Test: "at most a tenth of the places". */
const SWAP_PERIOD_MS = 5 * 60_000;

type Ranked = readonly [key: string, busyness: number];
const busiestFirst = (a: Ranked, b: Ranked): number => b[1] - a[1];

export class SeriesBudget {
  /** The decaying peak busyness of each chosen revision. Nothing is kept about the others. */
  #peaks = new Map<string, number>();
  #updatedAt = 0;
  #swappedAt = -Infinity;

  has(key: string): boolean {
    return this.#peaks.has(key);
  }

  /** Takes the busyness of every live revision. Returns how many chosen ones were replaced. */
  update(busyness: ReadonlyMap<string, number>, limit: number, now: number): number {
    this.#decay(busyness, now);
    if (this.#peaks.size > limit) {
      this.#peaks = new Map([...this.#peaks].sort(busiestFirst).slice(0, limit));
    }
    const free = limit - this.#peaks.size;
    const maySwap = now - this.#swappedAt >= SWAP_PERIOD_MS;
    if (free === 0 && !maySwap) return 0;

    const candidates = [...busyness].filter(([key]) => !this.has(key)).sort(busiestFirst);
    for (const [key, value] of candidates.splice(0, free)) this.#peaks.set(key, value);
    if (!maySwap || candidates.length === 0) return 0;

    const swaps = this.#swap(candidates.slice(0, Math.ceil(limit * SWAP_SHARE)));
    if (swaps > 0) this.#swappedAt = now;
    return swaps;
  }

  #decay(busyness: ReadonlyMap<string, number>, now: number): void {
    const factor = 0.5 ** ((now - this.#updatedAt) / PEAK_HALF_LIFE_MS);
    this.#updatedAt = now;
    for (const [key, peak] of this.#peaks) {
      const current = busyness.get(key);
      if (current === undefined) this.#peaks.delete(key);
      else this.#peaks.set(key, Math.max(current, peak * factor));
    }
  }

  #swap(candidates: readonly Ranked[]): number {
    const chosen = [...this.#peaks].sort(busiestFirst);
    let swaps = 0;
    for (const [key, value] of candidates) {
      const quietest = chosen.pop();
      if (!quietest || value <= quietest[1] * SWAP_RATIO) break;
      this.#peaks.delete(quietest[0]);
      this.#peaks.set(key, value);
      swaps++;
    }
    return swaps;
  }
}
