// Finds the table in a text file: its separator, its heading, and which rows hold data.
import { CsvError, parse } from 'csv-parse/sync';
import { expected, quote } from '../../../config/problems.ts';
import { InputError } from '../../../runtime/text-file.ts';
import { isAmount, isNumber } from './numbers.ts';
import { timestampKind } from './times.ts';
import { MAX_ROWS } from './types.ts';

export interface Row {
  readonly cells: readonly string[];
  readonly line: number;
}

export interface Table {
  readonly heading: readonly string[] | undefined;
  readonly rows: readonly Row[];
  /** A row that shows what each column holds. */
  readonly typicalRow: Row;
  readonly separator: string;
}

/** `requestCount` and `request_count` both give `request count`. */
export const wordsOf = (name: string): string =>
  name
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .replaceAll('_', ' ')
    .toLowerCase();

const TIME_NAME =
  /^\W*(?:(?:start|request|arrival|event|unix|epoch|elapsed|date) ?)?(time ?stamps?|time|date|t|ts|epoch|elapsed|offset|secs?|seconds?|minutes?|hours?|ms)\b(?![({]\w+[[({=])/;

export const isTimeHeading = (name: string): boolean => TIME_NAME.test(wordsOf(name));
export const isValue = (text: string): boolean =>
  isAmount(text) || timestampKind(text) !== undefined;

/** Commas come last, since they may be decimal marks between the other separators. */
const SEPARATORS = ['\t', ';', '|', ','];
/** The last this many lines decide the separator: they hold no title, and outnumber a footer. */
const SAMPLE_LINES = 50; // Test: trace.test.ts "a footer without the separator"

/** Empties the lines that hold no data, so that the others keep their numbers. */
function withoutComments(text: string): string {
  return text.replace(/^(?:#|```).*/gm, (line, offset: number) => {
    if (/^#+([A-Z][A-Z/0!?]+)?[,;\t|]/.test(line)) return line; // A spreadsheet's #REF! or ####.
    const rest = line.slice(1).trim();
    return offset === 0 && isTimeHeading(rest) && /^\S+[,;\t]/.test(rest) ? rest : '';
  });
}

/** A line of a web server's log, in the common or the combined format. */
const LOG_LINE = /^\S+ \S+ \S+ (\[[^\]\n]+\]) ".*/gm;

function split(source: string): { text: string; separator: string } {
  const text = withoutComments(source).replace(LOG_LINE, '$1');
  const declared = /^"?sep=(.)"?$/im.exec(text.slice(0, 20))?.[1];
  if (declared) return { text: text.replace(/^.*sep=.*/i, ''), separator: declared };
  const lines = text
    .slice(-SAMPLE_LINES * 1000)
    .split('\n')
    .filter((line) => /\d/.test(line))
    .slice(-SAMPLE_LINES)
    .map((line) => line.replace(/"[^"]*"/g, '""').trim());
  const mostly = (test: (line: string) => boolean): boolean =>
    lines.filter(test).length * 2 > lines.length;
  const separator = SEPARATORS.find((mark) => mostly((line) => line.includes(mark)));
  if (separator) return { text, separator };
  // Two columns with spaces between, where the first may have a space of its own.
  if (mostly((line) => !timestampKind(line) && isNumber(/ (\S+)$/.exec(line)?.[1] ?? ''))) {
    return { text: text.replace(/ (?=\S+ *$)/gm, '\t'), separator: '\t' };
  }
  return { text, separator: ',' };
}

function rowsOf(text: string, delimiter: string): Row[] {
  const rows: Row[] = [];
  const keep = (record: string[], { lines: line }: { lines: number }): null => {
    // A spreadsheet marks text as '5 or ="5".
    const cells = record.map((cell) => cell.trim().replace(/^'|^="(.*)"$/, '$1'));
    while (cells.at(-1) === '') cells.pop();
    const isRule = cells.every((cell) => /^[-=:+ ]*$/.test(cell));
    if (!isRule && rows.push({ cells, line }) > MAX_ROWS) {
      throw new InputError(
        `more than the limit of ${MAX_ROWS} rows; count them per second first`,
        line,
      );
    }
    return null;
  };
  try {
    const spaced = new RegExp(`(?<=^|[${delimiter.replace(/\W/, '\\$&')}]) +(?=")`, 'gm');
    parse(text.replace(spaced, ''), {
      delimiter,
      relax_column_count: true,
      relax_quotes: true,
      on_record: keep,
    });
  } catch (failure) {
    if (!(failure instanceof CsvError)) throw failure;
    const unclosed = failure.code === 'CSV_QUOTE_NOT_CLOSED';
    const message = unclosed ? 'a quotation mark is never closed' : failure.message;
    throw new InputError(message, (rows.at(-1)?.line ?? 0) + 1);
  }
  return rows;
}

export function readTable(source: string): Table {
  const { text, separator } = split(source);
  const all = rowsOf(text, separator);
  // In a Windows code page the thousands separator may be a byte that is not UTF-8. Its column
  // would pass for text, and another column, or the number of rows, would be taken for the load.
  const garbled = all.find(({ cells }) => cells.some((cell) => /^\d+\ufffd\d{3}/.test(cell)));
  if (garbled)
    throw new InputError('a number here is not UTF-8; save the file as UTF-8', garbled.line);
  const withValues = all.filter(({ cells }) => cells.some(isValue));
  const typicalRow = withValues[withValues.length >> 1];
  if (!typicalRow) {
    const last = all.at(-1);
    const message = last
      ? expected('rows of times and counts', last.cells.join(separator))
      : 'it is empty';
    throw new InputError(message, last?.line);
  }

  const valueColumn = typicalRow.cells.findIndex(isValue);
  const isHeading = (row: Row | undefined): boolean =>
    row?.cells.some(isTimeHeading) === true && !isValue(row.cells[valueColumn] ?? '');
  // A title may be a lone date, but then the heading is still to come.
  const start = all.findIndex(
    (row, index) =>
      isValue(row.cells[valueColumn] ?? '') && (row === typicalRow || !isHeading(all[index + 1])),
  );
  const above = all.slice(0, start);
  const wide = above.filter(({ cells }) => cells.length >= typicalRow.cells.length);
  const named = wide.filter((row) => isHeading(row) && !row.cells.some(timestampKind));
  const heading =
    named.at(-1) ?? wide.at(-1) ?? (isHeading(above.at(-1)) ? above.at(-1) : undefined);
  // A first row with a fault in it must not pass for a title or a heading.
  const suspects = above.slice(heading && isHeading(heading) ? above.indexOf(heading) + 1 : -1);
  const damaged = suspects.find(
    ({ cells }) => cells.some(isValue) || /^\d\S*$|^\d{4}-/.test(cells[valueColumn] ?? ''),
  );
  if (damaged) {
    const message = expected('a time or a number', damaged.cells[valueColumn] ?? '');
    throw new InputError(message, damaged.line);
  }

  const repeated = heading?.cells.join();
  const rows = all
    .slice(start)
    .filter(
      ({ cells }) =>
        !/^(grand )?(totals?|sum)\b/i.test(cells[0] ?? '') && cells.join() !== repeated,
    );
  const overlong = rows.find(({ cells }) => cells.length > (heading ?? typicalRow).cells.length);
  if (overlong) {
    const cause = `${quote(overlong.cells.join(separator))} has more cells than the ${heading ? 'heading' : 'other rows'}`;
    const fix = `quote any value that holds ${quote(separator)}`;
    throw new InputError(`${cause}; ${fix}`, overlong.line);
  }
  return { heading: heading?.cells, rows, typicalRow, separator };
}
