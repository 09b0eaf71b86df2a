// The only module that imports prom-client.
import { setImmediate as nextTurn } from 'node:timers/promises';
import * as prom from 'prom-client';
import type { Clock } from '../runtime/clock.ts';
import type {
  Counter,
  Histogram,
  LabelledCounter,
  LabelledMetric,
  MetricName,
  Metrics,
} from '../runtime/metrics.ts';
import { SeriesBudget } from './budget.ts';
import { revisionChunks } from './exposition.ts';
import type { MeasuredRevision } from './families.ts';

export const METRICS_CONTENT_TYPE = prom.prometheusContentType;

type Read = () => number | Promise<number>;

/** In pods: those it has, plus those its load would fill. */
const busynessOf = ({ pods, sizing, settings }: MeasuredRevision): number =>
  pods.ready + ((sizing?.stable ?? 0) / settings.target || 0);

export class MetricRegistry implements Metrics {
  readonly #clock: Clock;
  readonly #registry = new prom.Registry();
  /** By metric name, then by label value. Several parts may each add values to one metric. */
  readonly #readers = new Map<string, Map<string, Read>>();
  readonly #tallies = new Map<string, Map<string, { count: number }>>();
  readonly #budget = new SeriesBudget();
  readonly #swaps: Counter;
  readonly #readErrors: Counter;
  #latest = { limit: 0, own: 0, overflow: 0 };

  constructor(clock: Clock) {
    this.#clock = clock;
    this.gauge(
      { name: 'tidegate_metric_revisions', help: 'Revisions with series of their own.' },
      () => this.#latest.own,
    );
    this.gauge(
      { name: 'tidegate_metric_revisions_limit', help: 'The most that may have their own series.' },
      () => this.#latest.limit,
    );
    this.gauge(
      { name: 'tidegate_metric_revisions_overflow', help: 'Revisions summed in the overflow.' },
      () => this.#latest.overflow,
    );
    this.#swaps = this.counter({
      name: 'tidegate_metric_revision_swaps_total',
      help: 'Revisions that lost their own series to a busier one.',
    });
    this.#readErrors = this.counter({
      name: 'tidegate_metric_read_errors_total',
      help: 'Metrics left out of a scrape because reading them failed.',
    });
  }

  counter(metric: MetricName): Counter {
    const tally = this.#tally(metric, undefined, '');
    return { add: (amount = 1) => void (tally.count += amount) };
  }

  counterBy<V extends string>(metric: LabelledMetric<V>): LabelledCounter<V> {
    const tallies = new Map(metric.values.map((v) => [v, this.#tally(metric, metric.label, v)]));
    return {
      add(value, amount = 1) {
        const tally = tallies.get(value);
        if (tally) tally.count += amount;
      },
    };
  }

  /** A counter that something else keeps, such as the kernel. */
  total(metric: MetricName, read: Read): void {
    this.#readersOf(prom.Counter, metric, undefined).set('', read);
  }

  gauge(metric: MetricName, read: Read): void {
    this.#readersOf(prom.Gauge, metric, undefined).set('', read);
  }

  gaugeBy<V extends string>(metric: LabelledMetric<V>, read: (value: V) => number): void {
    const readers = this.#readersOf(prom.Gauge, metric, metric.label);
    for (const value of metric.values) readers.set(value, () => read(value));
  }

  histogram({ name, help }: MetricName, bounds: readonly number[]): Histogram {
    const known = this.#registry.getSingleMetric(name);
    if (known instanceof prom.Histogram) return known;
    return new prom.Histogram({ name, help, buckets: [...bounds], registers: [this.#registry] });
  }

  /** The text of /metrics. The event loop gets a turn after each chunk of revisions. */
  async *render(revisions: Iterable<MeasuredRevision>, limit: number): AsyncGenerator<string> {
    const { own, overflow } = this.#split(revisions, limit);
    this.#latest = { limit, own: own.length, overflow: overflow.length };
    yield await this.#renderProcessWide();
    for (const chunk of revisionChunks(own, overflow)) {
      await nextTurn();
      if (chunk !== '') yield chunk;
    }
  }

  #split(
    revisions: Iterable<MeasuredRevision>,
    limit: number,
  ): Record<'own' | 'overflow', MeasuredRevision[]> {
    const keyed = Array.from(revisions, (r) => [`${r.namespace}/${r.name}`, r] as const);
    const busyness = new Map(keyed.map(([key, revision]) => [key, busynessOf(revision)]));
    this.#swaps.add(this.#budget.update(busyness, limit, this.#clock.now()));
    const own: MeasuredRevision[] = [];
    const overflow: MeasuredRevision[] = [];
    for (const [key, revision] of keyed) (this.#budget.has(key) ? own : overflow).push(revision);
    return { own, overflow };
  }

  async #renderProcessWide(): Promise<string> {
    let text = '';
    for (const { name } of this.#registry.getMetricsAsArray()) {
      try {
        text += `${await this.#registry.getSingleMetricAsString(name)}\n`;
      } catch {
        // One broken gauge must not blind the operator to all the others.
        this.#readErrors.add();
      }
    }
    return text;
  }

  /** Counting is on the hot paths, so it is one addition; prom-client would hash the labels. */
  #tally(metric: MetricName, label: string | undefined, value: string): { count: number } {
    const tallies = this.#tallies.get(metric.name) ?? new Map<string, { count: number }>();
    const tally = tallies.get(value) ?? { count: 0 };
    this.#tallies.set(metric.name, tallies.set(value, tally));
    this.#readersOf(prom.Counter, metric, label).set(value, () => tally.count);
    return tally;
  }

  #readersOf(
    Kind: typeof prom.Counter | typeof prom.Gauge,
    { name, help }: MetricName,
    label: string | undefined,
  ): Map<string, Read> {
    const known = this.#readers.get(name);
    if (known) return known;
    const readers = new Map<string, Read>();
    const metric: prom.Counter | prom.Gauge = new Kind({
      name,
      help,
      labelNames: label === undefined ? [] : [label],
      registers: [],
      async collect() {
        const readings = [];
        for (const [value, read] of readers) readings.push({ value, reading: await read() });
        // No await from here on, or two scrapes at once could add up their readings.
        metric.reset();
        for (const { value, reading } of readings) {
          metric.inc(label === undefined ? {} : { [label]: value }, reading);
        }
      },
    });
    this.#registry.registerMetric(metric);
    this.#readers.set(name, readers);
    return readers;
  }
}
