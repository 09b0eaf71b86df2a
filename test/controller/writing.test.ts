import { describe, expect, test } from 'vitest';
import { QUICK, World } from '../support/world.ts';
import { DIRECT, eventsOf, MINUTE, running, statusOf } from './support.ts';

test('a wake-up passes a thousand queued status writes (knative/serving#7903)', async () => {
  const { world, replica, shop } = await running(0);
  world.api.fault = ({ subresource }) =>
    subresource === 'status' ? { delayMs: 20_000 } : undefined;
  for (let i = 0; i < 1000; i++) world.add(`app${i}-00001`, { replicas: 0 });
  await world.advance(5000);
  expect(replica.runtime.metrics.value('tidegate_write_queue_length', 'status')).toBeGreaterThan(
    999,
  );
  shop.demand = 1;
  await world.advance(10);
  expect(shop.replicas).toBe(1);
});

test('a revision goes up, down and to zero while no status can be written', async () => {
  const { world, replica, shop } = await running(1, { annotations: DIRECT });
  world.api.fault = ({ subresource }) => (subresource === 'status' ? { delayMs: 1e9 } : undefined);
  shop.demand = 33;
  await world.until(() => shop.ready.length === 5, 10_000);
  shop.demand = 0;
  await world.until(() => shop.replicas === 0, MINUTE);
  await world.advance(10 * MINUTE);
  expect(replica.core.alive).toBe(true);
  world.api.fault = () => undefined;
  await world.until(() => statusOf(shop).desiredScale === 0, 2 * MINUTE);
});

test('a new revision does not wait behind 2,000 found at the start (keda#3730)', async () => {
  const world = new World();
  world.api.fault = ({ method }) => (method === 'POST' ? { delayMs: 100 } : undefined);
  for (let i = 0; i < 2000; i++) world.add(`app${i}-00001`, { replicas: 0 });
  world.start();
  await world.advance(1000);
  const late = world.add('late-00001');
  await world.until(() => late.sks, 2000);
  expect(world.store.objects('serverlessservices').size).toBeLessThan(500);
});

test('events that change nothing we use cause no write, decision or reconnect', async () => {
  const { world, replica } = await running(3, { annotations: DIRECT });
  const decisions = () => replica.runtime.metrics.value('tidegate_decisions_total');
  const [start, before, connections] = [world.now, decisions(), [...replica.scrapes.open]];
  for (let i = 0; i < 200; i++) {
    for (const resource of ['pods', 'deployments', 'metrics', 'serverlessservices', 'configmaps']) {
      for (const key of world.store.objects(resource).keys()) {
        world.store.update(resource, key, (object) => ({
          ...object,
          metadata: { ...object.metadata, annotations: { touched: `${i}` } },
        }));
      }
    }
    await world.advance(50);
  }
  expect(world.writesSince(start)).toEqual([]);
  expect(decisions() - before).toBeLessThanOrEqual(11);
  expect(connections.filter((kept) => replica.scrapes.open.has(kept))).toHaveLength(3);
});

test('a failing API server sees few attempts, and liveness stays green', async () => {
  const { world, replica, shop } = await running(1, { annotations: DIRECT });
  world.api.fault = ({ resource }) => (resource === 'leases' ? undefined : { status: 500 });
  const start = world.now;
  shop.demand = 33;
  await world.advance(5 * MINUTE);
  const attempts = world.writesSince(start).filter((call) => call.subresource === 'scale');
  expect(attempts.length).toBeLessThan(70);
  world.api.fault = () => ({ reset: 'before' });
  await world.advance(10 * MINUTE);
  expect(replica.core.alive).toBe(true);
  world.api.fault = () => undefined;
  await world.until(() => world.settled(shop, 5), MINUTE);
});

test('a write that never ends fails liveness', async () => {
  const world = new World({ config: QUICK });
  const transport = world.api.transport.bind(world.api);
  world.api.transport = (...args) => {
    const real = transport(...args);
    // Deaf to its deadline, as a bug would make it.
    return {
      ...real,
      send: (call) => (call.lane === 'scale' ? new Promise(() => {}) : real.send(call)),
    };
  };
  const replica = world.start();
  await world.advance(MINUTE);
  expect(replica.core.alive).toBe(true);
  world.add('shop-00001');
  await world.advance(4 * MINUTE);
  expect(replica.core.alive).toBe(false);
});

test('without the right to patch a scale, the Deployment is patched', async () => {
  const { world, shop } = await running(1);
  world.api.fault = ({ subresource }) => (subresource === 'scale' ? { status: 403 } : undefined);
  const start = world.now;
  shop.demand = 33;
  await world.until(() => shop.replicas === 5, 5000);
  shop.demand = 0;
  await world.until(() => shop.replicas === 0);
  expect(world.writesSince(start).filter((call) => call.status === 403)).toHaveLength(1);
});

test('a write that something undoes is not repeated in a hot loop', async () => {
  const { world, shop } = await running(1);
  const update = world.store.update.bind(world.store);
  world.store.update = (resource, key, edit) =>
    update(resource, key, (old) =>
      resource === 'deployments' || resource === 'metrics' ? old : edit(old),
    );
  const start = world.now;
  world.annotate(shop, { window: '20s' });
  await world.advance(MINUTE);
  const attempts = world.writesSince(start).filter((call) => call.resource === 'metrics');
  expect(attempts.length).toBeGreaterThan(1);
  expect(attempts.length).toBeLessThan(15);
});

test('Events are rate-limited, and the rest are counted', async () => {
  const world = new World({ config: QUICK });
  const replica = world.start();
  for (let i = 0; i < 100; i++) world.add(`app${i}-00001`, { demand: 33 });
  await world.advance(10_000);
  expect(eventsOf(world, 'Scaled')[0].message).toMatch(/^From 1 to \d+ pods\./);
  expect(eventsOf(world, 'Scaled').length).toBeLessThanOrEqual(15);
  await world.advance(3 * MINUTE);
  expect(replica.runtime.metrics.value('tidegate_events_total', 'dropped')).toBeGreaterThan(20);
});

test('a report on an unknown revision is counted and allocates nothing', async () => {
  const { world, replica } = await running(0);
  const stat = { podName: 'a', concurrency: 1, requests: 1, uptimeSeconds: 0, timestamp: 0 };
  const direct = { proxiedConcurrency: 0, proxiedRequests: 0 };
  replica.receive([{ namespace: 'apps', name: 'ghost', stat: { ...stat, ...direct } }]);
  await world.advance(100);
  expect([...replica.core.revisions.summaries()]).toHaveLength(1);
  expect(replica.runtime.metrics.value('tidegate_stats_unused_total', 'unknown-revision')).toBe(1);
});

test('status and Events wait until a storm of wake-ups has passed, and then catch up', async () => {
  const { world } = await running(0);
  const apps = Array.from({ length: 100 }, (_, i) => world.add(`app${i}-00001`));
  await world.until(() => apps.every((app) => world.settled(app, 0)));
  await world.advance(10_000);
  const start = world.now;
  for (const app of apps) app.demand = 1;
  await world.advance(1900);
  expect(apps.every((app) => app.replicas === 1)).toBe(true);
  const events = () => world.writesSince(start).filter((call) => call.resource === 'events');
  expect(world.writesSince(start).filter((call) => call.subresource === 'status')).toEqual([]);
  expect(events()).toEqual([]);
  await world.until(() => apps.every((app) => world.settled(app, 1)), 5000);
  await world.until(() => events().length === apps.length, MINUTE);
});

describe('slow writes of one urgency leave room', () => {
  test('for a wake-up behind scale-ups', async () => {
    const { world, shop } = await running(0);
    const apps = Array.from({ length: 40 }, (_, i) => world.add(`app${i}-00001`, { demand: 5 }));
    await world.until(() => apps.every((app) => world.settled(app, 1)));
    world.api.fault = ({ subresource, key }) =>
      subresource === 'scale' && key !== shop.deploymentKey ? { delayMs: MINUTE } : undefined;
    for (const app of apps) app.demand = 33;
    await world.advance(5000);
    shop.demand = 1;
    await world.advance(10);
    expect(shop.replicas).toBe(1);
  });

  test("for a PodAutoscaler's status behind Metrics", async () => {
    const { world, shop } = await running(1);
    world.api.fault = ({ resource, method }) =>
      resource === 'metrics' && method === 'POST' ? { delayMs: MINUTE } : undefined;
    for (let i = 0; i < 20; i++) world.add(`app${i}-00001`);
    await world.advance(5000);
    shop.demand = 33;
    expect(await world.until(() => statusOf(shop).desiredScale > 1)).toBeLessThan(5000);
  });
});
