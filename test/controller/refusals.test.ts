import { expect, test } from 'vitest';
import type { Call } from '../support/memory-api.ts';
import { QUICK, World } from '../support/world.ts';
import { eventsOf, MINUTE, running } from './support.ts';

const isScale = ({ resource, method }: Call) => resource === 'deployments' && method === 'PATCH';
const countIn = (call: Call) => JSON.parse(call.body!).at(-1).value;

/** Another namespace's scale write has just been answered with 429. */
async function throttle(world: World) {
  const other = world.add('other-00001', { demand: 5, namespace: 'other' });
  await world.advance(30_000);
  let refused = false;
  world.api.fault = (call) => {
    if (!isScale(call) || !call.key.startsWith('other/')) return undefined;
    refused = true;
    return { status: 429, retryAfterMs: MINUTE };
  };
  other.demand = 30;
  await world.until(() => refused);
}

test('a holder that is cut off passes wake-ups on to its successor', async () => {
  const { world, replica, shop } = await running(0);
  const successor = world.start();
  await world.advance(5000);
  world.api.fault = ({ by }) => (by === replica.name ? { delayMs: 1e9 } : undefined);
  for (const watch of world.api.watches) if (watch.call.by === replica.name) watch.cut();
  await world.until(() => world.holderOf() === successor.identity);
  shop.demand = 5;
  await world.until(() => shop.replicas === 1, 1000);
  expect(world.linked).toBe(replica);
});

test("one revision's long Retry-After does not hold up another's wake-up", async () => {
  const { world, shop } = await running(0);
  await throttle(world);
  shop.demand = 1;
  expect(await world.until(() => shop.replicas > 0)).toBeLessThanOrEqual(5100);
});

test.each([
  [{ 'tidegate.dev/paused': 'true' }, 1],
  [{ 'max-scale': '2' }, 2],
])('a scale-up that waited its turn obeys %o', async (annotations, most) => {
  const { world, shop } = await running(1);
  await throttle(world);
  shop.demand = 68;
  await world.advance(3000);
  world.annotate(shop, annotations);
  await world.advance(MINUTE);
  expect(Math.max(...world.history(shop).map(({ replicas }) => replicas))).toBe(most);
});

test('refused scale-downs are told in an Event, and delay no scale-up', async () => {
  const { world, shop } = await running(5);
  world.api.fault = (call) => (isScale(call) && countIn(call) < 5 ? { status: 422 } : undefined);
  shop.demand = 5;
  await world.advance(90_000);
  expect(eventsOf(world, 'WriteFailed')).toHaveLength(1);
  const tried = world.now;
  await world.until(() => world.writesSince(tried).some(isScale));
  shop.demand = 200;
  expect(await world.until(() => shop.replicas > 5)).toBeLessThan(2500);
});

test('a policy that forbids scaling is not gone around', async () => {
  const { world, shop } = await running(1);
  const message = 'admission webhook "freeze" denied the request';
  world.api.fault = ({ subresource }) =>
    subresource === 'scale' ? { status: 403, message } : undefined;
  shop.demand = 30;
  await world.advance(MINUTE);
  expect([shop.replicas, eventsOf(world, 'WriteFailed').length]).toEqual([1, 1]);
});

test('a replica that may not read Leases is alive, but not ready', async () => {
  const world = new World({ config: QUICK });
  world.api.fault = ({ resource }) => (resource === 'leases' ? { status: 403 } : undefined);
  const { core } = world.start();
  await world.advance(MINUTE);
  expect([core.alive, core.ready]).toEqual([true, false]);
  world.api.fault = () => undefined;
  await world.until(() => core.ready, 20_000);
});

test('a broken watch on Metrics keeps no pod', async () => {
  const { world, shop } = await running(5);
  world.api.fault = ({ resource, method }) =>
    resource === 'metrics' && method === 'WATCH' ? { status: 500 } : undefined;
  await world.advance(MINUTE);
  shop.demand = 0;
  expect(await world.until(() => shop.replicas === 0)).toBeLessThan(MINUTE);
});

test('a Retry-After of an hour delays a write by half a minute', async () => {
  const { world, shop } = await running(1);
  let refusals = 0;
  world.api.fault = (call) =>
    isScale(call) && refusals++ === 0 ? { status: 429, retryAfterMs: 60 * MINUTE } : undefined;
  shop.demand = 33;
  await world.until(() => refusals > 0);
  expect(await world.until(() => shop.replicas > 1)).toBeLessThan(31_000);
});
