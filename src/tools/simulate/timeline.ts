import type { SimulatedSecond } from './model.ts';

/** The width of a chart, in SVG units. */
export const MAX_POINTS = 960;
const MEASURES = ['load', 'pods', 'ready', 'queued'] as const;

/** A run reduced to the points of a chart. Each keeps its highest value, so no spike is lost. */
export class Timeline {
  readonly load: number[] = [];
  readonly pods: number[] = [];
  readonly ready: number[] = [];
  readonly queued: number[] = [];
  readonly secondsPerPoint: number;

  constructor(seconds: number) {
    this.secondsPerPoint = Math.ceil(seconds / MAX_POINTS);
  }

  add(point: SimulatedSecond): void {
    const index = Math.floor(point.second / this.secondsPerPoint);
    for (const name of MEASURES) this[name][index] = Math.max(this[name][index] ?? 0, point[name]);
  }
}
