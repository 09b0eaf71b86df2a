import { padColumns } from '../src/tools/table.ts';

export function markdownTable(header: string[], rows: string[][]): string {
  const [head = [], ...body] = padColumns([header, ...rows]);
  const rule = head.map((cell) => '-'.repeat(cell.length));
  return [head, rule, ...body].map((row) => `| ${row.join(' | ')} |`).join('\n');
}
