import { expect, test } from 'vitest';
import { decodeStatMessages } from '../../src/protocol/wire.ts';

test('a message may have 50,000 entries, and no more', () => {
  const entries = (count: number) => Buffer.from('0a021a00'.repeat(count), 'hex');
  expect(decodeStatMessages(entries(50_000))).toHaveLength(50_000);
  expect(decodeStatMessages(entries(50_001))).toBeUndefined();
});
