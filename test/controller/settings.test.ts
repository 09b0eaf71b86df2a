import { expect, test } from 'vitest';
import { DIRECT, eventsOf, MINUTE, reasonOf, restart, running, setSpec } from './support.ts';

test('a new scale-down-delay reaches a live revision (knative/serving#15619)', async () => {
  const { world, shop } = await running(5);
  world.cluster.configure('config-autoscaler', { 'scale-down-delay': '5m' });
  await world.advance(5000);
  shop.demand = 5;
  expect(await world.until(() => shop.replicas < 5, 6 * MINUTE)).toBeGreaterThan(5 * MINUTE - 1000);
});

test('a bad value is told once, and costs only its own key', async () => {
  const { world, replica, shop } = await running(1);
  world.cluster.configure('config-autoscaler', { 'stable-window': '60', 'min-scale': '2' });
  await world.advance(MINUTE);
  world.cluster.configure('config-autoscaler', { 'min-scale': '3' });
  await world.until(() => shop.replicas === 3, 1000);
  const { log, metrics } = replica.runtime;
  expect(replica.core.revisions.detail(shop.key)?.settings.stableWindowMs).toBe(6000);
  expect(metrics.value('tidegate_config_problems', 'error')).toBe(1);
  expect(log.lines.filter((line) => line.fields['key'] === 'stable-window')).toHaveLength(1);
  expect(eventsOf(world, 'InvalidSetting')).toMatchObject([
    { involvedObject: { name: 'config-autoscaler' }, message: expect.stringContaining('"60"') },
  ]);
  const next = restart(world, replica);
  await world.advance(5000);
  expect(next.core.revisions.detail(shop.key)?.settings).toMatchObject({
    stableWindowMs: 60_000,
    minScale: 3,
  });
});

test('the values of a deleted ConfigMap stay in force', async () => {
  const { world, shop } = await running(
    4,
    { demand: 0 },
    { 'config-autoscaler': { 'min-scale': '4' } },
  );
  world.store.delete('configmaps', 'knative-serving/config-autoscaler');
  await world.advance(5 * MINUTE);
  expect(shop.replicas).toBe(4);
});

test('a misspelt annotation gets an Event with a suggestion', async () => {
  const { world, shop } = await running(1);
  world.annotate(shop, { windw: '10s' });
  await world.advance(MINUTE);
  expect(eventsOf(world, 'InvalidSetting')).toMatchObject([
    { involvedObject: { kind: 'PodAutoscaler' }, message: expect.stringContaining('/window') },
  ]);
});

test('bounds apply without data, and the upper one wins', async () => {
  const { world, shop } = await running(5, { annotations: DIRECT });
  world.network.fault = () => ({ kind: 'hang' });
  await world.advance(MINUTE);
  world.annotate(shop, { 'min-scale': '7' });
  await world.until(() => shop.replicas === 7, 1000);
  world.annotate(shop, { 'max-scale': '3' });
  await world.until(() => world.settled(shop, 3), 1000);
  expect(world.history(shop).at(-2)?.replicas).toBe(7);
});

test('a paused revision keeps its pods whatever the load, until it is resumed', async () => {
  const { world, replica, shop } = await running(3);
  world.annotate(shop, { 'tidegate.dev/paused': 'true' });
  for (const demand of [0, 100]) {
    shop.demand = demand;
    await world.advance(2 * MINUTE);
    expect([world.settled(shop, 3), reasonOf(replica, shop)]).toEqual([true, 'paused']);
  }
  world.annotate(shop, { 'tidegate.dev/paused': 'false' });
  await world.until(() => shop.replicas >= 15, 5000);
});

test('a pin beats load and bounds, and a pin at zero goes by way of the activator', async () => {
  const { world, shop } = await running(3, {
    annotations: { ...DIRECT, 'min-scale': '2', 'max-scale': '4' },
  });
  for (const pods of [6, 1]) {
    world.annotate(shop, { 'tidegate.dev/pinned-replicas': `${pods}` });
    await world.until(() => world.settled(shop, pods), 5000);
  }
  world.annotate(shop, { 'tidegate.dev/pinned-replicas': '0' });
  await world.advance(5000);
  expect([shop.proxied, shop.replicas]).toEqual([true, 1]);
  await world.advance(MINUTE);
  expect([shop.replicas, eventsOf(world, 'Pinned').length]).toEqual([0, 1]);
});

test.each([
  ['tidegate.dev/pinned-replicas', '8', '3'],
  ['tidegate.dev/pinned-replicas', '8', '0'],
  ['tidegate.dev/spare-pods', '3', '0'],
  ['tidegate.dev/spare-pods', '3', '9'],
])('%s: %s stops at max-scale-limit with max-scale %s, and says so', async (key, pods, max) => {
  const { world, replica, shop } = await running(2);
  world.cluster.configure('config-autoscaler', { 'max-scale-limit': '4', 'max-scale': max });
  await world.advance(5000);
  world.annotate(shop, { [key]: pods });
  await world.advance(MINUTE);
  expect(Math.max(...world.history(shop).map(({ replicas }) => replicas))).toBe(4);
  expect(replica.core.revisions.detail(shop.key)?.problems).toMatchObject([{ key }]);
  const told = eventsOf(world, 'InvalidSetting').filter(({ message }) => message.startsWith(key));
  expect(told).toMatchObject([{ message: expect.stringContaining('max-scale-limit 4') }]);
});

test.each([
  [4, 4],
  [5, 5],
  [6, 5],
  [0, 5],
])('with max-scale-limit %i, a pause keeps %i of 5 pods', async (limit, pods) => {
  const { world, replica, shop } = await running(5);
  world.annotate(shop, { 'tidegate.dev/paused': 'true' });
  await world.advance(5000);
  world.cluster.configure('config-autoscaler', { 'max-scale-limit': `${limit}`, 'max-scale': '2' });
  await world.advance(MINUTE);
  expect([shop.replicas, reasonOf(replica, shop)]).toEqual([pods, 'paused']);
});

test.each([
  ['tidegate.dev/pinned-replicas', '3'],
  ['tidegate.dev/paused', 'true'],
  ['tidegate.dev/spare-pods', '2'],
  ['tidegate.dev/max-hold', '24h'],
])('%s: %s keeps no pod once no route points at the revision', async (key, value) => {
  const { world, shop } = await running(3);
  world.annotate(shop, { [key]: value });
  await world.advance(MINUTE);
  shop.demand = 0;
  setSpec(world, shop, { reachability: 'Unreachable' });
  await world.until(() => shop.replicas === 0, MINUTE);
});
