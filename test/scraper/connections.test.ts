import { describe, expect, test } from 'vitest';
import { distinct, Network, PATHS, RESET } from './network.ts';

describe('through kube-proxy', () => {
  function start(pods: number) {
    const net = new Network();
    return { net, app: net.add('shop/app', pods, { scrapeRoute: 'service' }) };
  }

  test('one connection is held for each ready pod, as pods come and go', async () => {
    const { net, app } = start(3);
    for (const pods of [3, 8, 2, 30]) {
      app.scale(pods);
      await net.run(120);
      expect(net.counts.open).toBe(pods);
      expect((await net.run(60)).connections).toBe(0);
    }
    expect(net.counts.resolves).toBe(1);
  });

  test('a pod that the Service never picks is looked for ever more rarely', async () => {
    const { net, app } = start(3);
    app.routed = 2;
    await net.run(120);
    expect((await net.run(600)).connections).toBeLessThanOrEqual(20);
    expect(distinct(app.takeTotals())).toEqual([18]);
  });

  test('new pods are all found when kube-proxy learns of them late', async () => {
    const { net, app } = start(1);
    app.routed = 1;
    await net.run(2);
    app.scale(10);
    await net.run(5);
    app.routed = 10;
    await net.run(15);
    expect(net.counts.open).toBe(10);
  });

  test('a Service made again with another ClusterIP is followed', async () => {
    const { net, app } = start(2);
    await net.run(5.5);
    app.clusterIp = '10.96.255.1';
    app.scale(0);
    app.scale(3);
    await net.run(3);
    expect(app.takeTotals().at(-1)).toBe(18);
  });

  test('a private Service with another name is followed', async () => {
    const { net, app } = start(2);
    await net.run(2);
    app.service = 'renamed';
    net.watch(app);
    await net.run(2);
    expect([...net.hosts]).toEqual(['app-private.shop.svc.corp.test', app.host]);
    expect(net.counts.open).toBe(2);
  });
});

test('behind a sidecar, scaling opens no connection and makes no lookup', async () => {
  const net = new Network({ meshed: true });
  const app = net.add('shop/app', 10, { scrapeRoute: 'service' });
  await net.run(10);
  for (const pods of [100, 1, 40, 3]) {
    app.scale(0);
    app.scale(pods);
    expect(await net.run(30)).toMatchObject({ connections: 0, resolves: 0 });
  }
});

test('a pod that a sidecar never picks costs two requests for each pod, not six', async () => {
  const net = new Network({ meshed: true });
  const app = net.add('shop/app', 3, { scrapeRoute: 'service' });
  app.routed = 2;
  await net.run(5.5);
  expect((await net.run(10)).requests).toBe(10 * 2 * 3);
});

test('when a sidecar is removed, and only then, a connection is kept to each pod', async () => {
  const net = new Network({ meshed: true });
  const app = net.add('shop/app', 2, { scrapeRoute: 'service' });
  await net.run(10);
  expect((await net.run(600)).connections).toBe(0);
  app.scale(12);
  await net.run(10);
  expect(net.counts.open).toBeLessThanOrEqual(8);
  net.meshed = false;
  await net.run(20);
  expect(net.counts.open).toBe(12);
});

test('a failing pod is asked rarely, and is back within 10 s of recovering', async () => {
  const net = new Network();
  const app = net.add('shop/app', 3, { scrapeRoute: 'direct' });
  app.fault = (pod) => (pod === app.readyPods[0] ? RESET : undefined);
  await net.run(30);
  expect((await net.run(100)).connections).toBeLessThanOrEqual(20);
  app.fault = () => undefined;
  await net.run(11);
  expect(app.rounds.at(-1)).toMatchObject({ sampled: 3, silent: 0 });
});

test('direct connections go with their pods, also when only the IP changes', async () => {
  const net = new Network();
  const app = net.add('shop/app', 5, { scrapeRoute: 'direct' });
  await net.run(2.5);
  app.readyPods = [app.readyPods[0]!, { ...app.readyPods[1]!, ip: '10.244.255.1' }];
  await net.run(1);
  expect(net.counts.open).toBe(2);
  expect(app.rounds.at(-1)).toMatchObject({ ok: true, sampled: 2 });
});

describe.each(PATHS)('a revision scraped $path', ({ meshed, scrapeRoute }) => {
  test.each(['pause', 'forget', 'stop'] as const)('leaves nothing after %s', async (verb) => {
    const net = new Network({ meshed });
    const app = net.add('shop/app', 5, { scrapeRoute });
    await net.run(3);
    app.fault = () => 'hang';
    await net.run(0.5);
    net.scraper[verb](app.key);
    app.takeTotals();
    expect(net.runtime.clock.pendingTimers).toBe(0);
    expect(net.counts.open).toBe(0);
    expect(net.metric('tidegate_scrape_sockets')).toBe(0);
    expect(net.metric('tidegate_scrape_requests_in_flight')).toBe(0);
    await net.run(10);
    expect(app.rounds).toEqual([]);
    expect(net.scraper.report(app.key) === undefined).toBe(verb === 'forget');
  });

  test('may be paused from its own round', async () => {
    const net = new Network({ meshed });
    const app = net.add('shop/app', 5, { scrapeRoute });
    app.onRound = () => net.scraper.pause(app.key);
    await net.run(2);
    expect([net.counts.open, net.runtime.clock.pendingTimers]).toEqual([0, 0]);
  });
});

test('a test that is cut short passes the turn on', async () => {
  const net = new Network();
  const first = net.add('one/app', 3);
  first.fault = () => 'hang';
  await net.run(0.5);
  net.scraper.forget(first.key);
  const second = net.add('two/app', 3);
  await net.run(5);
  expect(net.routeOf(second)).toBe('direct');
});

test('a revision without ready pods is not asked and reports nothing', async () => {
  const net = new Network();
  const app = net.add('shop/app', 0);
  expect(await net.run(5)).toEqual({ connections: 0, requests: 0, resolves: 0 });
  expect(app.rounds).toEqual([]);
});

test('past the cap on sockets, only the excess reconnects and every revision is measured', async () => {
  const net = new Network();
  net.scraper.configure({ meshMode: 'disabled', meshPodAddressability: false });
  const apps = net.addMany('shop', 1200, 10);
  await net.run(5);
  expect(net.metric('tidegate_scrape_sockets')).toBeGreaterThanOrEqual(11_000);
  expect(net.counts.open).toBeLessThanOrEqual(12_000);
  expect(net.metric('tidegate_scrape_limit_hits_total', 'sockets')).toBeGreaterThan(0);
  const { connections, requests } = await net.run(5);
  expect(connections).toBeLessThan(requests / 10);
  expect(distinct(apps.flatMap((app) => app.takeTotals()))).toEqual([60]);
});
