import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { notePeak, peakOf, type Peaks } from '../../src/autoscaler/load/recent-peak.ts';
import { average, createWindow, resize, setSecond } from '../../src/autoscaler/load/window.ts';

test('a huge value leaves no residue in the running sum once it is a lap behind', () => {
  const window = createWindow(60000);
  setSecond(window, 1000, 1e12);
  for (let second = 1001; second < 1200; second++) setSecond(window, second, 0.1);
  expect(average(window, 1199, 'linear')).toBe(0.1);
});

test('a window that grows does not count the time before its first data', () => {
  const window = createWindow(6000);
  for (let second = 5000; second < 5003; second++) setSecond(window, second, 40);
  resize(window, 3_600_000);
  expect(average(window, 5002, 'linear')).toBe(40);
});

test('the recent peak is the largest value of its span', () => {
  const values = fc.array(fc.nat(20), { minLength: 1, maxLength: 80 });
  const property = fc.property(values, fc.integer({ min: 1, max: 30 }), (noted, span) => {
    const peaks: Peaks = [];
    noted.forEach((value, at) => {
      notePeak(peaks, at, value, span);
      const recent = noted.slice(Math.max(0, at - span + 1), at + 1);
      expect(peakOf(peaks, at, span)?.value).toBe(Math.max(...recent));
    });
  });
  fc.assert(property, { seed: 1 });
});

test('past its limit of steps, the recent peak errs towards keeping pods', () => {
  const peaks: Peaks = [];
  for (let at = 0; at < 1000; at++) notePeak(peaks, at, 5000 - at, 3600);
  expect(peakOf(peaks, 999, 3600)?.value).toBe(5000);
  expect(peakOf(peaks, 999, 1)?.value).toBe(5000 - 255);
});
