// `Date.parse` will not do: it guesses the order of day and month, and finds a date in most text.
import { expected, quote } from '../../../config/problems.ts';
import { InputError } from '../../../runtime/text-file.ts';
import { isNumber, readNumbers } from './numbers.ts';
import { SECONDS_PER, type Cell, type TimeUnit, type TraceOptions } from './types.ts';

type Order = 'dmy' | 'mdy';

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const DATE = String.raw`(?:[a-z]{3,9},? )??(?<a>\d{1,4}|[a-z]{3,9})[-/. ] ?(?<b>\d\d?|[a-z]{3,9})(?:[-/. ]|[,.] )(?<c>\d{1,4})`;
const CLOCK = String.raw`(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?\s?(?<half>[ap]m)?`;
const ZONE = String.raw`\s?(?<zone>(?:z|utc|gmt)?(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?|z|utc|gmt)?(?: utc)?`;
/** ISO 8601, a spreadsheet's local forms, and a web server's `[10/Oct/2026:13:55:36 -0700]`. */
const TIMESTAMP = new RegExp(
  `^\\[?(?=.)(?:${DATE}(?:[T:_]|,?\\s+|(?=$)))?(?:${CLOCK}${ZONE})?\\]?$`,
  'i',
);

type Parts = Partial<Record<string, string>>;

function partsOf(text: string): Parts | undefined {
  const parts = TIMESTAMP.exec(text)?.groups;
  return parts?.['a'] === undefined && parts?.['hour'] === undefined ? undefined : parts;
}

export function timestampKind(text: string): 'date' | 'clock' | 'both' | undefined {
  const parts = isNumber(text) ? undefined : partsOf(text);
  if (!parts) return undefined;
  if (parts['a'] === undefined) return 'clock';
  return parts['hour'] === undefined ? 'date' : 'both';
}

export const lacksSeconds = (text: string): boolean =>
  timestampKind(text) !== undefined && partsOf(text)?.['second'] === undefined;

function midnight({ a, b = '', c = '' }: Parts, order: Order): number {
  if (a === undefined) return 0;
  const named = (text: string): boolean => /^[a-z]/i.test(text);
  let [year, month, day] = [c, b, a];
  if (/^\d{4}$/.test(a)) [year, day] = [a, c];
  else if (named(a) || (order === 'mdy' && !named(b))) [month, day] = [a, b];
  const index = named(month) ? MONTHS.indexOf(month.slice(0, 3).toLowerCase()) : Number(month) - 1;
  const date = new Date(Date.UTC(Number(year.padStart(4, '20')), index, Number(day)));
  return date.getUTCMonth() === index ? date.getTime() / 1000 : NaN;
}

function secondsOf(parts: Parts | undefined, order: Order): number {
  if (!parts) return NaN;
  const { half, sign } = parts;
  const number = (name: string): number => Number(parts[name]?.replace(',', '.') ?? 0);
  const [hour, minute, second] = [number('hour'), number('minute'), number('second')];
  if (hour > (half ? 12 : 23) || minute > 59 || second >= 61) return NaN;
  const hour24 = half ? (hour % 12) + (/p/i.test(half) ? 12 : 0) : hour;
  const offset = (sign === '-' ? -1 : 1) * (number('hours') * 3600 + number('minutes') * 60);
  return midnight(parts, order) + hour24 * 3600 + minute * 60 + second - offset;
}

/** Only the distances between times matter, so one without a zone is simply taken as UTC. */
function readTimestamps(cells: readonly Cell[], dateOrder: Order | undefined): number[] {
  const form = (parts?: Parts): string =>
    `${parts?.['a'] === undefined}${parts?.['zone'] === undefined}`;
  const model = cells[0]?.text ?? '';
  const modelForm = form(partsOf(model));
  const dayFirst: number[] = [];
  const monthFirst: number[] = [];
  for (const { text, line } of cells) {
    const parts = partsOf(text);
    if (parts && form(parts) !== modelForm) {
      const message = `of ${quote(model)} and ${quote(text)}, only one has a date or a time zone`;
      throw new InputError(message, line);
    }
    dayFirst.push(secondsOf(parts, dateOrder ?? 'dmy'));
    monthFirst.push(secondsOf(parts, dateOrder ?? 'mdy'));
  }
  const faults = [dayFirst, monthFirst].map((times) => times.findIndex(Number.isNaN));
  if (!faults.includes(-1)) {
    const { text = '', line } = cells[Math.max(...faults)] ?? {};
    throw new InputError(expected('a time such as 2026-01-31 14:05:00', text), line);
  }
  if (faults[0] !== faults[1]) return faults[0] === -1 ? dayFirst : monthFirst;
  const shifts = dayFirst.map((time, index) => Math.round(time - (monthFirst[index] ?? 0)));
  const unclear = cells[shifts.findIndex((shift) => shift !== shifts[0])];
  if (unclear) {
    const message = `${quote(unclear.text)} may have the day or the month first`;
    throw new InputError(`${message}; add --date-order dmy or --date-order mdy`, unclear.line);
  }
  return dayFirst;
}

function checkClockTimes(cells: readonly Cell[], times: readonly number[]): void {
  const [first] = cells;
  if (first && /^\d+:\d+$/.test(first.text)) {
    const message = `${quote(first.text)} may be hours or minutes; write HH:MM:SS`;
    throw new InputError(message, first.line);
  }
  const wrap = cells.find(
    (_, index) => Math.abs((times[index] ?? 0) - (times[index - 1] ?? NaN)) > 43_200,
  );
  if (wrap) throw new InputError('the times may pass midnight here; add their dates', wrap.line);
}

const NAMED_UNITS: [RegExp, TimeUnit][] = [
  [/\b(ns|nanos?|nanoseconds?)\b/, 'ns'],
  [/\b(us|micros?|microseconds?)\b|[µμ\ufffd]s\b/, 'us'],
  [/\b(ms|millis?|milliseconds?)\b/, 'ms'],
  [/\b(s|secs?|seconds?)\b/, 's'],
  [/\b(mins?|minutes?)\b/, 'm'],
  [/\b(h|hours?)\b/, 'h'],
];

function unitOf(value: number, name: string, { text, line }: Cell): TimeUnit {
  // Unix times from 1973 on differ in size by their unit.
  if (value >= 1e8) return value < 1e11 ? 's' : value < 1e14 ? 'ms' : value < 1e17 ? 'us' : 'ns';
  const named = NAMED_UNITS.find(([pattern]) => pattern.test(name))?.[1];
  // Spreadsheets count days from 1900; this range is the years 2009 to 2064.
  if (named === undefined && value > 40_000 && value < 60_000) {
    const message = `${quote(text)} may be seconds or a spreadsheet's date`;
    throw new InputError(`${message}; add --time-unit s or --time-unit d`, line);
  }
  return named ?? 's';
}

/** A column of times, in seconds. `name` is its heading, as lower-case words. */
export function readTimes(cells: readonly Cell[], name: string, options: TraceOptions): number[] {
  const [first] = cells;
  if (!first) return [];
  if (!isNumber(first.text)) {
    const times = readTimestamps(cells, options.dateOrder);
    if (timestampKind(first.text) === 'clock') checkClockTimes(cells, times);
    return times;
  }
  const rounded = cells.find(({ text }) => /^\d([.,]\d{1,5})?e\+?(09|9|1\d)$/i.test(text));
  if (rounded && cells.every(({ text }) => /e/i.test(text) && text.length <= 12)) {
    const message = `${quote(rounded.text)} has lost its last digits; save the times in full`;
    throw new InputError(message, rounded.line);
  }
  const numbers = readNumbers(cells, options.decimal);
  const least = numbers.reduce((a, b) => Math.min(a, b));
  const unit = options.timeUnit ?? unitOf(least, name, first);
  // A fraction of a day is rarely exact, and a time just short of its second would fall in the last.
  if (unit === 'd') return numbers.map((days) => Math.round(days * SECONDS_PER.d));
  return numbers.map((value) => Math.round(value * SECONDS_PER[unit] * 1000) / 1000);
}
