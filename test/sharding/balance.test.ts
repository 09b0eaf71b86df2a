import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { every } from '../../src/runtime/clock.ts';
import { seededRandom } from '../../src/runtime/random.ts';
import { fairShare } from '../../src/sharding/balance.ts';
import { presenceName } from '../../src/sharding/presence.ts';
import { Fleet, type Member } from './fleet.ts';

const spread = (members: Member[]) =>
  members.map((each) => each.bucketsHeld()).sort((a, b) => a - b);
const releases = (members: Member[]) =>
  members.reduce(
    (sum, { runtime }) => sum + runtime.metrics.value('tidegate_lease_events_total', 'released'),
    0,
  );

test('shares add up to the buckets that stock does not hold, and differ by one at most', () => {
  const members = ['a', 'b', 'c', 'd'];
  const holders = fc.array(fc.constantFrom(...members, 'stock', undefined), { maxLength: 10 });
  const fair = fc.property(holders, (held) => {
    const shares = members.map((self) =>
      fairShare(
        self,
        members.filter((other) => other !== self),
        held,
      ),
    );
    expect(shares.reduce((a, b) => a + b)).toBe(held.filter((each) => each !== 'stock').length);
    expect(Math.max(...shares) - Math.min(...shares)).toBeLessThanOrEqual(1);
  });
  fc.assert(fair, { seed: 1 });
});

test('newcomers get their share with the fewest moves, and then nothing moves', async () => {
  const fleet = new Fleet(10);
  const members = [fleet.start('a')];
  await fleet.clock.advance(100);
  expect(spread(members)).toEqual([10]);
  members.push(fleet.start('b'), fleet.start('c'));
  await fleet.advanceWithOneWriter(members, 12_000);
  expect(spread(members)).toEqual([3, 3, 4]);
  await fleet.clock.advance(600_000);
  expect(releases(members)).toBe(6);
});

test('with more replicas than buckets, each holds one or none', async () => {
  const fleet = new Fleet(3);
  const members = ['a', 'b', 'c', 'd', 'e'].map((name) => fleet.start(name));
  await fleet.advanceWithOneWriter(members, 15_000);
  expect(spread(members)).toEqual([0, 0, 1, 1, 1]);
});

test("a stopped replica's buckets are shared out within 3 s, and its presence goes", async () => {
  const fleet = new Fleet(9);
  const members = ['a', 'b', 'c'].map((name) => fleet.start(name));
  await fleet.clock.advance(20_000);
  members[0]!.stop();
  await fleet.advanceWithOneWriter(members, 3000);
  expect(spread(members)).toEqual([0, 4, 5]);
  expect(fleet.store.objects('leases').size).toBe(9 + 2);
});

test("a crashed replica's buckets are shared out within 20 s, and its presence is swept", async () => {
  const fleet = new Fleet(9);
  const members = ['a', 'b', 'c'].map((name) => fleet.start(name));
  await fleet.clock.advance(20_000);
  members[0]!.process.kill();
  await fleet.advanceWithOneWriter(members, 20_000);
  expect(spread(members)).toEqual([0, 4, 5]);
  await fleet.clock.advance(60_000);
  expect(fleet.store.objects('leases').size).toBe(9 + 2);
});

test('nothing is given to the leftover presence of a dead replica', async () => {
  const fleet = new Fleet(4);
  fleet.hold('gone_10.1.0.99', presenceName('gone_10.1.0.99', 4), 15);
  const a = fleet.start('a');
  await fleet.clock.advance(60_000);
  expect([a.bucketsHeld(), releases([a])]).toEqual([4, 0]);
});

test('beside a stock replica, only the other buckets are shared', async () => {
  const fleet = new Fleet(7);
  const stock = () => {
    for (const name of fleet.buckets.names.slice(0, 3)) fleet.hold('stock_10.1.0.99', name);
  };
  stock();
  every(fleet.clock, 10_000, stock);
  const members = [fleet.start('a')];
  await fleet.clock.advance(1000);
  members.push(fleet.start('b'));
  await fleet.clock.advance(600_000);
  expect([spread(members), releases(members)]).toEqual([[2, 2], 2]);
});

test('buckets are offered ever less often to a replica that never takes them', async () => {
  const fleet = new Fleet(2);
  const a = fleet.start('a');
  const name = presenceName('idle_10.1.0.99', 2);
  every(fleet.clock, 2000, () => fleet.hold('idle_10.1.0.99', name, 15));
  await fleet.clock.advance(1_200_000);
  // At once, then after 1, 2, 4 and 8 more minutes.
  expect([a.bucketsHeld(), releases([a])]).toEqual([2, 5]);
});

test.each([1, 2, 3, 4, 5, 6])(
  'never two writers amid faults, and even after (%i)',
  async (seed) => {
    const random = seededRandom(seed);
    const fleet = new Fleet(5);
    const members = ['a', 'b', 'c'].map((name) => fleet.start(name));
    const faults = [
      { status: 500 },
      { status: 429 },
      { reset: 'after' as const },
      { delayMs: 4000 },
      { replyDelayMs: 7000 },
    ];
    fleet.api.fault = () => faults[Math.floor(random() * 12)];
    for (let round = 0; round < 12; round++) {
      const { process } = members[Math.floor(random() * 3)]!;
      for (const watch of fleet.api.watches) watch.lagMs = random() * 8000;
      process.freeze();
      await fleet.advanceWithOneWriter(members, random() * 25_000);
      process.thaw(random() < 0.5 ? 'timers' : 'input');
      await fleet.advanceWithOneWriter(members, random() * 15_000);
    }
    fleet.api.fault = () => undefined;
    await fleet.clock.advance(600_000);
    expect(spread(members)).toEqual([1, 2, 2]);
  },
);

test('a replica that leaves again within 5 s is given nothing', async () => {
  const fleet = new Fleet(4);
  const a = fleet.start('a');
  await fleet.clock.advance(1000);
  const b = fleet.start('b');
  await fleet.clock.advance(4500);
  b.stop();
  await fleet.clock.advance(20_000);
  expect([a.bucketsHeld(), releases([a])]).toEqual([4, 0]);
});
