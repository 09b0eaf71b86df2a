import { describe, expect, test } from 'vitest';
import { distinct, Network, RESET, response } from './network.ts';

const TESTS = 'tidegate_addressability_tests_total';

describe('behind a sidecar', () => {
  // knative/serving#8761
  test('churning revisions name only Services, and share one verdict', async () => {
    const net = new Network({ meshed: true });
    for (const cycle of [1, 2, 3]) {
      const apps = [0, 1, 2, 3].map((i) => net.add(`shop/app${cycle}x${i}`, 1));
      for (const pods of [1, 30, 1, 30]) {
        for (const app of apps) app.scale(pods);
        await net.run(15);
      }
      for (const app of apps) {
        expect(app.rounds.every((round) => round.ok)).toBe(true);
        net.scraper.forget(app.key);
      }
    }
    expect([...net.hosts].filter((host) => !host.endsWith('.shop.svc.corp.test'))).toEqual([]);
    expect(net.metric('tidegate_distinct_hosts')).toBe(12);
    expect(net.podsDialled.size).toBeLessThanOrEqual(6);
    expect(net.scraper.addressability().cluster).toBe('not-addressable');
  });

  test('a revision with one pod proves nothing', async () => {
    const net = new Network({ meshed: true });
    const app = net.add('shop/app', 1);
    await net.run(60);
    expect(net.scraper.report(app.key)).toMatchObject({ route: 'service', verdict: 'untested' });
    expect(net.podsDialled.size).toBe(0);
  });

  test('a balancer that picks the dialled pod by chance fools no test', async () => {
    for (let seed = 0; seed < 200; seed++) {
      const net = new Network({ meshed: true, seed });
      net.add('shop/app', 2);
      await net.run(1);
      expect(net.scraper.addressability().cluster).toBe('not-addressable');
    }
  });

  test('rechecks back off, under one budget for all namespaces', async () => {
    const net = new Network({ meshed: true });
    for (let i = 0; i < 30; i++) net.add(`team${i}/app`, 2);
    await net.run(300);
    const early = net.metric(TESTS, 'not-addressable');
    expect(early).toBeLessThanOrEqual(14);
    await net.run(300);
    const later = net.metric(TESTS, 'not-addressable') - early;
    expect(later).toBeGreaterThanOrEqual(4);
    expect(later).toBeLessThanOrEqual(10);
  });

  test.each([
    { scope: 'revision', revisions: 1, least: 2, most: 4 },
    { scope: 'namespace', revisions: 5, least: 5, most: 12 },
  ])('rechecks back off further within one $scope', async ({ revisions, least, most }) => {
    const net = new Network({ meshed: true });
    net.addMany('shop', revisions, 2);
    await net.run(1800);
    const early = net.metric(TESTS, 'not-addressable');
    await net.run(3600);
    const later = net.metric(TESTS, 'not-addressable') - early;
    expect(later).toBeGreaterThanOrEqual(least);
    expect(later).toBeLessThanOrEqual(most);
  });

  test('a verdict outlives updates and pauses, and expires when nothing renews it', async () => {
    const net = new Network({ meshed: true });
    const app = net.add('shop/app', 3);
    await net.run(2);
    for (let i = 0; i < 5; i++) {
      net.scraper.configure({ meshMode: 'auto', meshPodAddressability: false });
      net.scraper.pause(app.key);
      net.watch(app);
      await net.run(1);
    }
    expect(net.metric(TESTS, 'not-addressable')).toBe(1);
    net.scraper.pause(app.key);
    await net.run(59 * 60);
    expect(net.scraper.report(app.key)?.verdict).toBe('not-addressable');
    await net.run(2 * 60);
    expect(net.scraper.report(app.key)?.verdict).toBe('untested');
    expect(net.scraper.addressability()).toMatchObject({ cluster: 'untested', namespaces: [] });
  });

  test.each([
    { passthroughRoute: true, route: 'direct' },
    { passthroughRoute: false, route: 'service' },
  ])('passthrough is tried at once, not trusted: $route', async ({ passthroughRoute, route }) => {
    const net = new Network({ meshed: true });
    net.passthroughRoute = passthroughRoute;
    const app = net.add('shop/app', 3);
    app.load = (index) => (index === 0 ? 90 : 0);
    await net.run(100);
    expect(net.counts.passthrough).toBe(0);
    net.scraper.configure({ meshMode: 'auto', meshPodAddressability: true });
    await net.run(5);
    expect(net.counts.passthrough).toBeGreaterThan(0);
    expect(net.routeOf(app)).toBe(route);
    expect(distinct(app.takeTotals())).toEqual([90]);
  });
});

describe('without a mesh', () => {
  test('one test takes 1,000 revisions to the direct route', async () => {
    const net = new Network();
    net.addMany('shop', 1000, 3);
    await net.run(3);
    expect(net.metric(TESTS, 'addressable')).toBe(1);
    expect(net.metric('tidegate_scrape_revisions', 'direct')).toBe(1000);
    expect(net.metric('tidegate_addressability_revisions', 'addressable')).toBe(1000);
    expect(net.counts.open).toBeLessThanOrEqual(3000);
  });

  test('a verdict in use does not expire', async () => {
    const net = new Network();
    const app = net.add('shop/app', 2);
    await net.run(2 * 3600);
    expect(net.scraper.report(app.key)).toMatchObject({ route: 'direct', verdict: 'addressable' });
    expect(net.metric(TESTS, 'addressable')).toBe(1);
  });

  test.each(['hang', RESET] as const)('a crash or time-out teaches nothing: %j', async (fault) => {
    const net = new Network();
    const app = net.add('shop/app', 3);
    app.fault = () => fault;
    await net.run(30);
    expect(net.metric(TESTS, 'inconclusive')).toBeGreaterThan(0);
    expect(net.scraper.addressability().cluster).toBe('untested');
  });

  // knative/serving#11154
  test.each([9, 10, 14, 18])('direct scraping resumes after a hang of %i s', async (seconds) => {
    const net = new Network();
    net.add('shop/other', 2);
    const app = net.add('shop/app', 1);
    await net.run(5);
    app.fault = () => 'hang';
    await net.run(seconds);
    app.fault = () => undefined;
    expect((await net.run(60)).resolves).toBeLessThan(3);
    expect(net.scraper.report(app.key)).toMatchObject({ route: 'direct', verdict: 'addressable' });
  });

  test.each(['hang', RESET, response(502), response(503)] as const)(
    'a direct route that only fails gives way to the Service without a gap: %j',
    async (fault) => {
      const net = new Network();
      const [app, other] = [net.add('shop/app', 10), net.add('shop/other', 3)];
      await net.run(10.5);
      app.takeTotals();
      app.fault = (_, direct) => (direct ? fault : undefined);
      await net.run(120);
      expect(app.takeTotals()).toEqual(Array(120).fill(60));
      expect([net.routeOf(app), net.routeOf(other)]).toEqual(['service', 'direct']);
      app.fault = () => undefined;
      await net.run(240);
      expect(net.routeOf(app)).toBe('direct');
    },
  );

  test('a lone pod is dialled directly when the Service gives nothing', async () => {
    const net = new Network();
    net.dnsWorks = false;
    const app = net.add('shop/app', 1);
    await net.run(15);
    expect(app.rounds[0]).toMatchObject({ ok: false, cause: 'dns' });
    expect(app.takeTotals().at(-1)).toBe(6);
    expect(net.scraper.addressability().cluster).toBe('untested');
  });
});

describe('in a mixed cluster', () => {
  test.each([1, 2, 3, 4])('each namespace gets its own route (seed %i)', async (seed) => {
    const net = new Network({ seed });
    const order = seed % 2 ? ['meshed', 'plain'] : ['plain', 'meshed'];
    const apps = order.flatMap((namespace) => net.addMany(namespace, 20, 3));
    for (const app of apps) app.meshed = app.namespace === 'meshed';
    await net.run(30);
    expect(apps.map((app) => net.routeOf(app))).toEqual(
      apps.map((app) => (app.meshed ? 'service' : 'direct')),
    );
    expect(distinct(apps.flatMap((app) => app.takeTotals()))).toEqual([18]);
    expect(net.scraper.addressability().namespaces).toEqual([
      { name: 'meshed', verdict: 'not-addressable' },
      { name: 'plain', verdict: 'addressable' },
    ]);
  });

  test('each workload of one namespace gets its own route', async () => {
    const net = new Network();
    const apps = net.addMany('shop', 40, 3);
    for (const [i, app] of apps.entries()) app.meshed = i % 2 === 0;
    await net.run(180);
    expect(apps.map((app) => net.routeOf(app))).toEqual(
      apps.map((app) => (app.meshed ? 'service' : 'direct')),
    );
    expect(distinct(apps.flatMap((app) => app.takeTotals()))).toEqual([18]);
  });
});

test('a mesh that is turned on and off again leaves no gap in the data', async () => {
  const net = new Network();
  const apps = net.addMany('shop', 5, 3);
  for (const app of apps) app.load = (index) => (index === 0 ? 90 : 0);
  const routes = () => distinct(apps.map((app) => net.routeOf(app)));
  await net.run(20.5);
  expect(routes()).toEqual(['direct']);
  net.meshed = true;
  await net.run(20);
  expect(routes()).toEqual(['service']);

  const dialled = net.podsDialled.size;
  const newcomer = net.add('elsewhere/app', 1);
  await net.run(2);
  expect([net.routeOf(newcomer), net.podsDialled.size]).toEqual(['service', dialled]);

  net.meshed = false;
  await net.run(120);
  expect(routes()).toEqual(['direct']);
  for (const app of apps) expect(app.takeTotals()).toEqual(Array(163).fill(90));
});

test.each([
  { scrapeRoute: 'auto', meshMode: 'enabled', meshed: false, route: 'service' },
  { scrapeRoute: 'auto', meshMode: 'disabled', meshed: true, route: 'direct' },
  { scrapeRoute: 'service', meshMode: 'disabled', meshed: false, route: 'service' },
  { scrapeRoute: 'direct', meshMode: 'enabled', meshed: true, route: 'direct' },
] as const)('route $scrapeRoute with mesh mode $meshMode applies live', async (row) => {
  const net = new Network({ meshed: row.meshed });
  const app = net.add('shop/app', 3);
  await net.run(5.5);
  expect(net.routeOf(app)).not.toBe(row.route);
  net.scraper.configure({ meshMode: row.meshMode, meshPodAddressability: false });
  app.settings = { ...app.settings, scrapeRoute: row.scrapeRoute };
  const other = row.route === 'direct' ? 'service' : 'direct';
  const before = net.metric('tidegate_scrape_requests_total', other);
  await net.run(120);
  expect(net.routeOf(app)).toBe(row.route);
  expect(net.metric('tidegate_scrape_requests_total', other)).toBe(before);
  expect(distinct(app.takeTotals())).toEqual([18]);
});
