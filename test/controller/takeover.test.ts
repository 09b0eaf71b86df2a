import { expect, test } from 'vitest';
import { World } from '../support/world.ts';
import { steadyServer } from './apps.ts';
import { DIRECT, MINUTE, POLICIES, reasonOf, restart, running } from './support.ts';

test('a restart over a steady cluster writes nothing (knative/serving#14669)', async () => {
  const world = new World();
  const replica = world.start();
  for (let i = 0; i < 40; i++) {
    const capacity = ['0', '211', '-1', '5'][i % 4]!;
    const annotations = { 'target-burst-capacity': capacity, 'autoscaling.knative.dev/WIN': '6s' };
    world.add(`app${i}-00001`, { demand: i < 20 ? 3 + 7 * (i % 5) : 0, annotations });
  }
  await world.advance(5 * MINUTE);
  const start = world.now;
  const next = restart(world, replica);
  await world.advance(2 * MINUTE);
  expect([...next.core.revisions.summaries()]).toHaveLength(40);
  expect(world.writesSince(start)).toEqual([]);
});

test("another autoscaler's wording of a condition is no reason to write", async () => {
  const { world, replica, shop } = await running(0);
  replica.crash();
  world.store.update('podautoscalers', shop.key, (pa) => {
    const conditions = (pa.status!['conditions'] as any[]).map((condition) =>
      condition.reason === 'NoTraffic' ? { ...condition, message: 'Other words.' } : condition,
    );
    return { ...pa, status: { ...pa.status, conditions } };
  });
  const start = world.now;
  restart(world, replica);
  await world.advance(MINUTE);
  expect(world.writesSince(start)).toEqual([]);
});

test('a restart keeps the scale-down delay of a single pod (knative/serving#2930)', async () => {
  const { world, replica, shop } = await running(
    1,
    { annotations: { 'scale-down-delay': '15m' } },
    {},
  );
  shop.demand = 0;
  await world.advance(2 * MINUTE);
  restart(world, replica);
  await world.advance(12 * MINUTE);
  expect(shop.replicas).toBe(1);
  await world.until(() => shop.replicas === 0, 5 * MINUTE);
});

test('a hold starts from the Deployment, not from ready pods (kubernetes#68826)', async () => {
  const { world, replica, shop } = await running(1, { annotations: { 'min-scale': '1' } }, {});
  world.cluster.podStartMs = 1e9;
  shop.demand = 67;
  await world.until(() => shop.replicas >= 10);
  const asked = shop.replicas;
  shop.demand = 0;
  const next = restart(world, replica);
  const start = world.now;
  await world.until(() => reasonOf(next, shop) === 'takeover-hold', 50_000);
  await world.advance(start + 59_000 - world.now);
  expect(world.lowestSince(shop, start)).toBe(asked);
  await world.until(() => shop.replicas === 1, MINUTE);
});

test('a hold does not run out while there is no data', async () => {
  const { world, replica, shop } = await running(5, { annotations: DIRECT }, {});
  world.activatorCutOff = true;
  world.network.fault = () => ({ kind: 'reset' });
  shop.demand = 0;
  const start = world.now;
  restart(world, replica);
  await world.advance(10 * MINUTE);
  world.network.fault = () => undefined;
  await world.advance(55_000);
  expect(world.lowestSince(shop, start)).toBe(5);
  expect(shop.sks?.spec?.['mode']).toBe('Serve');
});

test('after a restart, the first request wakes an idle revision at once', async () => {
  const { world, replica, shop } = await running(0);
  restart(world, replica);
  await world.advance(5000);
  shop.demand = 1;
  await world.advance(10);
  expect(shop.replicas).toBe(1);
});

test('a hold does not run out while the process is paused', async () => {
  const { world, replica, shop } = await running(5, { annotations: DIRECT }, {});
  shop.demand = 0;
  const next = restart(world, replica);
  await world.advance(55_000);
  next.pause(8000, 'timers');
  await world.advance(10_000);
  expect([shop.replicas, reasonOf(next, shop)]).toEqual([5, 'takeover-hold']);
  await world.until(() => shop.replicas < 5, MINUTE);
});

test('a report on hundreds of revisions wakes and scales them all after a takeover', async () => {
  const world = new World();
  const annotations = { 'target-burst-capacity': '-1' };
  const apps = Array.from({ length: 300 }, (_, i) =>
    world.add(`app${i}-00001`, { replicas: i % 2, running: true, demand: 18, annotations }),
  );
  await world.advance(3000);
  world.start();
  await world.until(() => apps.every((app) => app.replicas >= 3), 10_000);
  expect(Math.min(...apps.map((app) => app.replicas))).toBe(3);
});

test.each(POLICIES)('%s: a high first sample after a takeover adds no pod', async (policy) => {
  const annotations = { ...DIRECT, 'tidegate.dev/policy': policy };
  const { world, replica, shop } = await running(2, { annotations }, {});
  shop.demand = 16;
  replica.crash();
  await world.advance(2000);
  const next = world.start({ name: replica.name });
  await world.until(() => next.core.revisions.detail(shop.key)?.sizing?.fresh, MINUTE, 10);
  const start = world.now;
  shop.demand = 12;
  await world.advance(2 * MINUTE);
  expect([world.lowestSince(shop, start), world.highestSince(shop, start)]).toEqual([2, 2]);
});

test.each([
  ['fills the pods', 40, 6, 500],
  ['lasts', 16, 3, 6000],
])('a rise found at a takeover is followed if it %s', async (_, demand, pods, withinMs) => {
  const { world, replica, shop } = await running(2, { annotations: DIRECT }, {});
  shop.demand = demand;
  replica.crash();
  await world.advance(2000);
  const next = world.start({ name: replica.name });
  await world.until(() => next.core.revisions.detail(shop.key)?.sizing?.fresh, MINUTE, 10);
  expect(await world.until(() => shop.replicas >= pods)).toBeLessThanOrEqual(withinMs);
});

test.each(POLICIES)('%s: noisy load keeps its pods through a takeover', async (policy) => {
  const world = new World();
  const replica = world.start();
  const annotations = { ...DIRECT, 'tidegate.dev/policy': policy };
  const apps = Array.from({ length: 30 }, (_, i) =>
    world.add(`app${i}-00001`, { demand: 53, annotations }),
  );
  await world.advance(3 * MINUTE);
  for (const app of apps) app.noise = 0.5;
  const start = world.now;
  restart(world, replica);
  await world.advance(70_000);
  expect(apps.map((app) => world.highestSince(app, start))).toEqual(apps.map(() => 8));
});

test.each(POLICIES)('%s: a rise under noise is followed within half a window', async (policy) => {
  const annotations = { ...DIRECT, 'tidegate.dev/policy': policy };
  const { world, replica, shop } = await running(8, { annotations }, {});
  Object.assign(shop, { demand: 64, noise: 0.3 });
  restart(world, replica);
  expect(await world.until(() => shop.replicas > 8)).toBeLessThan(30_000);
});

test.each(['activation-scale', 'tidegate.dev/spare-pods'])(
  '%s is no rise by chance',
  async (setting) => {
    const annotations = { 'min-scale': '1', [setting]: '3' };
    const { world, replica, shop } = await running(1, { annotations, demand: 0 }, {});
    restart(world, replica);
    await world.advance(10_000);
    shop.demand = 3;
    await world.advance(1000);
    shop.demand = 0;
    await world.until(() => shop.replicas >= 3, 2000);
  },
);

test('a step without noise is no rise by chance', async () => {
  const { world, replica, shop } = await running(8, { annotations: DIRECT }, {});
  shop.demand = 55;
  restart(world, replica);
  await world.advance(10_000);
  shop.demand = 69;
  await world.until(() => shop.replicas > 8, 7000);
});

test.each([
  ['a little high waits', 58, 4000, 10_000],
  ['twice as high does not', 100, 0, 500],
])('at a takeover, an application metric that is %s', async (_, demand, leastMs, mostMs) => {
  const { world, replica, llm } = await steadyServer();
  llm.demand = demand;
  const next = restart(world, replica);
  await world.until(() => [...next.core.revisions.summaries()][0]?.sizing, MINUTE, 10);
  const waitedMs = await world.until(() => llm.replicas > 5);
  expect(waitedMs).toBeGreaterThanOrEqual(leastMs);
  expect(waitedMs).toBeLessThanOrEqual(mostMs);
});
