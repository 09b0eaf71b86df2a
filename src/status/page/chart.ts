// One revision's history: load above, pods below, and holds shaded across both.
import { isHold } from '../../autoscaler/reasons.ts';
import type { HistoryPoint } from '../../controller/snapshot.ts';
import { amount, duration } from '../words.ts';
import { byId, setText, shape } from './dom.ts';

/** A younger revision is not stretched, and days of idleness do not squeeze the last spike. */
const SPAN_MS = { least: 60_000, most: 3_600_000 };
const TICKS_MS = [15, 30, 60, 120, 300, 600, 900, 1800].map((seconds) => seconds * 1000);

// In pixels, within the height that style.css gives the chart.
const LEFT = 44;
const RIGHT_MARGIN = 12;
const LOAD = { top: 18, bottom: 104 };
const PODS = { top: 124, bottom: 228 };
const TICK_GAP = 70;
const LETTER_WIDTH = 6.5;

type Panel = typeof LOAD;

export interface Stretch extends HistoryPoint {
  readonly end: number;
}

/** Each point lasts until the next one, and the last until now. */
export const stretchesOf = (history: readonly HistoryPoint[], now: number): Stretch[] =>
  history.map((point, index) => ({ ...point, end: history[index + 1]?.at ?? now }));

/** Joins neighbours that have the same reason. */
export function byReason(stretches: readonly Stretch[]): Stretch[] {
  const joined: Stretch[] = [];
  for (const stretch of stretches) {
    const last = joined.at(-1);
    if (last?.reason === stretch.reason) joined[joined.length - 1] = { ...last, end: stretch.end };
    else joined.push(stretch);
  }
  return joined;
}

/** A round top for an axis. Its half is whole too, as the middle line is labelled. */
function ceilingOf(values: readonly (number | undefined)[]): number {
  const peak = Math.max(2, ...values.map((value) => value ?? 0));
  const power = 10 ** Math.floor(Math.log10(peak));
  const steps = power === 1 ? [2, 4, 6, 8] : [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8];
  return power * (steps.find((step) => step * power >= peak) ?? 10);
}

export class Chart {
  readonly #svg = byId<SVGSVGElement>('chart');
  readonly #cursor = shape('path', { class: 'cursor' });
  #stretches: readonly Stretch[] = [];
  #now = 0;
  #spanMs = SPAN_MS.least;
  #right = 0;
  /** The time being read. Undefined follows the present. */
  #readAt: number | undefined;

  start(): void {
    this.#svg.addEventListener('pointermove', ({ clientX }) => {
      const x = clientX - this.#svg.getBoundingClientRect().left;
      this.#read(this.#now - ((this.#right - x) / (this.#right - LEFT)) * this.#spanMs);
    });
    this.#svg.addEventListener('pointerleave', () => this.#read(undefined));
    this.#svg.addEventListener('blur', () => this.#read(undefined));
    this.#svg.addEventListener('keydown', (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!step || event.altKey || event.metaKey) return;
      event.preventDefault();
      this.#read(this.#stretches[Math.max(0, this.#indexRead() + step)]?.at);
    });
    new ResizeObserver(() => this.#draw()).observe(this.#svg);
  }

  show(stretches: readonly Stretch[], now: number): void {
    const ageMs = now - (stretches[0]?.at ?? now);
    this.#spanMs = Math.min(SPAN_MS.most, Math.max(SPAN_MS.least, ageMs));
    this.#stretches = stretches.filter(({ end }) => end > now - this.#spanMs);
    this.#now = now;
    this.#draw();
  }

  #x(at: number): number {
    const share = Math.min(1, (this.#now - at) / this.#spanMs);
    return Math.round((this.#right - share * (this.#right - LEFT)) * 10) / 10;
  }

  #draw(): void {
    this.#right = Math.max(LEFT + TICK_GAP, this.#svg.clientWidth - RIGHT_MARGIN);
    const mostLoad = ceilingOf(this.#stretches.map(({ load }) => load));
    const mostPods = ceilingOf(this.#stretches.flatMap(({ want, ready }) => [want, ready]));
    const load = this.#steps('load', LOAD, mostLoad);
    this.#svg.replaceChildren(
      ...this.#holds(),
      ...this.#valueAxis(LOAD, mostLoad),
      ...this.#valueAxis(PODS, mostPods),
      ...this.#timeAxis(),
      shape('path', { class: 'load-area', d: load.area }),
      shape('path', { class: 'load', d: load.line }),
      shape('path', { class: 'ready', d: this.#steps('ready', PODS, mostPods).area }),
      shape('path', { class: 'want', d: this.#steps('want', PODS, mostPods).line }),
      this.#cursor,
    );
    this.#read(this.#readAt);
  }

  /** SVG paths for one field. An unknown value leaves a gap: it is not drawn as zero. */
  #steps(
    field: 'load' | 'want' | 'ready',
    { top, bottom }: Panel,
    most: number,
  ): { line: string; area: string } {
    let [line, area, joined] = ['', '', false];
    for (const stretch of this.#stretches) {
      const value = stretch[field];
      if (value !== undefined) {
        const y = (bottom - (value / most) * (bottom - top)).toFixed(1);
        const [from, to] = [this.#x(stretch.at), this.#x(stretch.end)];
        line += `${joined ? 'L' : 'M'}${from} ${y}H${to}`;
        area += `M${from} ${bottom}V${y}H${to}V${bottom}Z`;
      }
      joined = value !== undefined;
    }
    return { line, area };
  }

  #holds(): SVGElement[] {
    const holds = byReason(this.#stretches).filter(({ reason }) => isHold(reason));
    return holds.flatMap(({ at, end, reason }) => {
      const x = this.#x(at);
      const width = this.#x(end) - x;
      const band = shape('rect', { class: 'held', x, width, y: 0, height: PODS.bottom });
      const name = shape('text', { class: 'held-name', x: x + 4, y: 12 }, reason);
      return width > (reason.length + 1) * LETTER_WIDTH ? [band, name] : [band];
    });
  }

  #valueAxis({ top, bottom }: Panel, most: number): SVGElement[] {
    return [0, 0.5, 1].flatMap((share) => {
      const y = bottom - share * (bottom - top);
      return [
        shape('path', { class: 'grid', d: `M${LEFT} ${y + 0.5}H${this.#right}` }),
        shape('text', { x: LEFT - 6, y: y + 4, 'text-anchor': 'end' }, amount(most * share)),
      ];
    });
  }

  #timeAxis(): SVGElement[] {
    const leastMs = (this.#spanMs * TICK_GAP) / (this.#right - LEFT);
    const stepMs = TICKS_MS.find((ms) => ms >= leastMs) ?? SPAN_MS.most;
    return Array.from({ length: Math.floor(this.#spanMs / stepMs) + 1 }, (_, index) => {
      const place = { x: this.#x(this.#now - index * stepMs), y: PODS.bottom + 16 };
      const label = index === 0 ? 'now' : `−${duration(index * stepMs)}`;
      return shape('text', { ...place, 'text-anchor': 'middle' }, label);
    });
  }

  #indexRead(): number {
    return this.#stretches.findLastIndex(({ at }) => at <= (this.#readAt ?? Infinity));
  }

  #read(at: number | undefined): void {
    const past = at !== undefined && at < this.#now ? at : undefined;
    this.#readAt = past;
    this.#cursor.setAttribute('d', past === undefined ? '' : `M${this.#x(past)} 0V${PODS.bottom}`);
    const point = this.#stretches[this.#indexRead()];
    const when = past === undefined ? 'Latest' : `${duration(this.#now - past)} ago`;
    const known = (value: number | undefined): string =>
      value === undefined ? 'unknown' : amount(value);
    const facts = point
      ? `load ${known(point.load)}, wanted ${known(point.want)}, ready ${point.ready}, ${point.reason}`
      : 'nothing recorded';
    setText(byId('readout'), `${when}: ${facts}`);
  }
}
