import { quote } from '../../../config/problems.ts';
import { InputError } from '../../../runtime/text-file.ts';
import { listNames, meaningOf, isOtherMeasure, pick } from './names.ts';
import { isAmount, readAmounts } from './numbers.ts';
import { isValue, isTimeHeading, readTable, wordsOf, type Table } from './table.ts';
import { lacksSeconds, timestampKind, readTimes } from './times.ts';
import type { Cell, Meaning, Recording, TraceOptions } from './types.ts';

interface Column {
  readonly index: number;
  readonly name: string;
}

const cellsOf = ({ rows }: Table, ...columns: Column[]): Cell[] =>
  rows.map(({ cells, line }) => ({
    text: columns.map(({ index }) => cells[index] ?? '').join(' '),
    line,
  }));

/** One column, or two where the date and the time of day are separate. */
function timeColumns({ heading, typicalRow }: Table, columns: readonly Column[]): Column[] {
  const find = (test: (text: string, name: string) => boolean): Column | undefined =>
    columns.find(({ index, name }) => test(typicalRow.cells[index] ?? '', name));
  const date = find((text) => timestampKind(text) === 'date');
  const clock = find((text) => timestampKind(text) === 'clock');
  if (date && clock) return [date, clock];
  const column =
    find((text, name) => isTimeHeading(name) && isValue(text) && timestampKind(text) !== 'date') ??
    find((text) => timestampKind(text) !== undefined || Number(text) >= 1e9) ??
    find((text, name) => isValue(text) && heading?.[0] !== '' && meaningOf(name) === undefined);
  if (column) return [column];
  throw new InputError(
    'no column holds the time; head one "second" or "timestamp"',
    typicalRow.line,
  );
}

function loadColumns(table: Table, others: readonly Column[], series?: string): readonly Column[] {
  if (series !== undefined && series !== 'all') return pick(others, series);
  const possible = others.filter(
    ({ index, name }) =>
      table.heading?.[index] !== '' && // The row numbers that pandas and R put first.
      !isOtherMeasure(name) &&
      table.rows.some(({ cells }) => isAmount(cells[index] ?? '')),
  );
  if (possible.length <= 1 || series === 'all') return possible;
  const named = possible.filter(({ name }) => meaningOf(name) !== undefined);
  if (named.length === 1) return named;
  throw new InputError(
    `the load may be in any of ${listNames(possible.map(({ name }) => name))}; add --series NAME, ` +
      '--series all for their sum, or --values row if each row is one request',
    table.rows[0]?.line,
  );
}

/** Refuses a table that has no load column, unless it clearly lists single requests. */
function checkRows(table: Table, cells: Cell[], times: number[], options: TraceOptions): void {
  const { text = '', line } = cells[0] ?? {};
  if (options.stepMs === undefined && cells.every((cell) => lacksSeconds(cell.text))) {
    throw new InputError(
      `${quote(text)} has no seconds; add --step 1m to spread each minute`,
      line,
    );
  }
  if (options.values === 'row') return;
  const gaps = times.slice(1).map((time, index) => time - (times[index] ?? 0));
  const [gap = 0] = gaps;
  const names = table.heading ?? table.typicalRow.cells;
  // Evenly spaced times suggest a table that has lost its column of counts. They pass for single
  // requests only if they are at most a second apart and the file has no other column.
  const evenlySpaced = gaps.length > 1 && gap !== 0 && gaps.every((other) => other === gap);
  const lostCounts =
    evenlySpaced && (gap > 1 || names.length > 1 || /^seconds?$/i.test(names[0] ?? ''));
  const likeCounts =
    !table.heading &&
    !timestampKind(text) &&
    times.every((time) => Number.isInteger(time) && time < 1e8) &&
    gaps.some((other) => other < 0);
  if (lostCounts || likeCounts || options.values) {
    const message = 'expected a column of times and one of request counts, but found only one';
    throw new InputError(`${message}; add --values row if each row is one request`, line);
  }
}

export function readCsv(text: string, given: TraceOptions): Recording {
  const table = readTable(text);
  const { heading, typicalRow, rows, separator } = table;
  // A file that uses decimal commas has another separator, or quotes its numbers.
  const plain =
    separator === ',' && !rows.some(({ cells }) => cells.some((cell) => /\d,\d/.test(cell)));
  const options: TraceOptions = { ...given, decimal: given.decimal ?? (plain ? '.' : undefined) };
  const columns = (heading ?? typicalRow.cells).map((_, index) => ({
    index,
    name: heading?.[index] || `column ${index + 1}`,
  }));

  const timeIn = timeColumns(table, columns);
  const timeCells = cellsOf(table, ...timeIn);
  const times = readTimes(timeCells, wordsOf(timeIn[0]?.name ?? ''), options);
  const others = columns.filter((column) => !timeIn.includes(column));
  const loadIn = options.values === 'row' ? [] : loadColumns(table, others, options.series);
  const samples = (values: (number | undefined)[]): Recording['series'][number] =>
    rows.map(({ line }, index) => ({ time: times[index] ?? 0, value: values[index], line }));
  if (loadIn.length === 0) {
    checkRows(table, timeCells, times, options);
    return { series: [samples(rows.map(() => 1))], meaning: 'row', notes: [] };
  }

  const read = loadIn.map((column) => {
    const { values, isRate } = readAmounts(cellsOf(table, column), options.decimal);
    let meaning: Meaning | undefined = heading ? meaningOf(column.name) : 'count';
    // Counts are whole. A fraction under "requests" may be a rate, or Prometheus' increase().
    if (values.some((value = 0) => !Number.isInteger(value)) && !/increase\(/.test(column.name)) {
      meaning = meaning === 'count' ? undefined : (meaning ?? 'rate');
    }
    // "Requests per minute" is a count only if the rows are a minute apart, so make it a rate.
    const perMinute = !isRate && /\brpm\b|(per |\/ ?)min(ute)?\b/.test(wordsOf(column.name));
    return {
      samples: samples(perMinute ? values.map((value) => value && value / 60) : values),
      meaning: isRate || perMinute ? 'rate' : meaning,
    };
  });
  const [meaning, conflicting] = new Set(read.map((column) => column.meaning));
  const names = listNames(loadIn.map(({ name }) => name));
  return {
    series: read.map((column) => column.samples),
    meaning: conflicting === undefined ? meaning : undefined,
    notes:
      others.length > 1 ? [`The load is ${loadIn.length > 1 ? 'the sum of ' : ''}${names}.`] : [],
  };
}
