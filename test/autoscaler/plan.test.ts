import { expect, test } from 'vitest';
import { overwritePlan, type Plan } from '../../src/autoscaler/plan.ts';

const planFor = (pods?: number) =>
  ({ replicas: pods, sizing: pods && { pods, need: { pods } } }) as Plan;

test('overwriting a kept plan changes none of the plans that it was copied from', () => {
  const counts = [3, 5, undefined, 8, 2];
  const plans = counts.map(planFor);
  let kept: Plan | undefined;
  for (const plan of plans) {
    kept = overwritePlan(kept, plan);
    expect(kept).toEqual(plan);
  }
  expect(plans).toEqual(counts.map(planFor));
});
