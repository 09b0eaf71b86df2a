import { describe, expect, test } from 'vitest';
import { every } from '../../src/runtime/clock.ts';
import { bucketCountOf, Buckets } from '../../src/sharding/buckets.ts';
import { Fleet, NAMESPACE } from './fleet.ts';

const STOCK = 'stock_10.1.0.99';
const ONE = 'autoscaler-bucket-00-of-01';

/** A stock or older replica: it renews every Lease of its count, and looks at no other. */
function runStock(fleet: Fleet, count: number) {
  const { names } = new Buckets(count);
  const received: string[] = [];
  const renew = (holder = STOCK) => names.forEach((name) => fleet.hold(holder, name));
  renew();
  const timer = every(fleet.clock, 10_000, renew);
  fleet.listeners.set('10.1.0.99', (host) => (batch) => {
    received.push(...batch.map(({ name }) => `${host.split('.')[0]} ${name}`));
  });
  const stop = () => {
    timer.cancel();
    renew('');
  };
  return { received, stop, crash: () => timer.cancel() };
}

describe.each([
  [1, 2],
  [2, 1],
  [2, 3],
])('buckets go from %i to %i', (from, to) => {
  test('the new replica is ready, forwards, and writes within 1 s of the old one', async () => {
    const fleet = new Fleet(from);
    const old = fleet.start('old');
    await fleet.clock.advance(5000);
    const next = fleet.start('new', undefined, { buckets: to });
    await fleet.advanceWithOneWriter([old, next], 60_000);
    expect([old.bucketsHeld(), next.bucketsHeld(), next.shards.electing]).toEqual([from, 0, true]);
    expect(next.shards.holderOf(fleet.key)).toBe('old');
    expect(next.runtime.metrics.value('tidegate_other_bucket_count')).toBe(from);
    next.shards.route(fleet.keys.map((key) => fleet.stat(key)));
    await fleet.clock.advance(20);
    expect(old.delivered).toHaveLength(from);

    old.stop();
    await fleet.clock.advance(100);
    next.shards.route([fleet.stat()]);
    await fleet.advanceWithOneWriter([old, next], 900);
    expect([next.bucketsHeld(), next.delivered.length]).toEqual([to, 1]);
  });

  test('a rolling update of two replicas never has two writers', async () => {
    const fleet = new Fleet(from);
    const members = [fleet.start('old-0'), fleet.start('old-1')];
    await fleet.clock.advance(20_000);
    for (const index of [0, 1]) {
      members.push(fleet.start(`new-${index}`, undefined, { buckets: to }));
      await fleet.advanceWithOneWriter(members, 10_000);
      members[index]!.stop();
      await fleet.advanceWithOneWriter(members, 1000);
      expect(members.reduce((sum, each) => sum + each.bucketsHeld(), 0)).toBe(index ? to : from);
    }
  });

  test('beside a stock replica, Stats go to its buckets until it stops', async () => {
    const fleet = new Fleet(from);
    const stock = runStock(fleet, from);
    const next = fleet.start('new', undefined, { buckets: to });
    next.shards.route(fleet.keys.map((key) => fleet.stat(key)));
    await fleet.clock.advance(120_000);
    const expected = fleet.keys.map((key, i) => `${fleet.buckets.names[i]} ${key.split('/')[1]}`);
    expect([stock.received, next.bucketsHeld()]).toEqual([expected, 0]);
    stock.stop();
    await fleet.clock.advance(600);
    expect(next.bucketsHeld()).toBe(to);
  });

  test('a holder stops at once when a stock replica takes Leases of another count', async () => {
    const fleet = new Fleet(from);
    const a = fleet.start('a');
    await fleet.clock.advance(5000);
    const writeSignal = a.shards.writeSignal(fleet.key)!;
    const stock = runStock(fleet, to);
    await fleet.clock.advance(5);
    expect([writeSignal.aborted, a.shards.owns(fleet.key)]).toEqual([true, false]);
    await fleet.clock.advance(120_000);
    expect(a.bucketsHeld()).toBe(0);
    stock.stop();
    await fleet.clock.advance(600);
    expect(a.bucketsHeld()).toBe(from);
  });

  test.each([0, 6000])('of two that start together the higher count wins (%i ms)', async (ms) => {
    const fleet = new Fleet(from);
    fleet.api.fault = ({ method }) => (['PUT', 'POST'].includes(method) ? { delayMs: ms } : {});
    const members = [fleet.start('a'), fleet.start('b', undefined, { buckets: to })];
    await fleet.advanceWithOneWriter(members, 2100 + 4 * ms);
    expect(members.map((each) => each.bucketsHeld())).toEqual(from > to ? [from, 0] : [0, to]);
  });
});

test('a crashed holder of another count is replaced when its Lease expires', async () => {
  const fleet = new Fleet(1);
  const old = fleet.start('old');
  await fleet.clock.advance(5000);
  const next = fleet.start('new', undefined, { buckets: 2 });
  await fleet.clock.advance(5100);
  old.process.kill();
  await fleet.advanceWithOneWriter([old, next], 15_000);
  expect(next.bucketsHeld()).toBe(2);
});

test.each(['silent', 'unreachable'])('a Lease does not expire unseen: %s', async (fault) => {
  const fleet = new Fleet(1);
  const old = fleet.start('old');
  await fleet.clock.advance(5000);
  const next = fleet.start('new', undefined, { buckets: 2 });
  await fleet.clock.advance(5000);
  for (const watch of fleet.api.watches) if (watch.call.by === 'new') watch.silence();
  if (fault === 'unreachable') fleet.api.fault = ({ by }) => (by === 'new' ? { status: 503 } : {});
  await fleet.advanceWithOneWriter([old, next], 30_000);
  fleet.api.fault = () => undefined;
  await fleet.advanceWithOneWriter([old, next], 60_000);
  expect(old.runtime.metrics.value('tidegate_lease_events_total', 'released')).toBe(0);
});

test.each([
  ['was released', '', 0, 0],
  ['names this pod', 'a_10.1.0.10', 0, 0],
  ['expired long ago', STOCK, 3_600_000, 0],
  ['has 20 s left, and 5 s for skew', STOCK, 40_000, 25_000],
])('a leftover Lease that %s', async (_, holder, ageMs, waitMs) => {
  const fleet = new Fleet(2);
  fleet.hold(holder, ONE);
  await fleet.clock.advance(ageMs);
  const a = fleet.start('a');
  await fleet.clock.advance(waitMs);
  expect(a.bucketsHeld()).toBe(0);
  await fleet.clock.advance(30);
  expect(a.bucketsHeld()).toBe(2);
});

test('a Lease of another count that is deleted keeps its remaining time', async () => {
  const fleet = new Fleet(2);
  runStock(fleet, 1).crash();
  const a = fleet.start('a');
  await fleet.clock.advance(1000);
  fleet.store.delete('leases', `${NAMESPACE}/${ONE}`);
  await fleet.clock.advance(58_000);
  expect(a.bucketsHeld()).toBe(0);
  await fleet.clock.advance(1100);
  expect(a.bucketsHeld()).toBe(2);
});

test('if Leases cannot be listed, ours is taken after 30 s', async () => {
  const fleet = new Fleet(1);
  fleet.api.fault = ({ path }) => (path.includes('limit=') ? { status: 403 } : undefined);
  const a = fleet.start('a');
  await fleet.clock.advance(29_000);
  expect(a.bucketsHeld()).toBe(0);
  await fleet.clock.advance(1100);
  expect(a.bucketsHeld()).toBe(1);
});

test.each([
  ['autoscaler-bucket-09-of-10', 10],
  ['autoscaler-bucket-02-of-02', undefined],
  ['autoscaler-bucket-00-of-11', undefined],
  ['controller.knative.dev.serving.pkg.reconciler.route.reconciler.00-of-01', undefined],
])('%s belongs to the count %s', (name, count) => expect(bucketCountOf(name)).toBe(count));
