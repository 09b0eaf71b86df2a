import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { RecentPeak } from '../../src/autoscaler/load/recent-peak.ts';
import { Window } from '../../src/autoscaler/load/window.ts';

test('a huge value leaves no residue in the running sum once it is a lap behind', () => {
  const window = new Window(60);
  window.set(1000, 1e12);
  for (let second = 1001; second < 1200; second++) window.set(second, 0.1);
  expect(window.average(1199, 'linear')).toBe(0.1);
});

test('a window that grows does not count the time before its first data', () => {
  const window = new Window(6);
  for (let second = 5000; second < 5003; second++) window.set(second, 40);
  window.resize(3600);
  expect(window.average(5002, 'linear')).toBe(40);
});

test('the recent peak is the largest value of its span', () => {
  const values = fc.array(fc.nat(20), { minLength: 1, maxLength: 80 });
  const property = fc.property(values, fc.integer({ min: 1, max: 30 }), (noted, span) => {
    const peaks = new RecentPeak();
    noted.forEach((value, at) => {
      peaks.note(at, value, span);
      const recent = noted.slice(Math.max(0, at - span + 1), at + 1);
      expect(peaks.peak(at, span)?.value).toBe(Math.max(...recent));
    });
  });
  fc.assert(property, { seed: 1 });
});

test('past its limit of steps, the recent peak errs towards keeping pods', () => {
  const peaks = new RecentPeak();
  for (let at = 0; at < 1000; at++) peaks.note(at, 5000 - at, 3600);
  expect(peaks.peak(999, 3600)?.value).toBe(5000);
  expect(peaks.peak(999, 1)?.value).toBe(5000 - 255);
});
