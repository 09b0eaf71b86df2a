import { type Reason, REASONS } from '../autoscaler/reasons.ts';
import type { HistoryPoint } from './snapshot.ts';

// At most one point every 5 s, and none while nothing changes: ten minutes or more, in 2.4 KB.
const STEP_MS = 5000;
const MAX_POINTS = 120;
// A point is a row of floats: step number, load, want, ready and reason. NaN means unknown.
const COLUMNS = 5;
const LOAD_COLUMN = 1;
const REASON_LIST = Object.keys(REASONS) as Reason[];

const unlessNaN = (value: number | undefined): number | undefined =>
  Number.isNaN(value) ? undefined : value;

/** One workload's recent decisions, for the status page. They are packed to save memory. */
export class History {
  readonly #start: number;
  #rows = new Float32Array(COLUMNS);
  #length = 0;

  constructor(now: number) {
    this.#start = now;
  }

  record(point: HistoryPoint): void {
    const step = Math.floor((point.at - this.#start) / STEP_MS);
    const reason = REASON_LIST.indexOf(point.reason);
    const row = [step, Math.fround(point.load ?? NaN), point.want ?? NaN, point.ready, reason];
    const last = this.#length - COLUMNS;
    if (row.every((value, i) => i === 0 || Object.is(value, this.#rows[last + i]))) return;
    if (this.#rows[last] === step) {
      // Keep the step's highest load, so that a spike shorter than a step shows.
      const peak = this.#rows[last + LOAD_COLUMN] ?? NaN;
      if (peak > (point.load ?? 0) && point.want) row[LOAD_COLUMN] = peak;
    } else this.#append();
    this.#rows.set(row, this.#length - COLUMNS);
  }

  points(): HistoryPoint[] {
    return Array.from({ length: this.#length / COLUMNS }, (_, index) => {
      const [step = 0, load, want, ready = 0, reason = 0] = this.#rows.subarray(index * COLUMNS);
      return {
        at: Math.round(this.#start + step * STEP_MS),
        load: unlessNaN(load),
        want: unlessNaN(want),
        ready,
        reason: REASON_LIST[reason] ?? 'no-data',
      };
    });
  }

  #append(): void {
    if (this.#length === MAX_POINTS * COLUMNS) {
      this.#rows.copyWithin(0, COLUMNS);
      return;
    }
    if (this.#length === this.#rows.length) {
      const grown = new Float32Array(Math.min(MAX_POINTS * COLUMNS, this.#length * 4));
      grown.set(this.#rows);
      this.#rows = grown;
    }
    this.#length += COLUMNS;
  }
}
