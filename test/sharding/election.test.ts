import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { timingOf } from '../../src/sharding/lease.ts';
import { refuseStatefulSet } from '../../src/sharding/stateful-set.ts';
import { Fleet, NAMESPACE } from './fleet.ts';

async function pair() {
  const fleet = new Fleet();
  const a = fleet.start('a');
  await fleet.clock.advance(100);
  const b = fleet.start('b');
  await fleet.advanceWithOneWriter([a, b], 10_000);
  expect([a.bucketsHeld(), b.bucketsHeld()]).toEqual([1, 0]);
  return { fleet, a, b };
}

describe('one bucket', () => {
  test("takes the Lease at once, under Knative's name and holder format", async () => {
    const fleet = new Fleet();
    const a = fleet.start('a', 'fd00::7');
    expect(a.shards.owns(fleet.key)).toBe(false);
    await fleet.clock.advance(20);
    expect(a.bucketsHeld()).toBe(1);
    expect(a.shards.holdsBucket('autoscaler-bucket-00-of-01')).toBe(true);
    expect(fleet.lease('autoscaler-bucket-00-of-01')?.spec).toEqual({
      holderIdentity: 'a_fd00::7',
      leaseDurationSeconds: 15,
      acquireTime: expect.stringMatching(/^2030-01-01T00:00:00\.\d{6}Z$/),
      renewTime: expect.stringMatching(/\.\d{6}Z$/),
      leaseTransitions: 0,
    });
    expect(fleet.store.objects('leases').size).toBe(1);
  });

  test('at rest the holder renews once a period, and the standby only watches', async () => {
    const { fleet, a, b } = await pair();
    const writeSignal = a.shards.writeSignal(fleet.key);
    fleet.api.calls.length = 0;
    await fleet.clock.advance(60_000);
    const calls = fleet.api.calls.filter((call) => call.method !== 'WATCH');
    expect(calls.map((call) => `${call.by} ${call.method}`)).toEqual(Array(30).fill('a PUT'));
    expect(a.shards.writeSignal(fleet.key)).toBe(writeSignal);
    expect(b.shards.holderOf(fleet.key)).toBe('a');
  });

  test('a stopped holder stops writing first, and is replaced within a second', async () => {
    const { fleet, a, b } = await pair();
    const writeSignal = a.shards.writeSignal(fleet.key)!;
    a.stop();
    await fleet.clock.advance(300);
    expect(writeSignal.aborted).toBe(true);
    expect(fleet.holder()).toBe('a_10.1.0.10');
    await fleet.advanceWithOneWriter([a, b], 700);
    expect([b.bucketsHeld(), a.state.ended]).toEqual([1, true]);
    expect(fleet.lease()?.spec?.['leaseTransitions']).toBe(1);
  });

  test('a stopped holder is replaced within 4 s even if the watch is silent', async () => {
    const { fleet, a, b } = await pair();
    for (const watch of fleet.api.watches) watch.silence();
    a.stop();
    await fleet.advanceWithOneWriter([a, b], 4000);
    expect(b.bucketsHeld()).toBe(1);
  });

  test('stopping leaves no timer, and ends in 2 s though the API server hangs', async () => {
    const fleet = new Fleet();
    const a = fleet.start('a');
    await fleet.clock.advance(5000);
    fleet.api.fault = () => ({ delayMs: 5000 });
    await fleet.clock.advance(1500);
    a.stop();
    await fleet.clock.advance(2000);
    expect(a.state.ended).toBe(true);
    await fleet.clock.advance(5000);
    expect(fleet.clock.pendingTimers).toBe(0);
  });

  test('releases a Lease whose acquisition or renewal was still unanswered', async () => {
    for (const [method, afterMs] of [['POST', 100] as const, ['PUT', 2100] as const]) {
      const fleet = new Fleet();
      const a = fleet.start('a');
      fleet.api.fault = (call) => ({ replyDelayMs: call.method === method ? 4000 : 0 });
      await fleet.clock.advance(50);
      for (const watch of fleet.api.watches) watch.silence();
      await fleet.clock.advance(afterMs);
      fleet.api.fault = () => undefined;
      a.stop();
      await fleet.clock.advance(1000);
      expect(fleet.holder(), method).toBe('');
    }
  });

  test('a crashed holder is replaced when its Lease expires, and not before', async () => {
    const { fleet, a, b } = await pair();
    a.process.kill();
    await fleet.advanceWithOneWriter([a, b], 13_000);
    expect(b.bucketsHeld()).toBe(0);
    await fleet.advanceWithOneWriter([a, b], 2200);
    expect(b.bucketsHeld()).toBe(1);
  });

  test("waits out the duration in a stock holder's record, whatever its clock says", async () => {
    const fleet = new Fleet();
    fleet.hold('stock_10.1.0.99');
    await fleet.clock.advance(3_600_000);
    const a = fleet.start('a');
    await fleet.clock.advance(59_000);
    expect(a.bucketsHeld()).toBe(0);
    await fleet.clock.advance(1100);
    expect(a.bucketsHeld()).toBe(1);
  });

  test('takes its own Lease back at once after a restart', async () => {
    const { fleet, a } = await pair();
    a.process.kill();
    const again = fleet.start('a', a.podIp);
    await fleet.clock.advance(20);
    expect(again.bucketsHeld()).toBe(1);
  });

  test('of two processes with one identity, only the later one goes on writing', async () => {
    const { fleet, a } = await pair();
    const duplicate = fleet.start('a', a.podIp);
    await fleet.advanceWithOneWriter([a, duplicate], 60_000);
    expect([a.bucketsHeld(), duplicate.bucketsHeld()]).toEqual([0, 1]);
  });

  test.each(['timers', 'input'] as const)(
    'a paused holder may not write by the time another starts (%s first on waking)',
    async (first) => {
      const { fleet, a, b } = await pair();
      const writeSignal = a.shards.writeSignal(fleet.key)!;
      a.process.freeze();
      await fleet.advanceWithOneWriter([a, b], 20_000);
      a.process.thaw(first);
      await fleet.advanceWithOneWriter([a, b], 20_000);
      expect([a.shards.owns(fleet.key), writeSignal.aborted, b.bucketsHeld()]).toEqual([
        false,
        true,
        1,
      ]);
    },
  );

  test('counts validity from when a renewal was sent, not from its answer', async () => {
    const fleet = new Fleet();
    const a = fleet.start('a');
    await fleet.clock.advance(1000);
    let renewals = 0;
    fleet.api.fault = () => (renewals++ === 0 ? { replyDelayMs: 1000 } : { status: 500 });
    await fleet.clock.advance(10_999);
    expect(a.bucketsHeld()).toBe(1);
    await fleet.clock.advance(1);
    expect(a.bucketsHeld()).toBe(0);
  });

  test.each([
    ['refuses', { status: 500 }],
    ['hangs', { delayMs: 120_000 }],
  ])('the holder keeps its bucket while the API server %s', async (_, fault) => {
    const { fleet, a, b } = await pair();
    const writeSignal = a.shards.writeSignal(fleet.key)!;
    fleet.api.fault = () => fault;
    await fleet.advanceWithOneWriter([a, b], 60_000);
    expect([writeSignal.aborted, a.bucketsHeld(), a.shards.owns(fleet.key)]).toEqual([
      true,
      0,
      true,
    ]);
    // The standby gets through first.
    fleet.api.fault = (call) => (call.by === 'a' ? fault : undefined);
    await fleet.advanceWithOneWriter([a, b], 3000);
    fleet.api.fault = () => undefined;
    await fleet.advanceWithOneWriter([a, b], 15_000);
    expect([a.bucketsHeld(), b.bucketsHeld()]).toEqual([1, 0]);
    expect(a.runtime.metrics.value('tidegate_lease_events_total', 'resumed')).toBe(1);
  });

  test('a deleted Lease is made again by its holder', async () => {
    const { fleet, a, b } = await pair();
    fleet.store.delete('leases', `${NAMESPACE}/${fleet.bucket}`);
    await fleet.advanceWithOneWriter([a, b], 20_000);
    expect([a.bucketsHeld(), fleet.holder()]).toEqual([1, 'a_10.1.0.10']);
  });

  test("a renewal keeps other people's labels", async () => {
    const { fleet, a } = await pair();
    fleet.store.update('leases', `${NAMESPACE}/${fleet.bucket}`, (lease) => ({
      ...lease,
      metadata: { ...lease.metadata, labels: { team: 'platform' } },
    }));
    await fleet.clock.advance(30_000);
    expect(fleet.lease()?.metadata.labels).toEqual({ team: 'platform' });
    expect(a.runtime.metrics.value('tidegate_lease_events_total', 'lapsed')).toBe(0);
  });

  test('endless conflicts cost one try a period', async () => {
    const fleet = new Fleet();
    fleet.api.fault = (call) => (call.method === 'POST' ? { status: 409 } : undefined);
    fleet.start('a');
    await fleet.clock.advance(19_000);
    expect(fleet.api.calls.filter((call) => call.method === 'POST')).toHaveLength(10);
  });
});

test('whatever the settings, a grant ends a second before the Lease and spans three periods', () => {
  const ms = fc.integer({ min: 1, max: 86_400_000 });
  const times = fc.record({ leaseDurationMs: ms, renewDeadlineMs: ms, retryPeriodMs: ms });
  const safe = fc.property(times, (settings) => {
    const { durationSeconds, validMs, periodMs } = timingOf({ buckets: 1, ...settings });
    return validMs <= durationSeconds * 1000 - 1000 && periodMs >= 100 && 3 * periodMs <= validMs;
  });
  fc.assert(safe, { seed: 1 });
});

test('the StatefulSet variant is refused by name', () => {
  const env = { STATEFUL_CONTROLLER_ORDINAL: 'autoscaler-0', STATEFUL_SERVICE_NAME: 'autoscaler' };
  expect(() => refuseStatefulSet(env)).toThrow(/unset STATEFUL_CONTROLLER_ORDINAL/);
  expect(() => refuseStatefulSet({ STATEFUL_SERVICE_NAME: 'autoscaler' })).not.toThrow();
});
