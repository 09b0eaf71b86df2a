import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { METRICS_PAGE, scrapeApp, withFreshTables } from '../../scripts/metrics-docs.ts';

const page = readFileSync(METRICS_PAGE, 'utf8');

test('docs/metrics.md matches /metrics (if not, `npm run docs`)', async () => {
  expect(page).toBe(await withFreshTables(page, await scrapeApp()));
});

// One that is registered later would be missing from the page, and from its count of series.
test('every metric in the source exists from the start', () => {
  const src = new URL('../../src/', import.meta.url);
  const names = readdirSync(src, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.ts'))
    .flatMap(
      (file) => readFileSync(new URL(file, src), 'utf8').match(/(?<=')tidegate_\w+(?=')/g) ?? [],
    );
  expect(names).toContain('tidegate_revision_blind');
  expect(names.filter((name) => !new RegExp(`\`${name}\\b`).test(page))).toEqual([]);
});
