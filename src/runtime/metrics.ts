export interface MetricName {
  readonly name: string;
  readonly help: string;
}

/** A label's values are listed up front, so no input can create a series. */
export interface LabelledMetric<V extends string> extends MetricName {
  readonly label: string;
  readonly values: readonly V[];
}

export interface Counter {
  add(amount?: number): void;
}

export interface LabelledCounter<V extends string> {
  add(value: V, amount?: number): void;
}

export interface Histogram {
  observe(value: number): void;
}

/**
 * Process-wide series. Gauges are read when scraped. Registering a counter twice returns the same
 * one.
 */
export interface Metrics {
  counter(metric: MetricName): Counter;
  counterBy<V extends string>(metric: LabelledMetric<V>): LabelledCounter<V>;
  gauge(metric: MetricName, read: () => number): void;
  gaugeBy<V extends string>(metric: LabelledMetric<V>, read: (value: V) => number): void;
  histogram(metric: MetricName, bounds: readonly number[]): Histogram;
}
