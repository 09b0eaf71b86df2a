import { afterEach, expect, test, vi } from 'vitest';
import { explainDecision } from '../../../src/status/decision-words.ts';
import { parseSince, parseTime } from '../../../src/tools/explain/past.ts';
import { MINUTE, running } from '../../controller/support.ts';
import { serve } from '../../status/fixtures.ts';
import { explain } from './cli.ts';

afterEach(() => void vi.unstubAllEnvs());

test.each([
  ['03:00', '2030-01-31T02:00:00Z'],
  ['3:00', '2030-01-31T02:00:00Z'],
  ['23:30:15', '2030-01-30T22:30:15Z'],
  ['03:00Z', '2030-01-31T03:00:00Z'],
  ['09:00 utc', '2030-01-30T09:00:00Z'],
  ['03:00-0800', '2030-01-30T11:00:00Z'],
  ['2030-01-30 03:00', '2030-01-30T02:00:00Z'],
  ['2030-01-30T03:00:01.250Z', '2030-01-30T03:00:01.250Z'],
])('at 09:00 in Berlin, %s means %s', (text, meant) => {
  vi.stubEnv('TZ', 'Europe/Berlin');
  expect(parseTime(text, Date.parse('2030-01-31T08:00Z'))).toBe(Date.parse(meant));
});

test.each([
  '3',
  '3pm',
  '3:00 pm',
  '25:00',
  '2029-02-30 03:00',
  '01/02/2030 03:00',
  '2031-01-01 03:00',
])('the time %j is refused', (text) =>
  expect(() => parseTime(text, Date.UTC(2030, 0, 31))).toThrow(/Expected a time|to come/),
);

test.each(['2', '0s', '-1h', 'yesterday'])('the duration %j is refused', (text) => {
  expect(() => parseSince(text)).toThrow('Expected a duration');
});

test.each([
  [33, '33 from the stable average'],
  [21, "21 from the policy's own average"],
])('a decision sized for %i beside a stable average of 33 names its source', (load, words) => {
  const need = { figure: 'stable', load, queued: 0, pods: Math.ceil(load / 7) } as const;
  const pods = { want: need.pods, replicas: 3, ready: 3, count: 1, target: 7 };
  const decision = {
    at: 0,
    reason: 'follows-load',
    unit: 'concurrency',
    stable: 33,
    need,
    ...pods,
  } as const;
  const explanation = explainDecision(
    'apps/shop',
    decision,
    { asked: '03:00', from: '02:59', until: undefined },
    false,
  );
  expect(JSON.stringify(explanation)).toContain(words);
});

test('--at and --since tell what a workload had and why, also once it is deleted', async () => {
  vi.stubEnv('TZ', 'UTC');
  const { world, replica, shop } = await running(2);
  shop.demand = 33;
  await world.advance(MINUTE);
  const busy = new Date(world.now).toISOString();
  shop.demand = 0;
  await world.until(() => world.settled(shop, 0));
  const { url, clock } = await serve([], { revisions: replica.core.revisions }, world.now);
  vi.spyOn(Date, 'now').mockReturnValue(clock.now());

  const { stdout } = await explain('shop', '--at', busy, '--url', url);
  expect(stdout).toMatch(
    /^At .* UTC, apps\/shop-00001 wanted 5 pods\.\n {2}When +From .* until 20/,
  );
  expect(stdout).toMatch(/Why +follows-load: .*\n +Load +33 requests in flight .* target was 7 /);
  expect(stdout.replace(/\s+/g, ' ')).toContain(
    'sized for 33 from the stable average, which needed 5 pods',
  );
  expect((await explain('shop', '--at', '2001-01-01 03:00', '--url', url)).stdout).toContain(
    'has no record',
  );
  expect((await explain('--since', '1h', '--url', url)).stderr).toContain('need the name');

  world.cluster.remove(shop);
  await world.advance(1000);
  const table = (await explain('apps/shop-00001', '--since', '2h', '--url', url)).stdout;
  expect(table).toMatch(/has no record before .*\nTIME \(UTC\) +WANTED +HAD +READY +LOAD/);
  expect(table).toMatch(/ 5 +5 +5 +33 +33 +33 +7 +33 +follows-load\n.*at-zero\n.*deleted/s);
  expect((await explain('apps/none', '--since', '2h', '--url', url)).code).toBe(1);
  vi.restoreAllMocks();
});
