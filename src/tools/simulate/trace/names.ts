import { quote } from '../../../config/problems.ts';
import { InputError } from '../../../runtime/text-file.ts';
import { wordsOf } from './table.ts';
import type { Meaning } from './types.ts';

/** What a heading, a metric name or a PromQL query says about its values. */
export function meaningOf(name: string): Meaning | undefined {
  const words = wordsOf(name);
  if (/\b(increase|delta)\(/.test(words)) return 'count';
  if (/\b(i?rate(\d+[smh])?|[rqt]ps|per ?sec(ond)?|throughput)\b|\/ ?s(ec)?\b/.test(words))
    return 'rate';
  if (/\w_total\b|\w_count\{/.test(name) || /\bcumulative\b/.test(words)) return 'counter';
  return /\b(count|requests?|reqs?|hits|calls|invocations|arrivals|n)\b/.test(words)
    ? 'count'
    : undefined;
}

/** A column of an access log, or another measure that is no number of requests. */
export function isOtherMeasure(name: string): boolean {
  const measure =
    /\b(status|code|latency|duration|time|ms|bytes|size|length|id|index|tokens?|port|cpu|memory|concurrency|pods|errors?)\W*$/;
  return !/[({].*[[=]/.test(name) && measure.test(wordsOf(name));
}

export function listNames(names: readonly string[]): string {
  const more = names.length > 5 ? ` and ${names.length - 5} more` : '';
  return names.slice(0, 5).map(quote).join(', ') + more;
}

/** The items that `--series` asks for: all, the one of that name, or those that contain it. */
export function pick<T extends { name: string }>(
  items: readonly T[],
  series: string,
): readonly T[] {
  if (series === 'all') return items;
  const exact = items.filter(({ name }) => name === series);
  const picked = exact.length > 0 ? exact : items.filter(({ name }) => name.includes(series));
  if (picked.length > 0) return picked;
  const names = listNames(items.map(({ name }) => name));
  throw new InputError(`--series ${quote(series)} matches none of ${names}`);
}
