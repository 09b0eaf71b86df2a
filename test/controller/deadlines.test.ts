// Keeping pods for lack of data must end once there is other evidence, or after a deadline.
import { describe, expect, test } from 'vitest';
import { DIRECT, MINUTE, POLICIES, restart, running } from './support.ts';

const RESET = () => ({ kind: 'reset' }) as const;

describe.each(POLICIES)('under %s', (policy) => {
  const own = { 'tidegate.dev/policy': policy };

  test.each(['211', '-1', '5', '0'])(
    'pods that cannot be scraped follow the reports, at burst capacity %s',
    async (capacity) => {
      const { world, shop } = await running(9, {
        annotations: { ...own, 'target-burst-capacity': capacity },
      });
      const start = world.now;
      world.network.fault = RESET;
      await world.advance(MINUTE);
      expect([world.lowestSince(shop, start), shop.proxied]).toEqual([9, true]);
      for (const [demand, pods] of [
        [3, 1],
        [33, 5],
        [0, 0],
      ] as const) {
        shop.demand = demand;
        await world.until(() => world.settled(shop, pods), MINUTE);
      }
    },
  );

  test('traffic leaves the activator again once pods answer', async () => {
    const { world, shop } = await running(3, { annotations: { ...own, ...DIRECT } });
    world.network.fault = RESET;
    await world.until(() => shop.proxied, 15_000);
    world.network.fault = () => undefined;
    await world.until(() => !shop.proxied, 10_000);
  });

  test('traffic is not moved to an activator that is not connected', async () => {
    const { world, shop } = await running(3, { annotations: { ...own, ...DIRECT } });
    world.activatorCutOff = true;
    world.network.fault = RESET;
    await world.advance(30 * MINUTE);
    expect([shop.replicas, shop.proxied]).toEqual([3, false]);
  });

  test('direct load that was never seen to end keeps its pods for ten minutes', async () => {
    const { world, shop } = await running(3, { annotations: { ...own, ...DIRECT } });
    world.network.fault = RESET;
    shop.demand = 0;
    await world.advance(10 * MINUTE);
    expect(shop.replicas).toBe(3);
    await world.until(() => shop.replicas === 0, MINUTE);
  });

  test.each([
    { cutOff: false, withinMs: 20_000 },
    { cutOff: true, withinMs: 11 * MINUTE },
  ])(
    'pods that never became ready go after a restart (activator cut off: $cutOff)',
    async ({ cutOff, withinMs }) => {
      const { world, replica, shop } = await running(1, {
        annotations: { ...own, 'min-scale': '1' },
      });
      world.cluster.podStartMs = 1e9;
      shop.killPod();
      shop.demand = 60;
      await world.until(() => shop.replicas >= 9);
      replica.crash();
      shop.demand = 0;
      await world.advance(5000);
      world.activatorCutOff = cutOff;
      restart(world, replica);
      const tookMs = await world.until(() => shop.replicas === 1, withinMs);
      expect(tookMs).toBeGreaterThan(6000);
    },
  );
});
