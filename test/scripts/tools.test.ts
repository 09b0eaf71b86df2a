import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeEach, expect, test, vi } from 'vitest';
import { toolsFor } from '../support/tools.ts';

let home: string;
const script = (name: string, body: string) =>
  fs.writeFileSync(join(home, name), `#!/bin/sh\nPATH=/bin:/usr/bin\n${body}\n`, { mode: 0o755 });
const read = (name: string) => fs.readFileSync(join(home, name), 'utf8');

beforeEach(() => {
  home = fs.mkdtempSync(join(tmpdir(), 'tidegate-tools-'));
  for (const name of ['PATH', 'XDG_CACHE_HOME']) vi.stubEnv(name, home);
  for (const name of ['KUBEBUILDER_ASSETS', 'CI']) vi.stubEnv(name, '');
  vi.stubEnv('TIDEGATE_SKIP_FILE', join(home, 'skips'));
  const stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  return () => {
    stderr.mockRestore();
    vi.unstubAllEnvs();
    fs.rmSync(home, { recursive: true });
  };
});

test('a missing program is a skip that says how to get it, and a failure in CI', async () => {
  expect(await toolsFor('these tests', ['etcd'])).toBeUndefined();
  expect(read('skips')).toMatch(/^these tests: etcd was not found.*micromamba/);
  vi.stubEnv('CI', 'true');
  await expect(toolsFor('these tests', ['etcd'])).rejects.toThrow('CI may not skip these tests');
});

test('callers that ask at the same time share one install', async () => {
  script('micromamba', `echo run >> ${home}/runs; mkdir -p $5/bin; cp $0 $5/bin/etcd`);
  const found = await Promise.all([1, 2, 3].map(() => toolsFor('these tests', ['etcd'])));
  expect(found).toEqual(Array(3).fill({ etcd: join(home, 'tidegate-tools/etcd/bin/etcd') }));
  expect(read('runs')).toBe('run\n');
});

test('a failed install is reported, and what it left is not used', async () => {
  script('micromamba', 'mkdir -p $5/bin; cp $0 $5/bin/etcd; echo no network >&2; exit 1');
  expect(await toolsFor('these tests', ['etcd'])).toBeUndefined();
  expect(read('skips')).toContain('could not be installed (no network)');
});
