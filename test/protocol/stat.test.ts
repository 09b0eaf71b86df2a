import { expect, test } from 'vitest';
import { isPlausible } from '../../src/protocol/stat.ts';

const IDLE = { concurrency: 0, proxiedConcurrency: 0, requests: 0, proxiedRequests: 0 };

test.each(Object.keys(IDLE))('a figure above 1e12 is not plausible: %s', (figure) => {
  expect(isPlausible({ ...IDLE, [figure]: 1e12 })).toBe(true);
  expect(isPlausible({ ...IDLE, [figure]: 1e12 + 1 })).toBe(false);
});
