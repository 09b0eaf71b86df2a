import type { Clock, Timer } from '../../src/runtime/clock.ts';

interface Entry {
  at: number;
  order: number;
  run: (() => void) | undefined;
}

const earlier = (a: Entry, b: Entry) => a.at < b.at || (a.at === b.at && a.order < b.order);

/** Lets every pending promise callback run. */
export const settle = () => new Promise<void>((resolve) => setImmediate(resolve));

/** Time that moves only in `advance`. Timers fire in order, and promises settle between instants. */
export class VirtualClock implements Clock {
  #now: number;
  #order = 0;
  #heap: Entry[] = [];

  constructor(start = Date.UTC(2030, 0, 1)) {
    this.#now = start;
  }

  now() {
    return this.#now;
  }

  get pendingTimers() {
    return this.#heap.filter((entry) => entry.run).length;
  }

  after(delayMs: number, run: () => void): Timer {
    const at = this.#now + Math.max(0, Math.ceil(delayMs));
    const entry: Entry = { at, order: this.#order++, run };
    let i = this.#heap.length;
    for (; i > 0 && earlier(entry, this.#heap[(i - 1) >> 1]!); i = (i - 1) >> 1) {
      this.#heap[i] = this.#heap[(i - 1) >> 1]!;
    }
    this.#heap[i] = entry;
    return { cancel: () => (entry.run = undefined) };
  }

  async advance(ms: number) {
    const end = this.#now + ms;
    await settle();
    while (this.#heap[0] && this.#heap[0].at <= end) {
      const { at } = this.#heap[0];
      let ran = false;
      while (this.#heap[0]?.at === at) {
        const { run } = this.#pop();
        if (!run) continue;
        this.#now = at;
        ran = true;
        run();
      }
      if (ran) await settle();
    }
    this.#now = end;
  }

  #pop() {
    const heap = this.#heap;
    const [top, last] = [heap[0]!, heap.pop()!];
    if (heap.length === 0) return top;
    let i = 0;
    for (let child = 1; child < heap.length; i = child, child = 2 * i + 1) {
      if (child + 1 < heap.length && earlier(heap[child + 1]!, heap[child]!)) child++;
      if (!earlier(heap[child]!, last)) break;
      heap[i] = heap[child]!;
    }
    heap[i] = last;
    return top;
  }
}
