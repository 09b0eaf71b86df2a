import { expect, test } from 'vitest';
import { Buckets } from '../../src/sharding/buckets.ts';
import { readVectors } from '../support/vectors.ts';

const cases: { key: string; owners: Record<string, string> }[] = readVectors('buckets').cases;

test('every key falls into the bucket that Knative gives it', () => {
  expect(cases.length).toBeGreaterThan(0);
  for (const { key, owners } of cases) {
    for (const [total, owner] of Object.entries(owners)) {
      const buckets = new Buckets(Number(total));
      expect(buckets.names[buckets.indexOf(key)], `${key} among ${total}`).toBe(owner);
    }
  }
});
