// Ends a test run by saying what was skipped, and how to get it.
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export default function setup() {
  const folder = fs.mkdtempSync(join(tmpdir(), 'tidegate-skips-'));
  const file = join(folder, 'skips');
  fs.writeFileSync(file, '');
  process.env['TIDEGATE_SKIP_FILE'] = file;
  return () => {
    const skips = new Set(fs.readFileSync(file, 'utf8').split('\n').filter(Boolean));
    fs.rmSync(folder, { recursive: true });
    for (const line of [...skips].sort()) console.warn(`SKIPPED ${line}`);
  };
}
