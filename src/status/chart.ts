// Step charts as SVG shapes, for the status page and the report of `simulate`.
// This file also runs in the browser.

export interface Shape {
  readonly tag: 'path' | 'rect' | 'text';
  readonly attributes: Readonly<Record<string, string | number>>;
  readonly text?: string;
}

/** A value between two x coordinates. An unknown value leaves a gap: it is not drawn as zero. */
export interface Step {
  readonly from: string | number;
  readonly to: string | number;
  readonly value: number | undefined;
}

/** The area inside the axes, in SVG units. */
type Box = Readonly<Record<'left' | 'top' | 'width' | 'height', number>>;

const TICK_SECONDS = [
  1, 5, 15, 30, 60, 300, 900, 1800, 3600, 7200, 21_600, 43_200, 86_400, 172_800,
];
const compact = new Intl.NumberFormat('en-US', { notation: 'compact' });

/** The shortest round interval that divides `seconds` into at most `maxTicks` parts. */
export const tickSeconds = (seconds: number, maxTicks: number): number =>
  TICK_SECONDS.find((candidate) => seconds / candidate <= maxTicks) ?? seconds;

/** One plot, with a value axis from 0 to a round number at or above `highest`. */
export class Plot {
  readonly #box: Box;
  readonly #gridStep: number;
  readonly #max: number;

  constructor(box: Box, highest: number) {
    // Grid lines are 1, 2 or 5 times a power of ten apart, and at most four lie above zero.
    const rough = Math.max(1, highest / 4);
    const power = 10 ** Math.floor(Math.log10(rough));
    this.#box = box;
    this.#gridStep = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
    this.#max = Math.max(1, Math.ceil(highest / this.#gridStep)) * this.#gridStep;
  }

  valueAxis(): Shape[] {
    const { left, width } = this.#box;
    const shapes: Shape[] = [];
    for (let value = 0; value <= this.#max; value += this.#gridStep) {
      const y = this.#y(value);
      const label = { x: left - 8, y, dy: 4, 'text-anchor': 'end' };
      shapes.push(
        { tag: 'path', attributes: { class: 'grid', d: `M${left} ${y}h${width}` } },
        { tag: 'text', attributes: label, text: compact.format(value) },
      );
    }
    return shapes;
  }

  timeLabel(x: string | number, text: string): Shape {
    const y = this.#box.top + this.#box.height + 17;
    return { tag: 'text', attributes: { x, y, 'text-anchor': 'middle' }, text };
  }

  /** An area starts and ends on the time axis, and a line does not. */
  series(kind: 'area' | 'line', cssClass: string, steps: readonly Step[]): Shape {
    const parts = steps.map(({ from, to, value }, index) => {
      if (value === undefined) return '';
      const isFirst = steps[index - 1]?.value === undefined;
      const isLast = steps[index + 1]?.value === undefined;
      const start = isFirst ? `M${from} ${this.#y(kind === 'area' ? 0 : value)}` : '';
      const end = isLast && kind === 'area' ? `V${this.#y(0)}` : '';
      return `${start}V${this.#y(value)}H${to}${end}`;
    });
    return { tag: 'path', attributes: { class: cssClass, d: parts.join('') } };
  }

  #y(value: number): string {
    return (this.#box.top + this.#box.height * (1 - value / this.#max)).toFixed(1);
  }
}
