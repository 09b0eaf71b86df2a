import { expect, test } from 'vitest';
import type { StatMessage } from '../../src/protocol/stat.ts';
import { MAX_BACKLOG } from '../../src/sharding/backlog.ts';
import { Fleet, SERVICE_IP, type Member } from './fleet.ts';

const HOST = 'autoscaler-bucket-00-of-01.knative-serving.svc.cluster.local';
const outcome = ({ runtime }: Member, label: string) =>
  runtime.metrics.value('tidegate_forwarded_stats_total', label);

async function pair() {
  const fleet = new Fleet();
  const a = fleet.start('a');
  await fleet.clock.advance(100);
  const b = fleet.start('b');
  await fleet.clock.advance(1000);
  return { fleet, a, b };
}

async function besideStock() {
  const fleet = new Fleet();
  fleet.hold('stock_10.1.0.99');
  const a = fleet.start('a');
  await fleet.clock.advance(1000);
  return { fleet, a };
}

test("a standby passes Stats on over one link, with the bucket's Service as Host", async () => {
  const { fleet, a, b } = await pair();
  const stats = [fleet.stat(fleet.key, 1), fleet.stat(fleet.key, 2)];
  for (const stat of stats) {
    b.shards.route([stat]);
    await fleet.clock.advance(20);
  }
  expect([a.delivered, b.delivered]).toEqual([stats, []]);
  expect(fleet.dials).toEqual([{ by: 'b', ip: a.podIp, host: HOST }]);
});

test('each Stat of a batch reaches the holder of its own bucket', async () => {
  const fleet = new Fleet(6);
  const members = ['a', 'b', 'c'].map((name) => fleet.start(name));
  await fleet.clock.advance(20_000);
  members[0]!.shards.route(fleet.keys.map((key) => fleet.stat(key)));
  await fleet.clock.advance(20);
  for (const { shards, delivered } of members) {
    expect(delivered).toHaveLength(2);
    expect(delivered).toEqual(fleet.keys.filter((k) => shards.owns(k)).map((k) => fleet.stat(k)));
  }
});

test("the bucket's Service is dialled if the pod does not answer in 500 ms", async () => {
  const { fleet, a } = await besideStock();
  const received: StatMessage[] = [];
  fleet.listeners.set(SERVICE_IP, () => (batch) => received.push(...batch));
  a.shards.route([fleet.stat()]);
  await fleet.clock.advance(510);
  expect(received).toHaveLength(1);
  expect(fleet.dials.map(({ ip, host }) => [ip, host])).toEqual([
    ['10.1.0.99', HOST],
    [SERVICE_IP, HOST],
  ]);
});

test('a holder identity without an address is reached through the Service only', async () => {
  const fleet = new Fleet();
  fleet.hold('stock_not-an-address');
  fleet.start('a').shards.route([fleet.stat()]);
  await fleet.clock.advance(1000);
  expect(fleet.dials.map(({ ip }) => ip)).toEqual([SERVICE_IP]);
});

test('Stats for a crashed holder are delivered at the takeover (knative/serving#2930)', async () => {
  const { fleet, a, b } = await pair();
  a.process.kill();
  const stat = fleet.stat();
  b.shards.route([stat]);
  await fleet.clock.advance(15_000);
  expect([b.bucketsHeld(), b.delivered]).toEqual([1, [stat]]);
});

test('Stats that come before the election starts are kept for it', async () => {
  const fleet = new Fleet(2);
  const a = fleet.start('a', '10.1.0.10', { idle: true });
  a.shards.route([fleet.stat()]);
  await fleet.clock.advance(5000);
  a.run();
  await fleet.clock.advance(20);
  expect(a.delivered).toHaveLength(1);
});

test('a standby that has lost the API server goes on forwarding', async () => {
  const { fleet, a, b } = await pair();
  fleet.api.fault = (call) => (call.by === 'b' ? { status: 500 } : undefined);
  for (const watch of fleet.api.watches) watch.cut();
  await fleet.clock.advance(120_000);
  b.shards.route([fleet.stat()]);
  await fleet.clock.advance(20);
  expect(a.delivered).toHaveLength(1);
});

test('for an unreachable holder the backlog is bounded, expires, and dialling stops', async () => {
  const { fleet, a } = await besideStock();
  a.shards.route(Array(MAX_BACKLOG + 5).fill(fleet.stat()));
  expect(a.runtime.metrics.value('tidegate_forward_backlog')).toBe(MAX_BACKLOG);
  await fleet.clock.advance(30_000);
  expect([outcome(a, 'overflowed'), outcome(a, 'expired')]).toEqual([5, MAX_BACKLOG]);
  const dials = fleet.dials.length;
  await fleet.clock.advance(20_000);
  expect(fleet.dials).toHaveLength(dials);
});

test('a Stat that the supposed holder keeps sending back is paced, then dropped', async () => {
  const { fleet, a } = await besideStock();
  fleet.listeners.set('10.1.0.99', () => (batch) => a.shards.route(batch));
  a.shards.route([fleet.stat()]);
  await fleet.clock.advance(30_000);
  expect(outcome(a, 'expired')).toBe(1);
  expect(outcome(a, 'sent')).toBeLessThanOrEqual(2001);
});

test('Stats follow the bucket to its new holder', async () => {
  const { fleet, a } = await besideStock();
  const received: string[] = [];
  for (const ip of ['10.1.0.98', '10.1.0.99'])
    fleet.listeners.set(ip, () => () => received.push(ip));
  a.shards.route([fleet.stat()]);
  await fleet.clock.advance(100);
  fleet.hold('other_10.1.0.98');
  await fleet.clock.advance(100);
  a.shards.route([fleet.stat()]);
  await fleet.clock.advance(100);
  expect(received).toEqual(['10.1.0.99', '10.1.0.98']);
});

test('a dial that hangs is given up, and tried again after a wait', async () => {
  const { fleet, a } = await besideStock();
  a.shards.route([fleet.stat()]);
  await fleet.clock.advance(3600);
  expect(fleet.dials.map(({ ip }) => ip)).toEqual(['10.1.0.99', SERVICE_IP]);
  await fleet.clock.advance(200);
  expect(fleet.dials).toHaveLength(3);
});

test('a large backlog is sent in several messages', async () => {
  const { fleet, a } = await besideStock();
  const sizes: number[] = [];
  fleet.listeners.set('10.1.0.99', () => (batch) => sizes.push(batch.length));
  a.shards.route(Array(4500).fill(fleet.stat()));
  await fleet.clock.advance(20);
  expect(sizes).toEqual([2000, 2000, 500]);
});
