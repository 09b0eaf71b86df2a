import { describe, expect, test } from 'vitest';
import type { ScrapeReply } from '../../src/scraper/transport.ts';
import { distinct, Network, RESET, response, statBytes } from './network.ts';

const cases: { cause: string; reply: (pod: string) => ScrapeReply | 'hang' }[] = [
  { cause: 'timeout', reply: () => 'hang' },
  { cause: 'reset', reply: () => RESET },
  { cause: 'status', reply: (pod) => response(500, statBytes(pod, 1)) },
  { cause: 'malformed', reply: () => response(200) },
  { cause: 'malformed', reply: (pod) => response(200, statBytes(pod, 1).slice(0, -3)) },
  { cause: 'implausible', reply: (pod) => response(200, statBytes(pod, NaN)) },
  { cause: 'implausible', reply: (pod) => response(200, statBytes(pod, Infinity)) },
  { cause: 'implausible', reply: (pod) => response(200, statBytes(pod, -1)) },
  { cause: 'unknown-pod', reply: () => response(200, statBytes('stranger', 1)) },
  {
    cause: 'content-type',
    reply: (pod) => ({ ...response(200, statBytes(pod, 1)), contentType: 'text/plain' }),
  },
];

test.each(cases)('a bad answer is refused and counted as $cause', async ({ cause, reply }) => {
  const net = new Network();
  const app = net.add('shop/app', 3);
  app.fault = (pod) => reply(pod.name);
  await net.run(10);
  expect(distinct(app.rounds.map((round) => !round.ok && round.cause))).toEqual([cause]);
  expect(net.metric('tidegate_scrape_failures_total', cause)).toBeGreaterThan(0);
});

// knative/serving#6081
test('a refusal is named every second, also while backing off, until it lifts', async () => {
  const net = new Network();
  const app = net.add('shop/app', 3);
  await net.run(5.5);
  app.takeTotals();
  app.fault = () => response(403);
  expect((await net.run(60)).requests).toBeLessThan(30);
  expect(app.rounds.map((round) => !round.ok && round.message)).toEqual(Array(60).fill('HTTP 403'));
  expect(net.scraper.report(app.key)?.lastFailure?.message).toBe('HTTP 403');
  expect(distinct(net.runtime.log.lines.map(({ level }) => level))).toEqual(['failure']);
  app.fault = () => undefined;
  await net.run(5);
  expect(app.takeTotals().at(-1)).toBe(18);
});

describe.each([{ meshed: false }, { meshed: true }])('meshed: $meshed', ({ meshed }) => {
  test('a blackout is reported at once, costs few requests and ends soon', async () => {
    const net = new Network({ meshed });
    const apps = net.addMany('shop', 100, 10);
    await net.run(30);
    for (const app of apps) app.fault = () => 'hang';
    const start = await net.run(2);
    expect(distinct(apps.map((app) => app.takeTotals().at(-1)))).toEqual([undefined]);
    const rest = await net.run(58);
    expect(start.requests + rest.requests).toBeLessThan(2300);
    const silences = apps.flatMap(({ rounds }) =>
      rounds.slice(1).map((r, i) => r.at - rounds[i]!.at),
    );
    expect(Math.max(...silences)).toBeLessThanOrEqual(2000);

    for (const app of apps) app.fault = () => undefined;
    await net.run(6);
    expect(distinct(apps.map((app) => app.takeTotals().at(-1)))).toEqual([60]);
    await net.run(60);
    expect(distinct(apps.map((app) => net.routeOf(app)))).toEqual([meshed ? 'service' : 'direct']);
  });

  // knative/serving#8610
  test('when two seconds in three fail, the third is always measured', async () => {
    const net = new Network({ meshed });
    const app = net.add('shop/app', 10);
    await net.run(10.5);
    app.takeTotals();
    for (let second = 0; second < 45; second++) {
      app.fault = () => (second % 3 > 0 ? response(500) : undefined);
      await net.run(1);
      expect(app.takeTotals()).toEqual([second % 3 > 0 ? undefined : 60]);
    }
  });
});

test('dead revisions do not starve a healthy one', async () => {
  const net = new Network();
  const healthy = net.add('shop/healthy', 3);
  const dead = net.addMany('dead', 1000, 10);
  await net.run(5);
  healthy.takeTotals();
  for (const app of dead) app.fault = () => 'hang';
  for (let i = 0; i < 40; i++) {
    await net.run(0.5);
    expect(net.metric('tidegate_scrape_requests_in_flight')).toBeLessThanOrEqual(4000);
  }
  expect(net.metric('tidegate_scrape_limit_hits_total', 'in-flight')).toBeGreaterThan(0);
  expect(distinct(healthy.takeTotals())).toEqual([18]);
});

test('past the cap on requests in flight, every revision still gets its turns', async () => {
  const net = new Network();
  net.scraper.configure({ meshMode: 'disabled', meshPodAddressability: false });
  net.latencyMs = 900;
  const apps = net.addMany('shop', 6000, 1);
  await net.run(10);
  expect(net.metric('tidegate_scrape_failures_total', 'overloaded')).toBeGreaterThan(0);
  const measured = apps.map((app) => app.rounds.filter((round) => round.ok).length);
  expect(Math.min(...measured)).toBeGreaterThanOrEqual(3);
});

test('a refused revision goes first next time, and failing ones go last', async () => {
  const net = new Network();
  net.scraper.configure({ meshMode: 'disabled', meshPodAddressability: false });
  const apps = net.addMany('shop', 3600, 1);
  for (const app of apps) app.fault = () => 'hang';
  expect((await net.run(1)).requests).toBe(3500);
  expect((await net.run(1)).requests).toBe(100);
  await net.run(5);
  expect(net.metric('tidegate_scrape_requests_in_flight')).toBeLessThanOrEqual(1000);
});
