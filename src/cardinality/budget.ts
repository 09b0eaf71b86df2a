// Chooses which revisions have series of their own. Every swap leaves dead series in Prometheus,
// so the choice follows lasting differences and ignores passing ones.

/** A member's peak is remembered this long, which outlasts the gaps in spiky traffic. */
const PEAK_HALF_LIFE_MS = 30 * 60_000;
/** An outsider must be this much busier than the member it replaces: equals never trade places. */
const SWAP_RATIO = 2;
/** Together these bound churn whatever the traffic: a tenth of the places in five minutes. */
const SWAP_PERIOD_MS = 5 * 60_000;
const SWAP_SHARE = 0.1;

type Ranked = readonly [key: string, busyness: number];
const busiestFirst = (a: Ranked, b: Ranked): number => b[1] - a[1];

export class SeriesBudget {
  /** Each member's fading peak. Nothing is kept about outsiders, so this is within the limit. */
  #peaks = new Map<string, number>();
  #updatedAt = 0;
  #swappedAt = -Infinity;

  has(key: string): boolean {
    return this.#peaks.has(key);
  }

  /** Takes the busyness of every live revision. Returns how many members were replaced. */
  update(busyness: ReadonlyMap<string, number>, limit: number, now: number): number {
    this.#fade(busyness, now);
    if (this.#peaks.size > limit) {
      this.#peaks = new Map([...this.#peaks].sort(busiestFirst).slice(0, limit));
    }
    const vacancies = limit - this.#peaks.size;
    const maySwap = now - this.#swappedAt >= SWAP_PERIOD_MS;
    if (vacancies === 0 && !maySwap) return 0;

    const outsiders = [...busyness].filter(([key]) => !this.has(key)).sort(busiestFirst);
    for (const [key, value] of outsiders.splice(0, vacancies)) this.#peaks.set(key, value);
    if (!maySwap || outsiders.length === 0) return 0;

    const swaps = this.#swap(outsiders.slice(0, Math.ceil(limit * SWAP_SHARE)));
    if (swaps > 0) this.#swappedAt = now;
    return swaps;
  }

  #fade(busyness: ReadonlyMap<string, number>, now: number): void {
    const kept = 0.5 ** ((now - this.#updatedAt) / PEAK_HALF_LIFE_MS);
    this.#updatedAt = now;
    for (const [key, peak] of this.#peaks) {
      const current = busyness.get(key);
      if (current === undefined) this.#peaks.delete(key);
      else this.#peaks.set(key, Math.max(current, peak * kept));
    }
  }

  #swap(challengers: readonly Ranked[]): number {
    const members = [...this.#peaks].sort(busiestFirst);
    let swaps = 0;
    for (const [key, value] of challengers) {
      const quietest = members.pop();
      if (!quietest || value <= quietest[1] * SWAP_RATIO) break;
      this.#peaks.delete(quietest[0]);
      this.#peaks.set(key, value);
      swaps++;
    }
    return swaps;
  }
}
