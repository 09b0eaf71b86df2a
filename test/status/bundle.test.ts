import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { loadPage } from '../../src/status/assets.ts';
import { spawnTethered, stopChild, until } from '../support/processes.ts';

// It builds and starts several processes. The limit only ends a hung test.
const LIMIT_MS = 180_000;
const run = promisify(execFile);

test(
  'the bundle, away from its sources, serves the page and explains the demo',
  async () => {
    const folder = mkdtempSync(join(tmpdir(), 'tidegate-bundle-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const bundle = join(folder, 'tidegate.mjs');
    await run(process.execPath, ['scripts/build.mjs', bundle]);
    const demo = spawnTethered([process.execPath, bundle, 'demo'], { cwd: folder });
    onTestFinished(async () => {
      await stopChild(demo);
    });
    let output = '';
    demo.stdout?.on('data', (chunk) => (output += chunk));
    const url = await until('the address', () => /(http:\S+)\s/.exec(output)?.[1] ?? '');

    expect(await (await fetch(url)).text()).toBe(loadPage().html);
    const explain = () => run(process.execPath, [bundle, 'explain', 'checkout', '--url', url]);
    const answer = await until('a first decision', () => explain().catch(() => undefined));
    expect(answer?.stdout).toMatch(/^apps\/checkout-00001 .*\n +Why /);
  },
  LIMIT_MS,
);
