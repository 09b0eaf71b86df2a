import { type Reason, REASONS } from '../autoscaler/reasons.ts';
import type { HistoryPoint } from './snapshot.ts';

// Ten minutes of changing load, in 2.4 KB. An unchanged step takes no room.
const STEP_MS = 5000;
const MAX_POINTS = 120;
const WIDTH = 5;
const LOAD = 1;
const REASON_LIST = Object.keys(REASONS) as Reason[];

const known = (value: number | undefined): number | undefined =>
  Number.isNaN(value) ? undefined : value;

/** What the status page draws. Each row is step, load, want, ready and reason; NaN is unknown. */
export class History {
  readonly #start: number;
  #rows = new Float32Array(WIDTH);
  #length = 0;

  constructor(now: number) {
    this.#start = now;
  }

  record(point: HistoryPoint): void {
    const step = Math.floor((point.at - this.#start) / STEP_MS);
    const reason = REASON_LIST.indexOf(point.reason);
    const row = [step, Math.fround(point.load ?? NaN), point.want ?? NaN, point.ready, reason];
    const last = this.#length - WIDTH;
    if (row.every((value, i) => i === 0 || Object.is(value, this.#rows[last + i]))) return;
    if (this.#rows[last] === step) {
      // A spike shorter than a step still shows.
      const peak = this.#rows[last + LOAD] ?? NaN;
      if (peak > (point.load ?? 0) && point.want) row[LOAD] = peak;
    } else this.#append();
    this.#rows.set(row, this.#length - WIDTH);
  }

  points(): HistoryPoint[] {
    return Array.from({ length: this.#length / WIDTH }, (_, index) => {
      const [step = 0, load, want, ready = 0, reason = 0] = this.#rows.subarray(index * WIDTH);
      return {
        at: Math.round(this.#start + step * STEP_MS),
        load: known(load),
        want: known(want),
        ready,
        reason: REASON_LIST[reason] ?? 'no-data',
      };
    });
  }

  #append(): void {
    if (this.#length === MAX_POINTS * WIDTH) {
      this.#rows.copyWithin(0, WIDTH);
      return;
    }
    if (this.#length === this.#rows.length) {
      const grown = new Float32Array(Math.min(MAX_POINTS * WIDTH, this.#length * 4));
      grown.set(this.#rows);
      this.#rows = grown;
    }
    this.#length += WIDTH;
  }
}
