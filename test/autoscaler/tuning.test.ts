// Cases that a tuning constant exists for, and that no benchmark row shows.
import { expect, test } from 'vitest';
import {
  createQueue,
  estimateDemand,
  learnDemand,
} from '../../src/autoscaler/policy/adaptive/demand.ts';
import { LiveRevision } from './live-revision.ts';

const reading = (concurrency, requests): any => ({ concurrency, requests, known: true });

test('one slow first request does not size the next burst', () => {
  const queue = { ...createQueue(), capacity: 10 };
  for (let second = 0; second < 20; second++)
    learnDemand(queue, reading(1, second === 0 ? 1 : 0), second);
  expect(estimateDemand(queue, reading(100, 100), 20)).toMatchObject({ load: 10, backlog: 90 });
});

test('long requests count as load soon after their queue has drained', () => {
  const queue = { ...createQueue(), capacity: 100 };
  for (let second = 0; second < 30; second++) learnDemand(queue, reading(60, 1), second);
  learnDemand(queue, reading(150, 0), 30);
  for (let second = 31; second < 50; second++) learnDemand(queue, reading(95, 0), second);
  expect(estimateDemand(queue, reading(95, 0), 50)).toMatchObject({ load: 95, backlog: 0 });
});

const large = () =>
  new LiveRevision({
    target: 70,
    capacityPerPod: 100,
    containerConcurrency: 0,
    stableWindowMs: 6000,
  });

test('a large fleet waits out a repeated dip of two pods', () => {
  const app = large();
  for (const load of [7140, 7000, 7140]) app.run(60, load);
  expect(app.run(60, 7000)).toEqual([102]);
});

test('a dip of more than five minutes is followed each time', () => {
  const app = large();
  for (const load of [7070, 7000, 7070]) app.run(400, load);
  expect(app.run(60, 7000)).toEqual([101, 100]);
});

test("yesterday's rhythm holds no pods today", () => {
  const app = new LiveRevision();
  for (let i = 0; i < 6; i++) {
    app.run(10, 70);
    app.run(170, 0);
  }
  app.run(600);
  app.now += 24 * 3_600_000;
  app.run(10, 70);
  expect(app.run(120, 0).at(-1)).toBe(0);
});
