import { expected, printable, quote } from '../../../config/problems.ts';
import { InputError } from '../../../runtime/text-file.ts';
import { listNames, pick } from './names.ts';
import { MAX_ROWS, type Recording, type Sample, type TraceOptions } from './types.ts';

const field = (object: unknown, name: string): unknown =>
  typeof object === 'object' && object !== null
    ? (object as Record<string, unknown>)[name]
    : undefined;

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (failure) {
    const { message } = failure as SyntaxError;
    const position = /position (\d+)/.exec(message)?.[1];
    const line =
      position === undefined ? undefined : text.slice(0, Number(position)).split('\n').length;
    throw new InputError(`not valid JSON: ${printable(message)}`, line);
  }
}

function toNumber(value: unknown): number {
  if (typeof value === 'string' && value.trim() !== '') return Number(value);
  return typeof value === 'number' ? value : NaN;
}

function readSample(pair: unknown, where: string): Sample {
  const [rawTime, rawValue] = Array.isArray(pair) && pair.length === 2 ? (pair as unknown[]) : [];
  const [time, value] = [toNumber(rawTime), toNumber(rawValue)];
  const missing = rawValue === 'NaN' || rawValue === null;
  // A time in milliseconds would stretch the trace a thousandfold.
  if (!(Math.abs(time) < 1e11) || !(missing || (value >= 0 && value < Infinity))) {
    const found = Array.isArray(pair) ? pair.slice(0, 3).map(describe).join(', ') : describe(pair);
    throw new InputError(`${where}: ${expected('Unix seconds and a value of at least 0', found)}`);
  }
  return { time, value: missing ? undefined : value, line: undefined };
}

const describe = (value: unknown): string =>
  typeof value === 'string' || typeof value === 'number' ? String(value) : typeof value;

/** The answer of `/api/v1/query_range`, its `data`, or the bare list that promtool prints. */
export function readPrometheus(text: string, options: TraceOptions): Recording {
  const answer = parseJson(text);
  if (field(answer, 'status') === 'error') {
    throw new InputError(
      `Prometheus answered with an error: ${quote(describe(field(answer, 'error')))}`,
    );
  }
  const result = field(field(answer, 'data') ?? answer, 'result') ?? answer;
  if (!Array.isArray(result))
    throw new InputError("expected Prometheus' JSON, with a list at data.result");
  if (result.length === 0)
    throw new InputError('data.result is empty: the query matched no series');

  const all = result.map((item: unknown, index) => {
    const values = field(item, 'values');
    if (!Array.isArray(values)) {
      throw new InputError(
        `series ${index + 1} has no list of values; ask /api/v1/query_range for them`,
      );
    }
    const labels = Object.entries(field(item, 'metric') ?? {});
    return {
      name: labels.map(([label, value]) => `${label}=${describe(value)}`).join(','),
      metric: labels.find(([label]) => label === '__name__')?.[1],
      isBucket: labels.some(([label]) => label === 'le' || label === 'quantile'),
      values: values as unknown[],
      number: index + 1,
    };
  });
  const picked = pick(all, options.series ?? 'all');
  const [metric, otherMetric] = new Set(picked.map((series) => describe(series.metric)));
  const addable = otherMetric === undefined && !picked.some(({ isBucket }) => isBucket);
  if (picked.length > 1 && !addable && options.series !== 'all') {
    const names = listNames(picked.map(({ name }) => name));
    throw new InputError(`the series ${names} may not add up; choose with --series TEXT`);
  }
  if (picked.reduce((sum, { values }) => sum + values.length, 0) > MAX_ROWS) {
    throw new InputError(`more than the limit of ${MAX_ROWS} samples; use sum() in the query`);
  }
  return {
    series: picked.map(({ values, number }) =>
      values.map((pair, index) => readSample(pair, `series ${number}, sample ${index + 1}`)),
    ),
    // The answer does not hold the query. But rate() drops a metric's name, and a bare counter keeps it.
    meaning: /_(total|count)$/.test(metric ?? '') ? 'counter' : 'rate',
    notes:
      all.length > 1 ? [`The load is the sum of ${picked.length} of ${all.length} series.`] : [],
  };
}
