import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { SETTINGS_PAGE, withFreshTables } from '../../scripts/docs.ts';

test('docs/settings.md matches the table of keys (`npm run docs` mends it)', async () => {
  const page = readFileSync(SETTINGS_PAGE, 'utf8');
  expect(page).toBe(await withFreshTables(page));
});
