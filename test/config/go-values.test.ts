import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatDuration, goDurationMs, goFloat, goInt32 } from '../../src/config/go-values.ts';

test.each([
  ['.5', 0.5],
  ['4.', 4],
  ['-1E2', -100],
  ['-0', 0],
  ['1_000.5', 1000.5],
  ['0x1.8p1', 3],
  ['-Infinity', -Infinity],
  ['nan', NaN],
])('reads the number %s', (raw, value) => expect(goFloat(raw)).toBe(value));

test.each(['', ' 1', '1\n', '.', '1e', '1e400', '0x10', '0xp1', '_1', '1__0', '1_e2', '+nan', '١'])(
  'refuses the number %j',
  (raw) => expect(goFloat(raw)).toBeUndefined(),
);

test('an integer must fit 32 bits', () => {
  expect(['-2147483648', '2147483648', '-0', '1e1'].map(goInt32)).toEqual([
    -2147483648,
    undefined,
    0,
    undefined,
  ]);
});

test.each([
  ['1m5s', 65_000],
  ['-0', 0],
  ['-0s', 0],
  ['1.1h', 3_960_000],
  ['1.s', 1000],
  ['1500μs', 1.5],
  ['2562047h', 2562047 * 3_600_000],
])('reads the duration %s', (raw, ms) => expect(goDurationMs(raw)).toBe(ms));

test.each(['', '-', 's', '.s', '5', '1s5', '1e3s', '1d', '1sec', '1s-1s', '2562048h', '00'])(
  'refuses the duration %j',
  (raw) => expect(goDurationMs(raw)).toBeUndefined(),
);

test('what is written is read back', () => {
  const durations = fc.tuple(fc.nat(100_000), fc.constantFrom(1, 1000, 60_000));
  fc.assert(
    fc.property(durations, fc.double({ noNaN: true }), ([count, unit], number) => {
      expect(goDurationMs(formatDuration(count * unit))).toBe(count * unit);
      expect(goFloat(String(number))).toBe(number + 0);
    }),
    { seed: 1 },
  );
});
