import { overwrite } from '../autoscaler/plain.ts';
import { type Reason, REASONS } from '../autoscaler/reasons.ts';
import type { HistoryPoint } from './snapshot.ts';

// At most one point every 5 s, and none while nothing changes: ten minutes or more, in 2.4 KB.
const STEP_MS = 5000;
const MAX_POINTS = 120;
// A point is a row of floats: step number, load, want, ready and reason. NaN means unknown.
const COLUMNS = 5;
const REASON_LIST = Object.keys(REASONS) as Reason[];

const unlessNaN = (value: number | undefined): number | undefined =>
  Number.isNaN(value) ? undefined : value;

const isSame = (a: HistoryPoint, b: HistoryPoint): boolean =>
  Object.is(Math.fround(a.load ?? NaN), Math.fround(b.load ?? NaN)) &&
  a.want === b.want &&
  a.ready === b.ready &&
  a.reason === b.reason;

const higher = (a: number | undefined, b: number | undefined): number | undefined =>
  (a ?? -1) > (b ?? -1) ? a : b;

/** The reason is the one that wanted the most pods. */
const peakOf = (earlier: HistoryPoint, later: HistoryPoint): HistoryPoint => ({
  at: earlier.at,
  load: higher(earlier.load, later.load),
  want: higher(earlier.want, later.want),
  ready: Math.max(earlier.ready, later.ready),
  reason: (earlier.want ?? 0) > (later.want ?? 0) ? earlier.reason : later.reason,
});

/** One workload's recent decisions, for the status page. They are packed to save memory. */
export class History {
  readonly #start: number;
  #rows = new Float32Array(COLUMNS);
  #length = 0;
  #latest: HistoryPoint | undefined;

  constructor(now: number) {
    this.#start = now;
  }

  /** A step keeps its highest figures, so that a peak shorter than a step shows. */
  record(point: HistoryPoint): void {
    const before = this.#latest;
    if (before && isSame(before, point)) return;
    this.#store(point, before);
    this.#latest = overwrite(before, point);
  }

  /** The last point has the present figures. */
  points(): HistoryPoint[] {
    const points = Array.from({ length: this.#length / COLUMNS }, (_, i) =>
      this.#read(i * COLUMNS),
    );
    const [last, latest] = [points.at(-1), this.#latest];
    if (last && latest && !isSame(last, latest))
      points.push({ ...latest, at: Math.round(latest.at) });
    return points;
  }

  #store(point: HistoryPoint, before: HistoryPoint | undefined): void {
    const step = Math.floor((point.at - this.#start) / STEP_MS);
    if (!before) return this.#append(step, point);
    const lastStep = this.#rows[this.#length - COLUMNS] ?? 0;
    const last = this.#read(this.#length - COLUMNS);
    if (step === lastStep) return this.#write(step, peakOf(last, point));
    // A peak ends with its step, even if nothing was recorded in the next one.
    if (step > lastStep + 1 && !isSame(last, before)) this.#append(lastStep + 1, before);
    this.#append(step, point);
  }

  #read(offset: number): HistoryPoint {
    const rows = this.#rows;
    return {
      at: Math.round(this.#start + (rows[offset] ?? 0) * STEP_MS),
      load: unlessNaN(rows[offset + 1]),
      want: unlessNaN(rows[offset + 2]),
      ready: rows[offset + 3] ?? 0,
      reason: REASON_LIST[rows[offset + 4] ?? 0] ?? 'no-data',
    };
  }

  #write(step: number, { load = NaN, want = NaN, ready, reason }: HistoryPoint): void {
    this.#rows.set([step, load, want, ready, REASON_LIST.indexOf(reason)], this.#length - COLUMNS);
  }

  #append(step: number, point: HistoryPoint): void {
    this.#makeRoom();
    this.#write(step, point);
  }

  #makeRoom(): void {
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
