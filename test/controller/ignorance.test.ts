import { expect, test } from 'vitest';
import type { World } from '../support/world.ts';
import { conditionOf, DIRECT, eventsOf, MINUTE, reasonOf, restart, running } from './support.ts';

const PROXIED = { 'target-burst-capacity': '-1' };

const podWatches = (world: World) =>
  [...world.api.watches].filter(({ call }) => call.resource === 'pods');

test.each(['211', '-1'])(
  'with burst capacity %s, lost activator reports lower nothing while a request can last',
  async (capacity) => {
    const { world, shop } = await running(5, {
      annotations: { 'target-burst-capacity': capacity },
    });
    const start = world.now;
    world.activator.silent = true;
    await world.advance(10 * MINUTE);
    world.network.fault = () => ({ kind: 'reset' });
    await world.advance(9 * MINUTE);
    expect(world.lowestSince(shop, start)).toBe(5);
  },
);

test('a write from a stale cache cannot lower replicas', async () => {
  const { world, shop } = await running(2, { annotations: { ...DIRECT, 'min-scale': '1' } }, {});
  for (const watch of world.api.watches) if (watch.call.resource === 'deployments') watch.silence();
  world.store.update('deployments', shop.deploymentKey, (d) => ({
    ...d,
    spec: { ...d.spec, replicas: 9 },
  }));
  const start = world.now;
  world.annotate(shop, { 'min-scale': '3' });
  await world.advance(50);
  const [first] = world.writesSince(start).filter((call) => call.subresource === 'scale');
  expect([first?.status, shop.replicas]).toEqual([422, 9]);
});

test('nothing is scaled down while a watch is down', async () => {
  const { world, replica, shop } = await running(5, { annotations: DIRECT });
  world.api.fault = ({ resource }) => (resource === 'pods' ? { status: 503 } : undefined);
  for (const watch of podWatches(world)) watch.cut();
  await world.advance(10_000);
  shop.demand = 0;
  await world.advance(2 * MINUTE);
  expect([shop.replicas, reasonOf(replica, shop)]).toEqual([5, 'stale-cache']);
  world.api.fault = () => undefined;
  await world.until(() => world.settled(shop, 0));
});

test('an activator that has been silent since before a takeover lowers nothing', async () => {
  const { world, replica, shop } = await running(5, { annotations: PROXIED });
  const start = world.now;
  world.activator.silent = true;
  restart(world, replica);
  await world.advance(3 * MINUTE);
  expect(world.lowestSince(shop, start)).toBe(5);
});

test.each(['adaptive', 'knative'])(
  'under %s, hidden pods lower nothing, even once found',
  async (policy) => {
    const annotations = { ...DIRECT, 'tidegate.dev/policy': policy };
    const { world, shop } = await running(1, { annotations });
    for (const watch of podWatches(world)) watch.silence();
    shop.demand = 33;
    await world.until(() => shop.ready.length === 5);
    const start = world.now;
    await world.advance(2 * MINUTE);
    expect(world.lowestSince(shop, start)).toBe(5);
    shop.demand = 5;
    await world.until(() => shop.replicas === 1, MINUTE);
  },
);

test.each(['adaptive', 'knative'])(
  'under %s, removed pods that are still in the cache carry no load',
  async (policy) => {
    const annotations = { ...DIRECT, 'tidegate.dev/policy': policy };
    const { world, shop } = await running(4, { annotations });
    for (const watch of podWatches(world)) watch.silence();
    world.cluster.podStartMs = MINUTE;
    world.annotate(shop, { 'max-scale': '2' });
    await world.advance(5000);
    const start = world.now;
    world.annotate(shop, { 'max-scale': '0' });
    await world.advance(10_000);
    expect(world.highestSince(shop, start)).toBe(4);
  },
);

test('traffic that moves from the activator to hidden pods is not idleness', async () => {
  const { world, shop } = await running(0, { annotations: DIRECT });
  world.cluster.podStartMs = 3000;
  for (const watch of podWatches(world)) watch.silence();
  shop.demand = 33;
  await world.until(() => shop.ready.length >= 5);
  const start = world.now;
  await world.advance(2 * MINUTE);
  expect(world.lowestSince(shop, start)).toBe(5);
});

test('a revision at zero leaves stale-cache when the watch is back', async () => {
  const { world, replica: first, shop } = await running(0);
  world.activatorCutOff = true;
  const replica = restart(world, first);
  await world.advance(5000);
  world.api.fault = ({ resource }) => (resource === 'pods' ? { status: 503 } : undefined);
  for (const watch of podWatches(world)) watch.cut();
  await world.advance(MINUTE);
  world.annotate(shop, { 'max-scale': '9' });
  await world.until(() => reasonOf(replica, shop) === 'stale-cache');
  world.api.fault = () => undefined;
  await world.until(() => reasonOf(replica, shop) === 'at-zero', MINUTE);
});

test('load that the activator never reported is found in the pods', async () => {
  const { world } = await running(0);
  world.activator.silent = true;
  const cart = world.add('cart-00001', { demand: 5, annotations: PROXIED });
  const start = world.now;
  await world.advance(3 * MINUTE);
  expect(world.lowestSince(cart, start)).toBe(1);
});

test('pods that are only asked in case need not answer', async () => {
  const { world, shop } = await running(1, { annotations: PROXIED }, {});
  world.network.fault = () => ({ kind: 'reset' });
  shop.demand = 0;
  await world.advance(30_000);
  expect(conditionOf(world.store.get('metrics', shop.key), 'Ready').status).toBe('True');
  await world.until(() => shop.replicas === 0, 5 * MINUTE);
  expect(eventsOf(world, 'ScrapeFailed')).toEqual([]);
});
