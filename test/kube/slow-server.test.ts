// The whole controller behind an API server that is slow to write.
import { expect, test } from 'vitest';
import { QUICK, World } from '../support/world.ts';

async function onePod(annotations: Record<string, string> = {}) {
  const world = new World({ config: QUICK });
  world.start();
  world.start();
  const shop = world.add('shop-00001', { demand: 5, annotations });
  await world.advance(60_000);
  expect(world.settled(shop, 1)).toBe(true);
  return { world, shop };
}

test.each([10, 20, 30, 59])(
  'a webhook that hangs for %i s delays a scale-up by that',
  async (s) => {
    const { world, shop } = await onePod();
    world.api.fault = ({ subresource }) => (subresource === 'scale' ? { delayMs: s * 1000 } : {});
    shop.demand = 33;
    expect(await world.until(() => shop.replicas > 1)).toBeLessThan((s + 4) * 1000);
  },
);

test('webhooks that hang on every write but the Leases do not stop the way to zero', async () => {
  const { world, shop } = await onePod({ 'target-burst-capacity': '0' });
  world.api.fault = ({ method, resource }) =>
    method === 'PATCH' && resource !== 'leases' ? { delayMs: 30_000 } : {};
  shop.demand = 0;
  expect(await world.until(() => shop.replicas === 0)).toBeLessThan(180_000);
});

test('a scale write that is lost on a dead connection costs 11 s', async () => {
  const { world, shop } = await onePod();
  let writes = 0;
  world.api.fault = ({ subresource }) =>
    subresource === 'scale' && writes++ === 0 ? { delayMs: 3_600_000 } : {};
  shop.demand = 33;
  expect(await world.until(() => shop.replicas > 1)).toBeLessThan(15_000);
});

test.each([3, 6, 15])('with every write %i s late, a scale-up is late by that', async (s) => {
  const { world, shop } = await onePod();
  world.api.fault = ({ method }) =>
    ['GET', 'WATCH'].includes(method) ? {} : { delayMs: s * 1000 };
  await world.advance(30_000);
  shop.demand = 33;
  expect(await world.until(() => shop.replicas > 1)).toBeLessThan((s + 4) * 1000);
});
