import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { SeriesBudget } from '../../src/cardinality/budget.ts';

const MINUTE = 60_000;

function budgetOf(limit: number) {
  const budget = new SeriesBudget();
  return (minute: number, busyness: Record<string, number>, newLimit = limit) => {
    budget.update(new Map(Object.entries(busyness)), newLimit, minute * MINUTE);
    return Object.keys(busyness).filter((key) => budget.has(key));
  };
}

test('the busiest revisions get the places', () => {
  expect(budgetOf(2)(0, { a: 1, b: 9, c: 0, d: 5 })).toEqual(['b', 'd']);
});

test('an outsider must be more than twice as busy to take a place', () => {
  const membersAt = budgetOf(1);
  membersAt(0, { a: 10 });
  expect(membersAt(10, { a: 10, b: 20 })).toEqual(['a']);
  expect(membersAt(20, { a: 10, b: 21 })).toEqual(['b']);
});

test('revisions that spike in turn do not trade places', () => {
  const membersAt = budgetOf(1);
  for (let minute = 0; minute < 600; minute++) {
    const turn = Math.floor(minute / 10) % 2;
    expect(membersAt(minute, { a: turn ? 0 : 100, b: turn ? 100 : 0 })).toEqual(['a']);
  }
});

test('a revision that stays quiet loses its place', () => {
  const membersAt = budgetOf(1);
  membersAt(0, { a: 100 });
  expect(membersAt(29, { a: 0, b: 100 })).toEqual(['a']);
  expect(membersAt(31, { a: 0, b: 100 })).toEqual(['b']);
});

test('at most a tenth of the places change hands in five minutes', () => {
  const group = (prefix: string, value: number) =>
    Object.fromEntries(Array.from({ length: 100 }, (_, i) => [prefix + i, value]));
  const membersAt = budgetOf(100);
  const newcomersAt = (minute: number) =>
    membersAt(minute, { ...group('idle', 0), ...group('busy', 5) }).filter((key) =>
      key.startsWith('busy'),
    ).length;
  membersAt(0, group('idle', 0));
  expect([1, 2, 5.9, 6].map(newcomersAt)).toEqual([10, 10, 10, 20]);
});

test("a deleted revision's place goes at once to the busiest outsider", () => {
  const membersAt = budgetOf(1);
  membersAt(0, { a: 9, b: 1, c: 2 });
  expect(membersAt(0, { b: 1, c: 2 })).toEqual(['c']);
});

test('a lowered limit keeps the busiest', () => {
  const membersAt = budgetOf(3);
  membersAt(0, { a: 1, b: 3, c: 2 });
  expect(membersAt(0, { a: 1, b: 3, c: 2 }, 1)).toEqual(['b']);
});

test('the places are always full, and never overfull', () => {
  const busyness = fc.dictionary(fc.nat(30).map(String), fc.nat(50));
  fc.assert(
    fc.property(fc.array(fc.tuple(busyness, fc.nat(12))), (rounds) => {
      const membersAt = budgetOf(0);
      for (const [round, [live, limit]] of rounds.entries()) {
        const expected = Math.min(limit, Object.keys(live).length);
        expect(membersAt(round * 3, live, limit)).toHaveLength(expected);
      }
    }),
    { seed: 1 },
  );
});
