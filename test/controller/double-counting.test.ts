import { describe, expect, test } from 'vitest';
import { World } from '../support/world.ts';
import { MINUTE, POLICIES } from './support.ts';

describe.each(POLICIES)('under %s', (policy) => {
  function start(activators: number, { annotations = {}, ...options }) {
    const world = new World({
      activators,
      config: { 'config-autoscaler': { 'tidegate.policy': policy } },
    });
    const replica = world.start();
    return {
      world,
      replica,
      shop: world.add('shop-00001', { running: true, annotations, ...options }),
    };
  }

  async function sendOneByOne({ world, shop }, count: number, gapMs: number) {
    for (let i = 0; i < count; i++) {
      shop.request(10);
      await world.advance(gapMs);
    }
  }

  describe.each([1, 2, 5])('with %i activators', (activators) => {
    test.each([300, 1250, 2700])('10 ms requests every %i ms keep one pod', async (gapMs) => {
      const { world, shop } = start(activators, { concurrency: 1 });
      await sendOneByOne({ world, shop }, 120_000 / gapMs, gapMs);
      expect(world.history(shop).map(({ replicas }) => replicas)).toEqual([1]);
    });

    test.each([300, 1250, 2700])('one request every %i ms is read as that rate', async (gapMs) => {
      const { world, replica, shop } = start(activators, { annotations: { metric: 'rps' } });
      await sendOneByOne({ world, shop }, 120_000 / gapMs, gapMs);
      const { stable } = replica.core.revisions.detail(shop.key)!.sizing!;
      expect(stable / (1000 / gapMs)).toBeCloseTo(1, 1);
    });
  });

  describe.each(['-1', '211'])('at burst capacity %s', (capacity) => {
    const annotations = {
      'target-burst-capacity': capacity,
      'target-utilization-percentage': '95',
    };

    test.each([
      [2, 1],
      [3, 2],
    ])('of %i activators %i crash, and add no more than a pod', async (activators, crashes) => {
      for (const offsetMs of [0, 250, 500, 750]) {
        const { world, shop } = start(activators, { replicas: 20, demand: 188, annotations });
        await world.advance(2 * MINUTE + offsetMs);
        const crashedAt = world.now;
        for (let i = 0; i < crashes; i++) world.activator.crash();
        await world.advance(30_000);
        expect(world.lowestSince(shop, crashedAt)).toBe(20);
        expect(world.highestSince(shop, crashedAt)).toBeLessThanOrEqual(21);
      }
    });

    // Knative's arithmetic does not panic here, and takes most of a window.
    test('a real doubling on several activators is met', async () => {
      const { world, shop } = start(3, { replicas: 20, demand: 188, annotations, concurrency: 10 });
      await world.advance(2 * MINUTE);
      shop.demand = 400;
      expect(await world.until(() => shop.replicas >= 40)).toBeLessThan(
        policy === 'adaptive' ? 3500 : MINUTE,
      );
    });
  });

  test.each([2000, 5000, 12_000])('reports that are %i ms late cause no swings', async (lagMs) => {
    const annotations = { window: '15s' };
    const { world, shop } = start(2, { concurrency: 0, annotations });
    world.activator.lagMs = lagMs;
    world.cluster.podStartMs = 3000;
    await world.advance(MINUTE);
    shop.demand = 760;
    await world.advance(5 * MINUTE);
    expect(world.highestSince(shop, 0)).toBeLessThanOrEqual(13);
    expect(world.highestSince(shop, world.now - 4 * MINUTE)).toBe(11);
    expect([world.lowestSince(shop, world.now - 4 * MINUTE), shop.proxied]).toEqual([11, false]);
  });

  test.each(['timers', 'input'] as const)(
    'a burst that passed during a stall starts no pod (%s first)',
    async (first) => {
      const annotations = { 'min-scale': '1', 'target-burst-capacity': '-1' };
      const { world, replica, shop } = start(2, {
        concurrency: 0,
        annotations: { ...annotations, target: '10' },
      });
      await world.advance(2 * MINUTE);
      replica.pause(9000, first);
      shop.demand = 200;
      await world.advance(4000);
      shop.demand = 0;
      await world.advance(MINUTE);
      expect(world.highestSince(shop, 0)).toBe(1);
      expect(replica.runtime.metrics.value('tidegate_stats_superseded_total')).toBeGreaterThan(0);
    },
  );
});
