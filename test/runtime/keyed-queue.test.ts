import { expect, test } from 'vitest';
import { sleep } from '../../src/runtime/clock.ts';
import { KeyedQueue, type Outcome, RETRY } from '../../src/runtime/keyed-queue.ts';
import { virtualRuntime } from '../support/runtime.ts';

function setUp(slots: number[], outcome: (key: string) => Outcome = () => 'done') {
  const runtime = virtualRuntime();
  const started: string[] = [];
  const queue = new KeyedQueue<string>(runtime, {
    slots,
    backoff: { firstMs: 2000, maxMs: 8000 },
    async work(key) {
      started.push(key);
      await sleep(runtime.clock, 100);
      return outcome(key);
    },
  });
  return { ...runtime, started, queue };
}

test('a batch runs by priority, and each key once however often it is added', async () => {
  const { queue, started, clock } = setUp([1, 1, 1]);
  for (let i = 0; i < 1000; i++) queue.add('low', 2);
  queue.add('promoted', 2);
  queue.add('high', 0);
  queue.add('promoted', 1);
  expect(queue.size).toBe(3);
  await clock.advance(1000);
  expect(started).toEqual(['high', 'promoted', 'low']);
  expect(queue.size).toBe(0);
});

test('a key added while it runs gets one more turn, and never two workers', async () => {
  const { queue, started, clock } = setUp([4]);
  queue.add('a', 0);
  await clock.advance(50);
  queue.add('a', 0);
  queue.add('a', 0);
  await clock.advance(40);
  expect(started).toEqual(['a']);
  await clock.advance(1000);
  expect(started).toEqual(['a', 'a']);
});

test('routine jobs leave room for an urgent one', async () => {
  const { queue, started, clock } = setUp([3, 2]);
  for (const key of ['a', 'b', 'c']) queue.add(key, 1);
  await clock.advance(10);
  queue.add('urgent', 0);
  await clock.advance(10);
  expect(started).toEqual(['a', 'b', 'urgent']);
});

test('adding a key does not cancel its backoff, which grows', async () => {
  const { queue, started, clock } = setUp([1], () => RETRY);
  for (let i = 0; i < 600; i++) {
    queue.add('a', 0);
    await clock.advance(100);
  }
  expect(started.length).toBeGreaterThan(60 / 8.1);
  expect(started.length).toBeLessThan(3 + 60 / 4);
});

test('a wait that the server asked for is kept', async () => {
  const { queue, started, clock } = setUp([1], () => ({ retryAfterMs: 20_000 }));
  queue.add('a', 0);
  await clock.advance(20_000);
  expect(started).toHaveLength(1);
  await clock.advance(3000);
  expect(started).toHaveLength(2);
});

test('a key that is removed and added while it runs still has one worker', async () => {
  const { queue, started, clock } = setUp([4], () => RETRY);
  queue.add('a', 0);
  await clock.advance(10);
  queue.remove('a');
  queue.add('a', 0);
  await clock.advance(10);
  expect(started).toHaveLength(1);
  await clock.advance(100);
  expect(started).toHaveLength(2);
});

test('a job that throws is retried, and a removed key leaves no timer', async () => {
  const { queue, started, clock, log } = setUp([1], () => {
    throw new Error('boom');
  });
  queue.add('a', 0);
  await clock.advance(2500);
  expect(started).toHaveLength(2);
  expect(log.lines[0]?.fields['error']).toBe('boom');
  queue.remove('a');
  expect([queue.size, clock.pendingTimers]).toEqual([0, 0]);
});
