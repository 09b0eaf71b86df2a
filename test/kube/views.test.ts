import { expect, test } from 'vitest';
import { podView } from '../../src/kube/views.ts';

test.each([
  ['00', false],
  ['01', false],
  ['02', true],
])('a pod that is unready since second %s of its life has lost readiness: %s', (second, lost) => {
  const ready = {
    type: 'Ready',
    status: 'False',
    lastTransitionTime: `2030-01-01T00:00:${second}Z`,
  };
  const status = { phase: 'Running', startTime: '2030-01-01T00:00:00Z', conditions: [ready] };
  expect(podView({ metadata: { name: 'a' }, status }, 'app').lostReadiness).toBe(lost);
});
