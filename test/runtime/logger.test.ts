import { mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../src/runtime/clock.ts';
import { createLogger } from '../../src/runtime/logger.ts';
import { RecordedMetrics } from '../support/runtime.ts';

function setUp() {
  const folder = mkdtempSync(join(tmpdir(), 'tidegate-log-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, 'log');
  // Time stands still but for `skip`, so the flush waits however long the disk takes.
  let now = Date.UTC(2030, 0, 1);
  const metrics = new RecordedMetrics();
  const clock = { ...systemClock, now: () => now };
  const log = createLogger({ clock, metrics, fd: openSync(file, 'w') });
  const lines = async () => {
    await log.close();
    const text = readFileSync(file, 'utf8');
    return text
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  };
  return { log, metrics, lines, skip: (ms: number) => (now += ms) };
}

test('a repeated failure is one line a minute, with a count', async () => {
  const { log, metrics, lines, skip } = setUp();
  for (let second = 0; second <= 60; second++, skip(1000)) log.failure('it failed', 'timeout');
  log.failure('it failed', 'refused');
  expect(await lines()).toMatchObject([
    { severity: 'WARNING', kind: 'timeout' },
    { kind: 'timeout', repeats: 59 },
    { kind: 'refused' },
  ]);
  expect(metrics.value('tidegate_log_lines_dropped_total', 'repeated')).toBe(59);
});

test('text from the cluster stays in its field, and is cut to length', async () => {
  const { log, lines } = setUp();
  log.info('seen', { name: 'a"\n{"severity":"ERROR"}', long: 'x'.repeat(50_000) });
  expect(await lines()).toMatchObject([
    { severity: 'INFO', name: 'a"\n{"severity":"ERROR"}', long: 'x'.repeat(1000) },
  ]);
});

test('the level applies at once', async () => {
  const { log, lines } = setUp();
  log.setLevel('warn');
  log.info('hidden');
  log.setLevel('debug');
  log.info('shown');
  expect(await lines()).toMatchObject([{ message: 'shown' }]);
});

test('lines that outrun the output are dropped and counted', async () => {
  const { log, metrics, lines } = setUp();
  for (let i = 0; i < 5000; i++) log.info('flood', { text: 'x'.repeat(1000) });
  const written = (await lines()).length;
  expect(written).toBeLessThan(1100);
  expect(metrics.value('tidegate_log_lines_dropped_total', 'stalled')).toBe(5000 - written);
});

test('only the latest 256 kinds of failure are remembered', async () => {
  const { log, lines } = setUp();
  for (let kind = 0; kind <= 256; kind++) log.failure('it failed', String(kind));
  for (const kind of ['256', '0']) log.failure('it failed', kind);
  expect((await lines()).slice(257)).toMatchObject([{ kind: '0' }]);
});
