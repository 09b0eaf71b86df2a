import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { admit } from '../../src/workloads/knative/activator/intake.ts';
import {
  decodeStat,
  decodeStatMessages,
  encodeStat,
  encodeStatMessages,
} from '../../src/protocol/wire.ts';

const RUNS = { seed: 1, numRuns: 500 };

// Like Go's encoder, ours leaves out a zero, whatever its sign.
const figure = fc.double().map((value) => value + 0);
// A decoder may drop a byte order mark, which no Kubernetes name has.
const name = fc.string({ unit: 'binary' }).filter((text) => !text.startsWith('\ufeff'));
const stat = fc.record({
  podName: name,
  concurrency: figure,
  proxiedConcurrency: figure,
  requests: figure,
  proxiedRequests: figure,
  uptimeSeconds: figure,
  timestamp: fc.oneof(fc.constant(0), fc.maxSafeInteger()),
});
const message = fc.record({ namespace: name, name, stat });
const batch = fc.array(message, { minLength: 1, maxLength: 4 });

/** Random bytes rarely get past the first tag, so most inputs are valid ones with a few changes. */
const damaged = (valid: fc.Arbitrary<Uint8Array>) =>
  fc.oneof(
    fc.uint8Array(),
    fc
      .tuple(valid, fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 }))
      .map(([from, edits]) => {
        const bytes = from.slice();
        for (const [at, byte] of edits) bytes[at % bytes.length] = byte;
        return bytes;
      }),
  );

test('whatever is encoded decodes to the same', () => {
  const same = fc.property(stat, batch, (one, many) => {
    expect(decodeStat(encodeStat(one))).toEqual(one);
    expect(decodeStatMessages(encodeStatMessages(many))).toEqual(many);
  });
  fc.assert(same, RUNS);
});

test('a message that is cut short is refused, even with the rest next to it in memory', () => {
  const refused = fc.property(message, fc.nat(), (one, at) => {
    const bytes = encodeStatMessages([one]);
    const cut = bytes.subarray(0, 1 + (at % (bytes.length - 1)));
    expect(decodeStatMessages(cut)).toBeUndefined();
  });
  fc.assert(refused, RUNS);
});

test('damaged bytes never throw, and what lies around them makes no difference', () => {
  const inputs = fc.oneof(damaged(stat.map(encodeStat)), damaged(batch.map(encodeStatMessages)));
  const contained = fc.property(inputs, fc.nat(255), (bytes, filler) => {
    const pool = new Uint8Array(bytes.length + 32).fill(filler);
    pool.set(bytes, 16);
    for (const decode of [decodeStat, decodeStatMessages]) {
      expect(decode(pool.subarray(16, 16 + bytes.length))).toEqual(decode(bytes));
    }
  });
  fc.assert(contained, { ...RUNS, numRuns: 2000 });
});

test('fields from a later Knative are skipped', () => {
  // Field 15 as a varint, eight bytes, a string and four bytes.
  const unknown = fc.constantFrom(
    [0x78, 0x96, 0x01],
    [0x79, 1, 2, 3, 4, 5, 6, 7, 8],
    [0x7a, 2, 0x0a, 0xff],
    [0x7d, 1, 2, 3, 4],
  );
  const skipped = fc.property(stat, batch, unknown, (one, many, field) => {
    const wrap = (bytes: Uint8Array) => Uint8Array.from([...field, ...bytes, ...field]);
    expect(decodeStat(wrap(encodeStat(one)))).toEqual(one);
    expect(decodeStatMessages(wrap(encodeStatMessages(many)))).toEqual(many);
  });
  fc.assert(skipped, RUNS);
});

test('groups nested without end are refused', () => {
  const nested = new Uint8Array(100_000).fill(0x7b);
  expect([decodeStat(nested), decodeStatMessages(nested)]).toEqual([undefined, undefined]);
});

test('whatever gets past the intake is finite, recent, and can be forwarded', () => {
  const second = 1_900_000_000;
  const sane = { concurrency: 3, proxiedConcurrency: 1, requests: 4, proxiedRequests: 2 };
  const valid = encodeStatMessages([
    {
      namespace: 'a',
      name: 'b',
      stat: { ...sane, podName: 'c', uptimeSeconds: 0, timestamp: second },
    },
  ]);
  let admitted = 0;
  const clean = fc.property(damaged(fc.constant(valid)), (bytes) => {
    const results = (decodeStatMessages(bytes) ?? []).map((each) => admit(each, second * 1000));
    const kept = results.filter((each) => typeof each !== 'string');
    admitted += kept.length;
    for (const { stat } of kept) {
      const figures = [
        stat.concurrency,
        stat.proxiedConcurrency,
        stat.requests,
        stat.proxiedRequests,
      ];
      expect(figures.every((value) => value >= 0 && Number.isFinite(value))).toBe(true);
      expect(stat.timestamp <= second && stat.timestamp >= second - 60).toBe(true);
    }
    expect(decodeStatMessages(encodeStatMessages(kept))).toHaveLength(kept.length);
  });
  fc.assert(clean, { ...RUNS, numRuns: 2000 });
  expect(admitted).toBeGreaterThan(100);
});
