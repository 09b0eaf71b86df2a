/** A Markdown table whose columns are the keys of the rows. Numbers are rounded. */
export function table(rows: readonly Record<string, string | number>[]) {
  const columns = [...new Set(rows.flatMap((row) => Object.keys(row)))];
  const show = (value: string | number = '') =>
    typeof value === 'number'
      ? value.toLocaleString('en', { maximumFractionDigits: value < 100 ? 1 : 0 })
      : value;
  const cells = [columns, ...rows.map((row) => columns.map((column) => show(row[column])))];
  const widths = columns.map((_, i) => Math.max(...cells.map((row) => row[i]!.length)));
  cells.splice(
    1,
    0,
    widths.map((width) => '-'.repeat(width)),
  );
  return cells
    .map((row) => `| ${row.map((cell, i) => cell.padEnd(widths[i]!)).join(' | ')} |`)
    .join('\n');
}
