/** Queue-proxies and activators both report the mean of the last second. */
const SPAN_MS = 1000;

/** A level that changes in steps, and its mean over the last second. */
export class Meter {
  #steps = [{ at: -Infinity, level: 0 }];

  get level(): number {
    return this.#steps.at(-1)?.level ?? 0;
  }

  set(level: number, now: number): void {
    if (level === this.level) return;
    const first = this.#steps.findLastIndex((step) => step.at <= now - SPAN_MS);
    this.#steps = [...this.#steps.slice(Math.max(0, first)), { at: now, level }];
  }

  mean(now: number): number {
    let sum = 0;
    let end = now;
    for (let i = this.#steps.length - 1; end > now - SPAN_MS; i--) {
      const step = this.#steps[i];
      if (!step) break;
      const start = Math.max(step.at, now - SPAN_MS);
      sum += step.level * ((end - start) / SPAN_MS);
      end = start;
    }
    return sum;
  }
}
