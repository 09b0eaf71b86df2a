import { expect, test } from 'vitest';
import { SecondTotals, Service, STEPS_PER_SECOND } from '../../../src/tools/simulate/service.ts';

test("a second's mean concurrency lags its arrivals", () => {
  const service = new Service(1000, 0, 1000);
  service.setServiceTime(1000);
  const [first, second] = [new SecondTotals(), new SecondTotals()];
  const input = { amount: 100, closedLoop: false, ready: 1, throughActivator: false };
  for (const totals of [first, second]) {
    for (let step = 0; step < STEPS_PER_SECOND; step++) service.step(input, totals);
  }
  // Requests that arrive evenly would give 50 in the first second.
  expect(first.busy).toBeGreaterThanOrEqual(50);
  expect(first.busy).toBeLessThan(65);
  expect(second.busy).toBeCloseTo(100);
});
