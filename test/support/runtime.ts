import type { Clock } from '../../src/runtime/clock.ts';
import type { Fields, Log } from '../../src/runtime/log.ts';
import type { LabelledMetric, MetricName, Metrics } from '../../src/runtime/metrics.ts';
import { seededRandom } from '../../src/runtime/random.ts';
import { VirtualClock } from './virtual-clock.ts';

/** Keeps metrics where a test can read them: `value('name')` or `value('name', 'label value')`. */
export class RecordedMetrics implements Metrics {
  #counts = new Map<string, number>();
  #gauges = new Map<string, (label: never) => number>();

  value(name: string, label = '') {
    const gauge = this.#gauges.get(name);
    if (gauge) return gauge(label as never);
    const count = this.#counts.get(`${name}/${label}`);
    if (count === undefined) throw new Error(`no such series: ${name} ${label}`);
    return count;
  }

  counter({ name }: MetricName) {
    this.#add(name, '', 0);
    return { add: (amount = 1) => this.#add(name, '', amount) };
  }

  counterBy<V extends string>({ name, values }: LabelledMetric<V>) {
    for (const label of values) this.#add(name, label, 0);
    return { add: (label: V, amount = 1) => this.#add(name, label, amount) };
  }

  gauge({ name }: MetricName, read: () => number) {
    this.#gauges.set(name, read);
  }

  gaugeBy<V extends string>({ name }: LabelledMetric<V>, read: (value: V) => number) {
    this.#gauges.set(name, read);
  }

  /** Its value is the number of observations. */
  histogram(metric: MetricName) {
    const counter = this.counter(metric);
    return { observe: () => counter.add() };
  }

  #add(name: string, label: string, amount: number) {
    const key = `${name}/${label}`;
    this.#counts.set(key, (this.#counts.get(key) ?? 0) + amount);
  }
}

export function recordedLog() {
  const lines: { level: string; message: string; fields: Fields }[] = [];
  const at =
    (level: string) =>
    (message: string, fields: Fields = {}) =>
      void lines.push({ level, message, fields });
  const log: Log = {
    info: at('info'),
    warn: at('warn'),
    error: at('error'),
    failure: (message, kind, fields) => at('failure')(message, { kind, ...fields }),
    setLevel: () => {},
  };
  return Object.assign(log, { lines });
}

export const runtimeOn = <C extends Clock>(clock: C, seed = 1) => ({
  clock,
  random: seededRandom(seed),
  log: recordedLog(),
  metrics: new RecordedMetrics(),
});

export const virtualRuntime = (seed = 1) => runtimeOn(new VirtualClock(), seed);
