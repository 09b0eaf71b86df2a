import { expected, quote } from '../../../config/problems.ts';
import { InputError } from '../../../runtime/text-file.ts';
import type { Cell, TraceOptions } from './types.ts';

type Mark = '.' | ',';

const PATTERNS: Record<Mark, RegExp> = {
  '.': /^[+-]?(?=\.?\d)(\d*|[1-9]\d{0,2}([,\s'\u2019_]\d{2,3})*[,\s'\u2019_]\d{3})(\.\d*)?(e[+-]?\d+)?$/i,
  ',': /^[+-]?(?=,?\d)(\d*|[1-9]\d{0,2}([.\s'\u2019_]\d{3})+)(,\d*)?(e[+-]?\d+)?$/i,
};

function parse(text: string, mark: Mark): number {
  if (!PATTERNS[mark].test(text)) return NaN;
  const digits = text.replace(mark === '.' ? /[,\s'\u2019_]/g : /[.\s'\u2019_]/g, '');
  return Number(digits.replace(',', '.'));
}

export const isNumber = (text: string): boolean =>
  PATTERNS['.'].test(text) || PATTERNS[','].test(text);

/** The decimal mark is chosen for a whole column, so one clear cell settles the unclear ones. */
export function readNumbers(cells: readonly Cell[], decimal: TraceOptions['decimal']): number[] {
  const [first = [], second = []] = (decimal ? [decimal] : (['.', ','] as const)).map((mark) =>
    cells.map(({ text }) => parse(text, mark)),
  );
  const faultIn = (values: number[]): number =>
    values.findIndex((value) => !Number.isFinite(value));
  const faults = decimal ? [faultIn(first)] : [faultIn(first), faultIn(second)];
  if (!faults.includes(-1)) {
    const { text = '', line } = cells[Math.max(...faults)] ?? {};
    const kind = isNumber(text) ? "a finite number with this column's decimal mark" : 'a number';
    throw new InputError(expected(kind, text), line);
  }
  if (faults[0] !== -1) return second;
  const unclear = faults[1] === -1 && cells.find((_, index) => first[index] !== second[index]);
  if (unclear) {
    const message = `${quote(unclear.text)} may hold a decimal mark or a thousands separator`;
    throw new InputError(`${message}; add --decimal . or --decimal ,`, unclear.line);
  }
  return first;
}

const BLANK = /^(|-+|nan|null|none|undefined|#?n\/?a|no data)$/i;
/** Grafana's formatted export writes `1.2K req/s`. */
const UNIT = /(?<=\d)\s?([kKM])?\s?(?:((?:req|ops|c)\/s|rps)|((?:req|ops|c)\/m(?:in)?|rpm))?$/;

export const isAmount = (text: string): boolean => isNumber(text.replace(UNIT, ''));

/** A column of load. `isRate` says that its cells carry a unit such as `req/s`. */
export function readAmounts(
  cells: readonly Cell[],
  decimal: TraceOptions['decimal'],
): { values: (number | undefined)[]; isRate: boolean } {
  const bare = cells.map(({ text, line }) => ({
    text: BLANK.test(text) ? '0' : text.replace(UNIT, ''),
    line,
  }));
  const numbers = readNumbers(bare, decimal);
  let isRate = false;
  const values = cells.map(({ text, line }, index) => {
    if (BLANK.test(text)) return undefined;
    const [, prefix, perSecond, perMinute] = UNIT.exec(text) ?? [];
    isRate ||= (perSecond ?? perMinute) !== undefined;
    const value = (numbers[index] ?? 0) * (prefix === 'M' ? 1e6 : prefix ? 1e3 : 1);
    if (value < 0) throw new InputError(expected('a load of at least 0', text), line);
    return perMinute ? value / 60 : value;
  });
  return { values, isRate };
}
