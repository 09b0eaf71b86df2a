import { expect, test } from 'vitest';
import type { Revision } from '../../src/sandbox/cluster/revision.ts';
import type { World } from '../support/world.ts';
import { DIRECT, MINUTE, reasonOf, running } from './support.ts';

const ANNOTATIONS = { ...DIRECT, window: '20s', 'tidegate.dev/policy': 'knative' };
const tenPods = () => running(10, { annotations: ANNOTATIONS });

const podWatches = (world: World) =>
  [...world.api.watches].filter(({ call }) => call.resource === 'pods');

/** Lowers the load to one pod's worth, and returns how long the Deployment takes to follow. */
async function timeToShrink(world: World, shop: Revision, eachSecond = async () => {}) {
  const start = world.now;
  shop.demand = 5;
  while (shop.replicas > 2 && world.now - start < 10 * MINUTE) {
    await eachSecond();
    await world.advance(1000);
  }
  return world.now - start;
}

/** The pods fail their readiness probe and pass it again, stamped by a clock that is off. */
async function blink(world: World, shop: Revision, pods: number, skewMs: number) {
  for (const status of ['False', 'True']) {
    const lastTransitionTime = new Date(world.now + skewMs).toISOString();
    for (const { name } of shop.ready.slice(0, pods)) {
      world.store.update('pods', `${shop.namespace}/${name}`, (pod) => ({
        ...pod,
        status: { ...pod.status, conditions: [{ type: 'Ready', status, lastTransitionTime }] },
      }));
    }
    await world.advance(20);
  }
}

test.each([
  [1, -8000],
  [1, 8000],
  [5, -3_600_000],
  [5, 3_600_000],
])('%d blinking pods on a node whose clock is off by %d ms hold nothing', async (pods, skewMs) => {
  const { world, shop } = await tenPods();
  expect(await timeToShrink(world, shop, () => blink(world, shop, pods, skewMs))).toBeLessThan(
    30_000,
  );
});

test.each(['stay Pending', 'are never created'])('pods that %s hold nothing', async (how) => {
  const { world, replica, shop } = await running(4, { annotations: ANNOTATIONS });
  world.cluster.podStartMs = 60 * MINUTE;
  if (how === 'are never created') {
    const create = world.store.create.bind(world.store);
    world.store.create = (resource, draft) =>
      resource === 'pods' ? undefined : create(resource, draft);
  }
  shop.demand = 47;
  await world.advance(2 * MINUTE);
  expect([shop.replicas, shop.ready.length]).toEqual([7, 4]);
  const reasons = new Set();
  const ms = await timeToShrink(world, shop, async () => void reasons.add(reasonOf(replica, shop)));
  expect(ms).toBeLessThan(25_000);
  expect(reasons).not.toContain('stale-cache');
});

test('the pod watch is not checked while every pod is ready', async () => {
  const { world, replica } = await tenPods();
  const checks = () => replica.runtime.metrics.value('tidegate_informer_events_total', 'check');
  const before = checks();
  await world.advance(5 * MINUTE);
  expect(checks()).toBe(before);
});

test.each([
  ['hang', { delayMs: 1e9 }],
  ['are refused', { status: 503 }],
])('hidden pods lower nothing while checks %s, nor once they are found', async (_, fault) => {
  const { world, replica, shop } = await running(1, { annotations: DIRECT });
  world.api.fault = ({ resource }) => (resource === 'pods' ? fault : undefined);
  for (const watch of podWatches(world)) watch.silence();
  shop.demand = 33;
  await world.until(() => shop.ready.length === 5);
  const start = world.now;
  await world.advance(25_000);
  expect(reasonOf(replica, shop)).toBe('stale-cache');
  world.api.fault = () => undefined;
  await world.advance(2 * MINUTE);
  expect(world.lowestSince(shop, start)).toBe(5);
});

test('a watch that stays down holds pods for five minutes, and no longer', async () => {
  const { world, replica, shop } = await running(5, { annotations: DIRECT });
  world.api.fault = ({ resource, method }) =>
    resource === 'podautoscalers' && method === 'WATCH' ? { status: 503 } : undefined;
  for (const watch of world.api.watches) if (watch.call.resource === 'podautoscalers') watch.cut();
  await world.advance(10_000);
  shop.demand = 12;
  await world.advance(4.5 * MINUTE);
  expect([shop.replicas, reasonOf(replica, shop)]).toEqual([5, 'stale-cache']);
  await world.until(() => shop.replicas === 2, MINUTE);
  expect(replica.runtime.metrics.value('tidegate_stale_holds_expired_total')).toBe(1);
});
