import { describe, expect, test } from 'vitest';
import { seededRandom } from '../../src/runtime/random.ts';
import type { ApiFault, Call } from '../support/memory-api.ts';
import { Fleet, type Member } from './fleet.ts';

const isWrite = ({ method }: Call) => method !== 'GET' && method !== 'WATCH';
const SLOW: Record<string, (ms: number) => (call: Call) => ApiFault | undefined> = {
  writes: (delayMs) => (call) => (isWrite(call) ? { delayMs } : undefined),
  answers: (replyDelayMs) => (call) => (isWrite(call) ? { replyDelayMs } : undefined),
  'reads and writes': (delayMs) => () => ({ delayMs }),
};
const CASES = Object.keys(SLOW).flatMap((what) => [3, 6, 10, 15].map((s) => [what, s] as const));

const events = ({ runtime }: Member, event: string) =>
  runtime.metrics.value('tidegate_lease_events_total', event);

async function pair(buckets = 1) {
  const fleet = new Fleet(buckets);
  const a = fleet.start('a');
  await fleet.clock.advance(100);
  const b = fleet.start('b');
  await fleet.clock.advance(20_000);
  return { fleet, a, b };
}

describe.each(CASES)('%s take %i s', (what, seconds) => {
  const fault = SLOW[what]!(seconds * 1000);

  test('from a sudden start, the holder keeps its Lease and lapses once at most', async () => {
    const { fleet, a, b } = await pair();
    fleet.api.fault = fault;
    await fleet.advanceWithOneWriter([a, b], seconds * 1000 + 3600);
    expect(a.bucketsHeld()).toBe(1);
    await fleet.advanceWithOneWriter([a, b], 180_000);
    expect([events(a, 'lapsed'), events(b, 'acquired')]).toEqual([seconds > 6 ? 1 : 0, 0]);
  });

  test('from process start, one of two replicas takes the Lease and keeps it', async () => {
    const fleet = new Fleet();
    fleet.api.fault = fault;
    const [a, b] = [fleet.start('a'), fleet.start('b')];
    await fleet.advanceWithOneWriter([a, b], 2 * seconds * 1000 + 2000);
    const writeSignal = a.shards.writeSignal(fleet.key) ?? b.shards.writeSignal(fleet.key);
    await fleet.advanceWithOneWriter([a, b], 180_000);
    expect(writeSignal?.aborted).toBe(false);
  });

  test('a holder that dies during the delays is replaced', async () => {
    const { fleet, a, b } = await pair();
    fleet.api.fault = fault;
    await fleet.clock.advance(60_000);
    a.process.kill();
    await fleet.advanceWithOneWriter([a, b], 60_000 + 3 * seconds * 1000);
    expect(b.bucketsHeld()).toBe(1);
  });

  test('13 s after the delays end, a dead holder is replaced in 15 s again', async () => {
    const { fleet, a, b } = await pair();
    fleet.api.fault = fault;
    await fleet.clock.advance(60_000);
    fleet.api.fault = () => undefined;
    await fleet.advanceWithOneWriter([a, b], 13_000);
    a.process.kill();
    await fleet.advanceWithOneWriter([a, b], 15_100);
    expect(b.bucketsHeld()).toBe(1);
  });
});

test('delays longer than the first extension covers lengthen the Lease further', async () => {
  const { fleet, a, b } = await pair();
  fleet.api.fault = SLOW['writes']!(30_000);
  await fleet.advanceWithOneWriter([a, b], 70_000);
  const writeSignal = a.shards.writeSignal(fleet.key);
  await fleet.advanceWithOneWriter([a, b], 300_000);
  expect([writeSignal?.aborted, events(b, 'acquired')]).toEqual([false, 0]);
});

test("ten buckets' renewals do not wait for each other", async () => {
  const fleet = new Fleet(10);
  fleet.api.fault = SLOW['writes']!(15_000);
  const a = fleet.start('a');
  await fleet.clock.advance(180_000);
  expect([a.bucketsHeld(), events(a, 'lapsed')]).toEqual([10, 0]);
});

test.each([1, 2, 3, 4])('delays that vary do not pass the Lease to and fro (%i)', async (seed) => {
  const { fleet, a, b } = await pair();
  const random = seededRandom(seed);
  fleet.api.fault = (call) => (isWrite(call) ? { delayMs: random() * 15_000 } : undefined);
  await fleet.advanceWithOneWriter([a, b], 600_000);
  expect(events(a, 'lost') + events(b, 'lost')).toBeLessThanOrEqual(1);
  expect(events(a, 'lapsed') + events(b, 'lapsed')).toBeLessThanOrEqual(1);
});

test('a renewal that shortens the Lease shortens the grant, though it is never answered', async () => {
  const { fleet, a, b } = await pair();
  fleet.api.fault = SLOW['writes']!(6000);
  await fleet.clock.advance(30_000);
  let cutOff = false;
  fleet.api.fault = (call) => {
    if (call.by !== 'a') return undefined;
    if (cutOff) return { reset: 'before' };
    cutOff = call.body?.includes('"leaseDurationSeconds":15') ?? false;
    return cutOff ? { reset: 'after' } : undefined;
  };
  for (const watch of fleet.api.watches) if (watch.call.by === 'a') watch.silence();
  await fleet.advanceWithOneWriter([a, b], 30_000);
  expect([a.bucketsHeld(), b.bucketsHeld()]).toEqual([0, 1]);
});
