import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { distinct, mean, Network, PATHS, RESET, response } from './network.ts';

describe.each(PATHS)('scraping $path', ({ meshed, scrapeRoute }) => {
  function start(pods: number, seed = 1) {
    const net = new Network({ meshed, seed });
    return { net, app: net.add('shop/app', pods, { scrapeRoute }) };
  }

  test('reports the total once a second, from the first second', async () => {
    const { net, app } = start(3);
    await net.run(10.5);
    expect(app.takeTotals()).toEqual(Array(11).fill(18));
  });

  test.each([3, 5, 10])('load on one of %i pods gives a steady total', async (pods) => {
    const { net, app } = start(pods);
    app.load = (index) => (index === 0 ? 90 : 0);
    await net.run(10);
    app.takeTotals();
    await net.run(600);
    expect(distinct(app.takeTotals())).toEqual([90]);
  });

  test('a total stays right while one pod becomes 100 and then 2', async () => {
    const { net, app } = start(1);
    app.load = (_, count) => 697 / count;
    for (const pods of [1, 2, 3, 9, 16, 40, 100, 100, 100, 50, 12, 2]) {
      await net.run(1.5);
      app.scale(pods);
      await net.run(2.5);
    }
    expect(distinct(app.takeTotals())).toEqual([697]);
  });

  test.each([3, 16, 100])('a step in the load of %i pods shows in the next round', async (pods) => {
    const { net, app } = start(pods);
    await net.run(30.5);
    for (const load of [60, 1]) {
      app.takeTotals();
      app.load = () => load;
      await net.run(3);
      expect(app.takeTotals()).toEqual(Array(3).fill(load * pods));
    }
  });

  test('load that lands on one pod only shows within seven rounds', async () => {
    const { net, app } = start(3);
    await net.run(30.5);
    app.load = (index) => (index === 1 ? 100 : 6);
    await net.run(meshed ? 7 : 3);
    expect(app.takeTotals().at(-1)).toBe(112);
  });

  test('a large uneven revision is right on average', async () => {
    const { net, app } = start(100);
    app.load = (index) => (index < 5 ? 100 : 2);
    await net.run(200);
    app.takeTotals();
    await net.run(2000);
    expect(mean(app.takeTotals()) / 690).toBeCloseTo(1, 1);
  });

  test('idle young pods neither lower nor raise the total', async () => {
    const { net, app } = start(10);
    app.load = (index) => (index < 10 ? 50 : 0);
    await net.run(5.5);
    app.scale(100);
    await net.run(3);
    app.takeTotals();
    await net.run(50);
    expect(distinct(app.takeTotals())).toEqual([500]);
  });

  test.each([
    { before: 1, after: 100 },
    { before: 2, after: 6 },
    { before: 20, after: 100 },
  ])('$before pods are not read as $after while the new ones are out of reach', async (row) => {
    const { net, app } = start(row.before);
    app.load = () => 700 / row.before;
    await net.run(30.5);
    app.routed = row.before;
    app.scale(row.after);
    app.fault = (pod) => (app.readyPods.indexOf(pod) < row.before ? undefined : RESET);
    await net.run(10);
    expect(distinct(app.takeTotals())).toEqual([700]);
  });

  test('new pods that take their share and fail do not lower the total', async () => {
    const { net, app } = start(2);
    app.load = (_, count) => 60 / count;
    await net.run(5.5);
    app.scale(3);
    app.fault = (pod) => (pod === app.readyPods[2] ? RESET : undefined);
    await net.run(60);
    expect(distinct(app.takeTotals())).toEqual([60]);
  });

  test('noisy load is right on average', async () => {
    const { net, app } = start(3);
    // Often unchanged, which tempts the scraper to ask less, and now and then far higher.
    app.load = () => (net.runtime.random() < 0.2 ? 30 : 5);
    await net.run(3000);
    expect(mean(app.takeTotals()) / 30).toBeCloseTo(1, 1);
  });

  test('one hung pod of three voids no round, and counts like the others', async () => {
    const { net, app } = start(3);
    app.load = () => 300;
    await net.run(5.5);
    app.fault = (pod) => (pod === app.readyPods[0] ? 'hang' : undefined);
    app.takeTotals();
    await net.run(120);
    expect(app.takeTotals()).toEqual(Array(120).fill(900));
  });

  test('one pod that answers with errors voids no round', async () => {
    const { net, app } = start(4);
    app.fault = (pod) => (pod === app.readyPods[0] ? response(500) : undefined);
    await net.run(60);
    expect(distinct(app.takeTotals())).toEqual([24]);
  });

  test('a steady revision costs about a third of its pods, and no connection', async () => {
    const { net } = start(3);
    await net.run(30);
    const cost = await net.run(600);
    expect(cost).toMatchObject({ connections: 0, resolves: 0 });
    expect(cost.requests).toBeLessThanOrEqual(meshed ? 900 : 600);
  });

  test('small changes in load do not make a revision unsteady, but larger ones do', async () => {
    const { net, app } = start(3);
    async function requestsWhenLoadVariesBy(share: number) {
      app.load = () => 100 * (1 + share * net.runtime.random());
      await net.run(30);
      return (await net.run(100)).requests;
    }
    expect(await requestsWhenLoadVariesBy(0.04)).toBeLessThan(200);
    expect(await requestsWhenLoadVariesBy(0.2)).toBeGreaterThanOrEqual(300);
  });

  test('pods that never answer are counted as silent in every round', async () => {
    const { net, app } = start(40);
    app.fault = (pod) => (app.readyPods.indexOf(pod) < 20 ? RESET : undefined);
    await net.run(30);
    app.takeTotals();
    await net.run(200);
    const silent = app.rounds.flatMap((round) => (round.ok ? [round.silent] : []));
    expect(Math.min(...silent)).toBeGreaterThanOrEqual(14);
  });

  test('a lone request to an idle revision is not missed', async () => {
    const { net, app } = start(3);
    await net.run(0.5);
    for (const busy of [0, 1, 2, 2, 1, 0]) {
      app.load = () => 0;
      await net.run(30);
      app.load = (index) => (index === busy ? 0.001 : 0);
      await net.run(1);
      expect(app.takeTotals().at(-1)).toBe(0.001);
    }
  });

  test('any fixed spread of load over a small revision is summed exactly', async () => {
    const loads = fc.array(fc.nat(200), { minLength: 1, maxLength: 16 });
    const property = fc.asyncProperty(loads, fc.nat(), async (spread, seed) => {
      const { net, app } = start(spread.length, seed);
      app.load = (index) => spread[index]!;
      await net.run(15);
      expect(app.takeTotals().at(-1)).toBe(spread.reduce((a, b) => a + b));
    });
    await fc.assert(property, { seed: 7, numRuns: 40 });
  });
});

test('a pod that is known to hang delays no round', async () => {
  const net = new Network();
  const app = net.add('shop/app', 3, { scrapeRoute: 'direct' });
  app.fault = (pod) => (pod === app.readyPods[0] ? 'hang' : undefined);
  const start = net.runtime.clock.now();
  await net.run(60);
  const delays = app.rounds.slice(1).map(({ at }) => (at - start - 50) % 1000);
  expect(distinct(delays)).toEqual([net.latencyMs]);
});

test('pods that take longer than a second to answer are slow, not failing', async () => {
  const net = new Network();
  net.latencyMs = 1500;
  const app = net.add('shop/app', 3, { scrapeRoute: 'direct' });
  await net.run(3);
  app.takeTotals();
  await net.run(30);
  expect(distinct(app.takeTotals())).toEqual([18]);
});

test('no pod is counted twice when a balancer answers for the dialled pods', async () => {
  const net = new Network({ meshed: true });
  const app = net.add('shop/app', 3, { scrapeRoute: 'direct' });
  app.load = (index) => (index === 0 ? 90 : 0);
  await net.run(10);
  app.takeTotals();
  await net.run(60);
  expect(distinct(app.takeTotals())).toEqual([90]);
});

test('one busy pod of 400 counts once in every round, asked or not', async () => {
  const net = new Network();
  const app = net.add('shop/app', 400, { scrapeRoute: 'direct' });
  app.load = (index) => (index === 0 ? 30 : 5);
  await net.run(30);
  app.takeTotals();
  await net.run(100);
  expect(distinct(app.takeTotals())).toEqual([30 + 399 * 5]);
});

test('through a sidecar, nearly every round hears all of three pods', async () => {
  const net = new Network({ meshed: true });
  const app = net.add('shop/app', 3, { scrapeRoute: 'service' });
  app.load = () => 100 * net.runtime.random();
  await net.run(1000);
  expect(app.rounds.filter((round) => round.ok && round.sampled === 3).length).toBeGreaterThan(990);
});

test('a steady revision looks for a pod that a sidecar has not picked for 6 s', async () => {
  const net = new Network({ meshed: true });
  const app = net.add('shop/app', 3, { scrapeRoute: 'service' });
  await net.run(30.5);
  expect((await net.run(10)).requests).toBeLessThan(30);
  app.routed = 2;
  await net.run(7);
  expect((await net.run(1)).requests).toBeGreaterThanOrEqual(6);
});
