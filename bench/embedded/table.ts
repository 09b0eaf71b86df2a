import { markdownTable } from '../../scripts/markdown-table.ts';

/** A Markdown table whose columns are the keys of the rows. Numbers are rounded. */
export function table(rows: readonly Record<string, string | number>[]) {
  const columns = [...new Set(rows.flatMap((row) => Object.keys(row)))];
  const show = (value: string | number = '') =>
    typeof value === 'number'
      ? value.toLocaleString('en', { maximumFractionDigits: value < 100 ? 1 : 0 })
      : value;
  return markdownTable(
    columns,
    rows.map((row) => columns.map((column) => show(row[column]))),
  );
}
