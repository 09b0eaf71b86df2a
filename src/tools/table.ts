type Rows = readonly (readonly string[])[];

/** Pads each cell to its column's width. Columns from `firstRightAligned` on are aligned right. */
export function padColumns(rows: Rows, firstRightAligned = Infinity): string[][] {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  const pad = (cell: string, column: number): string =>
    cell[column < firstRightAligned ? 'padEnd' : 'padStart'](widths[column] ?? 0);
  return rows.map((row) => row.map(pad));
}

export const textTable = (rows: Rows, gap = '  ', firstRightAligned?: number): string[] =>
  padColumns(rows, firstRightAligned).map((row) => row.join(gap).trimEnd());
