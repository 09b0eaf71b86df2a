import { expect, test } from 'vitest';
import { AddressLedger } from '../../src/cardinality/ledger.ts';
import { RecordedMetrics } from '../support/runtime.ts';

test.each([0, 1, 40, 1000, 50_000, 200_000])('%i addresses are counted within 3 percent', (n) => {
  const metrics = new RecordedMetrics();
  const ledger = new AddressLedger(metrics);
  for (let i = 0; i < n; i++) {
    ledger.note(`app${i % 7}.shop`, `10.${i >> 16}.${(i >> 8) & 255}.${i & 255}`);
  }
  const error = Math.abs(metrics.value('tidegate_distinct_addresses') - n);
  expect(error).toBeLessThanOrEqual(0.03 * n);
  expect(metrics.value('tidegate_distinct_hosts')).toBe(Math.min(n, 7));
});
