import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';

const run = promisify(execFile);
const folder = mkdtempSync(join(tmpdir(), 'tidegate-build-'));
const bundle = join(folder, 'tidegate.mjs');

beforeAll(() => run(process.execPath, ['scripts/build.mjs', bundle]), 120_000);
afterAll(() => rmSync(folder, { recursive: true }));

test.each([
  ['attributeTypeMap', '@kubernetes/client-node/dist/gen/models/V1Pod.js'],
  ['MockAgent', 'undici/index.js'],
  ['EventSource', 'undici/index.js'],
])('the bundle leaves out %s of %s', (name, file) => {
  const word = new RegExp(`\\b${name}\\b`);
  expect(word.test(readFileSync(join('node_modules', file), 'utf8'))).toBe(true);
  expect(word.test(readFileSync(bundle, 'utf8'))).toBe(false);
});

test("the controller's modules do not load Node's own copy of undici", async () => {
  const list = `process.on('exit', () => console.error(process.moduleLoadList.join()))`;
  const preload = `--import=data:text/javascript,${list}`;
  const { stderr } = await run(process.execPath, [preload, bundle, 'run', '--help']);
  expect(stderr.split(',')).toContain('NativeModule http');
  expect(stderr).not.toContain('undici');
}, 60_000);
