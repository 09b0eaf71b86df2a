import { expect, test } from 'vitest';
import { admit } from '../../../../src/workloads/knative/activator/intake.ts';
import type { Stat } from '../../../../src/protocol/stat.ts';
import { report } from './support.ts';

const NOW = 1_900_000_000;

const cases: [string, Partial<Stat>, Partial<Stat> | string][] = [
  ['an unstamped Stat gets our second', {}, { timestamp: NOW }],
  ['a forwarded stamp is kept', { timestamp: NOW - 60 }, { timestamp: NOW - 60 }],
  ['an older one is dropped', { timestamp: NOW - 61 }, 'too-old'],
  ['so is a negative one', { timestamp: -1 }, 'too-old'],
  ['a clock slightly ahead is clamped', { timestamp: NOW + 5 }, { timestamp: NOW }],
  ['the future is dropped', { timestamp: NOW + 6 }, 'future'],
  ["an activator's count of -1 is zero", { requests: -1 }, { requests: 0, concurrency: 1 }],
  ['other negative counts are dropped', { requests: -2 }, 'bad-number'],
  ['negative concurrency is dropped', { concurrency: -1 }, 'bad-number'],
  ['NaN is dropped', { proxiedConcurrency: NaN }, 'bad-number'],
  ['infinity is dropped', { proxiedRequests: Infinity }, 'bad-number'],
  ['an impossible pod name is dropped', { podName: 'x'.repeat(254) }, 'bad-name'],
];

test.each(cases)('%s', (_, stat, expected) => {
  const result = admit(report(stat), NOW * 1000 + 999);
  const outcome = typeof result === 'string' ? { fault: result } : result.stat;
  expect(outcome).toMatchObject(typeof expected === 'string' ? { fault: expected } : expected);
});

test('a revision needs a name that Kubernetes could have', () => {
  for (const name of ['', 'x'.repeat(254)]) expect(admit(report({}, name), 0)).toBe('bad-name');
});
