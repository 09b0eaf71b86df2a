// A fluid model of the requests that wait for a pod, and of pods that take time to start.
import { notePeak, peakOf, type Peaks } from '../../autoscaler/load/recent-peak.ts';
import type { WorkloadSettings } from '../../config/types.ts';

/** One second of traffic, as it would be if no request had to wait. */
export interface Offered {
  /** Requests in service. */
  readonly load: number;
  readonly requests: number;
  readonly serviceSeconds: number;
}

/** The requests that these pods serve at once. Without a hard limit, the `target` stands for one. */
export function slotsOf(settings: WorkloadSettings, ready: number): number {
  if (ready === 0) return 0;
  const soft = settings.metric === 'rps' ? Infinity : settings.capacityPerPod;
  return ready * (settings.containerConcurrency || soft);
}

export class Queue {
  /** The mean of the last second: requests present, and those of them without a slot. */
  concurrency = 0;
  waiting = 0;
  /** Requests that are still present only because they started late. */
  #late = 0;

  /** Under load the fluid thins out, but never to nothing. */
  get isEmpty(): boolean {
    return this.#late < 0.01;
  }

  step({ load, serviceSeconds }: Offered, slots: number): this {
    const work = this.#late * serviceSeconds;
    const left = work + load - Math.min(slots, load + work / Math.max(1, serviceSeconds));
    // Short requests may drain in a part of the second.
    const share = work > 0 && slots - load > work ? work / (slots - load) : 1;
    const meanLate =
      serviceSeconds < 1
        ? (share * (work + left)) / 2 / serviceSeconds
        : (work + left) / 2 / serviceSeconds;
    this.concurrency = load + meanLate;
    this.waiting = Math.max(0, this.concurrency - slots);
    this.#late = left / serviceSeconds;
    // The fluid would otherwise thin out for ever.
    if (this.#late < 0.5 && load === 0 && slots > 0) this.#late = 0;
    return this;
  }
}

/** The pods that are ready: the fewest that were asked for during the last start time. */
export class Startup {
  readonly #lows: Peaks = [];

  ask(second: number, pods: number, startSeconds: number): void {
    notePeak(this.#lows, second, -pods, startSeconds + 1);
  }

  /** Undefined if none was asked for in that time. */
  ready(second: number, startSeconds: number): number | undefined {
    const low = peakOf(this.#lows, second, startSeconds + 1);
    return low && 0 - low.value;
  }
}
