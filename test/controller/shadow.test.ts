import { expect, test } from 'vitest';
import { DIRECT, MINUTE, running } from './support.ts';

async function shadowed(annotations: Record<string, string>) {
  const { world, shop } = await running(2, { annotations });
  const shadow = world.start({ name: 'shadow', shadow: true });
  await world.advance(MINUTE);
  return { world, shop, answer: () => shadow.core.revisions.detail(shop.key) };
}

test.each(['0', '211', '-1'])(
  'with burst capacity %s, a shadow follows the load to zero and back without a write',
  async (capacity) => {
    const { world, shop, answer } = await shadowed({ 'target-burst-capacity': capacity });
    for (const [demand, pods] of [
      [33, 5],
      [0, 0],
      [12, 2],
    ] as const) {
      shop.demand = demand;
      await world.advance(2 * MINUTE);
      expect(answer()).toMatchObject({ want: pods, replicas: pods });
    }
    const methods = world
      .callsSince(0)
      .flatMap((call) => (call.by === 'shadow' ? call.method : []));
    expect(new Set(methods)).toEqual(new Set(['GET', 'WATCH']));
  },
);

test('a shadow shows the pods that it would hold after the live autoscaler let them go', async () => {
  const { world, shop, answer } = await shadowed({ ...DIRECT, 'scale-down-delay': '10m' });
  world.replicas[0]!.crash();
  shop.demand = 0;
  world.store.update('deployments', shop.deploymentKey, (d) => ({
    ...d,
    spec: { ...d.spec, replicas: 0 },
  }));
  await world.advance(5 * MINUTE);
  expect(answer()).toMatchObject({ want: 2, replicas: 0 });
  await world.advance(7 * MINUTE);
  expect(answer()).toMatchObject({ want: 0, reason: 'at-zero' });
});
