import { expect, test } from 'vitest';
import { ScaleConflict } from '../../src/controller/scale-conflict.ts';
import type { Revision } from '../../src/sandbox/cluster/revision.ts';
import { deploymentView } from '../../src/kube/views.ts';
import type { World } from '../support/world.ts';
import { DIRECT, eventsOf, MINUTE, running } from './support.ts';

const OVERWRITTEN = 'tidegate_replicas_overwritten_total';

const owning = (manager: unknown, field = 'f:replicas') => ({
  manager,
  fieldsV1: { 'f:spec': { [field]: {} } },
});

function scale(world: World, shop: Revision, replicas: number) {
  world.store.update('deployments', shop.deploymentKey, (deployment) => ({
    ...deployment,
    metadata: { ...deployment.metadata, managedFields: [owning('argocd-controller')] },
    spec: { ...deployment.spec, replicas },
  }));
}

/** Sets the count once a period, and returns how many scale writes tidegate sent meanwhile. */
async function fight(world: World, shop: Revision, count: number, periodMs: number, ms: number) {
  const start = world.now;
  while (world.now - start < ms) {
    scale(world, shop, count);
    await world.advance(periodMs);
  }
  return scaleWritesSince(world, start);
}

const scaleWritesSince = (world: World, at: number) =>
  world.writesSince(at).filter(({ resource }) => resource === 'deployments').length;

test.each([
  [4, 20],
  [4, 3000],
  [20, 20],
  [20, 3000],
])('a writer that sets %d of 5 pods every %d ms is named, and outlasted', async (count, period) => {
  const { world, replica, shop } = await running(5, { annotations: DIRECT });
  expect(await fight(world, shop, count, period, 2 * MINUTE)).toBeLessThan(25);
  expect(eventsOf(world, 'ForeignWriter')).toMatchObject([
    { type: 'Warning', message: expect.stringContaining('"argocd-controller"') },
  ]);
  expect(replica.runtime.metrics.value(OVERWRITTEN)).toBeGreaterThan(5);
  expect(await world.until(() => shop.replicas === 5)).toBeLessThan(30_000);
});

test('a writer that always gets in before our patch is named too', async () => {
  const { world, shop } = await running(5, { annotations: DIRECT });
  let count = 2;
  world.api.fault = ({ subresource }) => {
    if (subresource === 'scale') scale(world, shop, (count = 5 - count));
    return undefined;
  };
  const start = world.now;
  scale(world, shop, count);
  await world.advance(MINUTE);
  expect(scaleWritesSince(world, start)).toBeLessThan(12);
  expect(eventsOf(world, 'ForeignWriter')).toHaveLength(1);
});

test.each([0, 2, 7])(
  'one kubectl scale to %d is undone at once, with no warning',
  async (count) => {
    const { world, shop } = await running(5, { annotations: DIRECT });
    for (let round = 0; round < 3; round++) {
      scale(world, shop, count);
      expect(await world.until(() => shop.replicas === 5)).toBeLessThanOrEqual(100);
      await world.advance(2 * MINUTE);
    }
    expect(eventsOf(world, 'ForeignWriter')).toEqual([]);
  },
);

test('new load is answered at once during a conflict', async () => {
  const { world, shop } = await running(5, { annotations: DIRECT });
  await fight(world, shop, 4, 20, 35_000);
  shop.demand = 200;
  expect(await world.until(() => shop.replicas > 5)).toBeLessThan(2500);
});

test('a wake-up from zero does not wait for the backoff', async () => {
  const { world, shop } = await running(0);
  await fight(world, shop, 1, 500, 2 * MINUTE);
  expect(eventsOf(world, 'ForeignWriter')).toHaveLength(1);
  scale(world, shop, 0);
  await world.advance(100);
  shop.demand = 1;
  await world.advance(10);
  expect(shop.replicas).toBe(1);
});

test('a writer that keeps setting zero under load is answered once a second', async () => {
  const { world, shop } = await running(1);
  expect(await fight(world, shop, 0, 20, 30_000)).toBeLessThanOrEqual(32);
  expect(await world.until(() => shop.replicas > 0)).toBeLessThanOrEqual(2000);
});

test('our own writes are not taken for another writer when their answers are lost', async () => {
  const { world, replica, shop } = await running(1, { annotations: DIRECT });
  world.api.fault = ({ subresource }) => (subresource === 'scale' ? { reset: 'after' } : undefined);
  for (const demand of [33, 68, 5]) {
    shop.demand = demand;
    await world.until(() => world.settled(shop, Math.ceil(demand / 7)));
  }
  expect(replica.runtime.metrics.value(OVERWRITTEN)).toBe(0);
});

test.each([
  [undefined, ''],
  [[owning('tidegate'), owning('controller', 'f:template')], ''],
  [[owning('kubectl'), owning('controller', 'f:template')], 'kubectl'],
  [[owning(7)], ''],
  [[owning('a"\n\u001b[2J<b>')], 'a????2J?b?'],
  [[owning('x'.repeat(5000))], 'x'.repeat(128)],
])('the field manager is read as untrusted text: case %#', (managedFields, name) => {
  expect(deploymentView({ metadata: { name: 'a', managedFields } }).scaledBy).toBe(name);
});

test('the wait stops growing at 15 s', () => {
  const conflict = new ScaleConflict();
  for (let i = 0; i < 20; i++) {
    conflict.onSending(4, 5, 0);
    conflict.onApplied();
    conflict.observe(4, 0);
  }
  expect([14_999, 15_000].map((now) => conflict.mustWait(4, 5, now))).toEqual([true, false]);
});
