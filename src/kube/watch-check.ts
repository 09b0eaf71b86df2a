import { sleep } from '../runtime/clock.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { retryDelayMs, type SyncFailure } from './list-watch.ts';

// The pause between checks. Every event arrives twice during a check, so they must not run nonstop.
const PAUSE_MS = 1000; // Test: informer.test.ts "is confirmed by short watches"
// How long one request keeps checks running: longer than the time between two scaling decisions.
const KEEP_CHECKING_MS = 3000; // Test: informer.test.ts "is confirmed by short watches"

/** Repeats a check of a watch, one at a time, for as long as any caller keeps asking for it. */
export class WatchCheck {
  readonly #runtime: Runtime;
  readonly #check: () => Promise<SyncFailure | undefined>;
  #checkUntil = -Infinity;
  #wake: (() => void) | undefined;

  constructor(runtime: Runtime, check: () => Promise<SyncFailure | undefined>) {
    this.#runtime = runtime;
    this.#check = check;
  }

  request(): void {
    this.#checkUntil = this.#runtime.clock.now() + KEEP_CHECKING_MS;
    this.#wake?.();
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock, random } = this.#runtime;
    signal.addEventListener('abort', () => this.#wake?.(), { once: true });
    let failures = 0;
    while (!signal.aborted) {
      if (clock.now() >= this.#checkUntil) {
        await new Promise<void>((resolve) => (this.#wake = resolve));
        this.#wake = undefined;
        continue;
      }
      const failed = await this.#check();
      failures = failed ? failures + 1 : 0;
      await sleep(clock, failed ? retryDelayMs(failed, failures, random) : PAUSE_MS, signal);
    }
  }
}
