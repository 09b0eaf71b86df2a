// Writes the tables of docs/settings.md from the table of keys. The prose around them is kept.
import { readFile, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { format } from 'prettier';
import { KNATIVE_PREFIX, RETIRED, ROWS, type Key } from '../src/config/keys.ts';
import { markdownTable as table } from './markdown-table.ts';

export const SETTINGS_PAGE = fileURLToPath(new URL('../docs/settings.md', import.meta.url));

const code = (text?: string) => (text === undefined ? '' : `\`${text}\``);
const spellings = ({ annotations = [] }: Key) =>
  annotations.map((name) => code(name.replace(KNATIVE_PREFIX, ''))).join(', ');
const isOwn = (name: string) => name.startsWith('tidegate.');

function annotationRow([name, key]: [string, Key]): string[] {
  const fallback = key.map === undefined ? code(key.fallback) : `key ${code(name)}`;
  const meaning = key.map === undefined ? key.doc : '';
  return [spellings(key), fallback, (key.admitted ?? key.type).expects, meaning];
}

const TABLES: Record<string, string> = {
  tidegate: table(
    ['Key', 'Annotation', 'Default', 'Value', 'Meaning'],
    ROWS.filter(([name]) => isOwn(name)).map(([name, key]) => [
      key.map === undefined ? '' : code(name),
      spellings(key),
      code(key.fallback),
      key.type.expects,
      key.doc,
    ]),
  ),
  autoscaler: table(
    ['Key', 'Default', 'Value', 'Meaning'],
    ROWS.filter(([name, key]) => key.map === 'config-autoscaler' && !isOwn(name)).map(
      ([name, key]) => [code(name), code(key.fallback), key.type.expects, key.doc],
    ),
  ),
  annotations: table(
    ['Annotation', 'Default', 'Value', 'Meaning'],
    ROWS.filter(([name, key]) => key.annotations && !isOwn(name)).map(annotationRow),
  ),
  others: table(
    ['ConfigMap', 'Key', 'Default', 'Value', 'Meaning'],
    ROWS.filter(([, key]) => key.map && key.map !== 'config-autoscaler').map(([name, key]) => [
      code(key.map),
      key.older === undefined ? code(name) : `${code(name)}, ${code(key.older)}`,
      code(key.fallback),
      key.type.expects,
      key.doc,
    ]),
  ),
  retired: `${[...RETIRED.keys()].map(code).join(', ')}.`,
};

export async function withFreshTables(page: string): Promise<string> {
  let fresh = page;
  for (const [name, body] of Object.entries(TABLES)) {
    const start = `<!-- npm run docs: ${name} -->`;
    const block = new RegExp(`${start}.*?<!-- end -->`, 's');
    if (!block.test(fresh)) throw new Error(`docs/settings.md has no ${start} block`);
    fresh = fresh.replace(block, () => `${start}\n\n${body}\n\n<!-- end -->`);
  }
  return format(fresh, { parser: 'markdown' });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  await writeFile(SETTINGS_PAGE, await withFreshTables(await readFile(SETTINGS_PAGE, 'utf8')));
}
