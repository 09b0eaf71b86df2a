import type { SimulatedSecond } from './model.ts';

// The plot and its margins, in SVG units.
const WIDTH = 960;
const LEFT = 52;
const RIGHT = 20;
const TOP = 8;
const BOTTOM = 22;

const MEASURES = ['load', 'pods', 'ready', 'queued'] as const;

/** A run reduced to one point per unit of width. Each keeps its highest value, so no spike is lost. */
export class Timeline {
  readonly load: number[] = [];
  readonly pods: number[] = [];
  readonly ready: number[] = [];
  readonly queued: number[] = [];
  readonly secondsPerPoint: number;

  constructor(seconds: number) {
    this.secondsPerPoint = Math.ceil(seconds / WIDTH);
  }

  add(point: SimulatedSecond): void {
    const index = Math.floor(point.second / this.secondsPerPoint);
    for (const name of MEASURES) this[name][index] = Math.max(this[name][index] ?? 0, point[name]);
  }
}

export interface Chart {
  readonly label: string;
  readonly seconds: number;
  readonly secondsPerPoint: number;
  /** Given from outside, so that the charts of two policies share a scale. */
  readonly highest: number;
  readonly height: number;
  /** Drawn in order. `style` is a CSS class. */
  readonly layers: readonly { readonly style: string; readonly values: readonly number[] }[];
}

const TIME_STEPS = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 7200, 21_600, 43_200, 86_400, 172_800];
const compact = new Intl.NumberFormat('en-US', { notation: 'compact' });

/** 1, 2 or 5 times a power of ten, for about three grid lines. */
function gridStep(highest: number): number {
  const rough = Math.max(1, highest / 4);
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
}

function timeLabel(second: number, step: number): string {
  if (step >= 86_400) return `${second / 86_400}d`;
  if (step >= 3600) return `${second / 3600}h`;
  return step >= 60 ? `${second / 60}m` : `${second}s`;
}

export function renderChart({
  label,
  seconds,
  secondsPerPoint,
  highest,
  height,
  layers,
}: Chart): string {
  const step = gridStep(highest);
  const top = Math.max(1, Math.ceil(highest / step)) * step;
  const x = (second: number): string =>
    (LEFT + (WIDTH * Math.min(second, seconds)) / seconds).toFixed(1);
  const y = (value: number): string => (TOP + height * (1 - value / top)).toFixed(1);

  const parts: string[] = [];
  for (let value = 0; value <= top; value += step) {
    parts.push(
      `<path class="grid" d="M${LEFT} ${y(value)}h${WIDTH}"/>`,
      `<text x="${LEFT - 8}" y="${y(value)}" dy="4" text-anchor="end">${compact.format(value)}</text>`,
    );
  }
  const timeStep = TIME_STEPS.find((candidate) => seconds / candidate <= 10) ?? seconds;
  for (let second = 0; second <= seconds; second += timeStep) {
    const at = `x="${x(second)}" y="${TOP + height + BOTTOM - 5}"`;
    parts.push(`<text ${at} text-anchor="middle">${timeLabel(second, timeStep)}</text>`);
  }
  for (const { style, values } of layers) {
    const steps = values.map((value, index) => `V${y(value)}H${x((index + 1) * secondsPerPoint)}`);
    parts.push(`<path class="${style}" d="M${LEFT} ${y(0)}${steps.join('')}V${y(0)}"/>`);
  }
  const box = `0 0 ${LEFT + WIDTH + RIGHT} ${TOP + height + BOTTOM}`;
  return `<svg viewBox="${box}" role="img" aria-label="${label}">${parts.join('')}</svg>`;
}
