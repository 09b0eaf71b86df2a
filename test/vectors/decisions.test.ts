import { describe, expect, test } from 'vitest';
import { KnativePolicy, excessBurstCapacity } from '../../src/autoscaler/policy/knative.ts';
import { Window, windowSeconds } from '../../src/autoscaler/load/window.ts';
import { readVectors } from '../support/vectors.ts';

const { scenarios } = readVectors('decisions');

const settingsOf = (spec) => ({
  ...spec,
  capacityPerPod: spec.total,
  stableWindowMs: spec.stableWindowSeconds * 1000,
  panicWindowMs: spec.panicWindowSeconds * 1000,
  scaleDownDelayMs: spec.scaleDownDelaySeconds * 1000,
  maxScale: 0,
  sparePods: 0,
});

/** Feeds the recorded Stats straight into the windows, as Knative's collector does. */
function replay({ startUnix, spec, initialReady, seconds }) {
  let settings = settingsOf(spec);
  const pair = () => ({
    stable: new Window(windowSeconds(settings.stableWindowMs)),
    panic: new Window(windowSeconds(settings.panicWindowMs)),
  });
  const windows = { concurrency: pair(), rps: pair() };
  const policy = new KnativePolicy(initialReady, startUnix);
  const steps: any[] = [];
  for (const { t, update, ready, stats = [], out } of seconds) {
    const second = startUnix + t;
    if (update) settings = settingsOf(update.spec);
    for (const { stable, panic } of Object.values(windows)) {
      stable.resize(windowSeconds(settings.stableWindowMs));
      panic.resize(windowSeconds(settings.panicWindowMs));
    }
    for (const [at, concurrency, proxiedConcurrency, requests, proxiedRequests] of stats) {
      for (const kind of ['stable', 'panic']) {
        windows.concurrency[kind].add(startUnix + at, concurrency - proxiedConcurrency);
        windows.rps[kind].add(startUnix + at, requests - proxiedRequests);
      }
    }
    if (!out) continue;
    const stable = windows[settings.metric].stable.average(second, settings.algorithm);
    const panic = windows[settings.metric].panic.average(second, settings.algorithm) ?? 0;
    if (stable === undefined && settings.scraped) {
      steps.push({ t, theirs: out, ours: { valid: false } });
      continue;
    }
    const averages = { stable: stable ?? 0, panic };
    const fleet = { ready, replicas: Infinity };
    const { pods, panicking } = policy.decide(settings, fleet, averages, second);
    const ebc = excessBurstCapacity(settings, ready, panic);
    steps.push({
      t,
      theirs: out,
      ours: { valid: true, desired: pods, ebc, panicking, ...averages },
    });
  }
  return steps;
}

const matches = ({ ours, theirs }) =>
  ['valid', 'desired', 'ebc', 'panicking'].every((key) => ours[key] === theirs[key]) &&
  (!ours.valid || ['stable', 'panic'].every((key) => Math.abs(ours[key] - theirs[key]) <= 2e-6));

describe("decisions recorded from Knative's autoscaler", () => {
  for (const scenario of scenarios.filter(({ quirks }) => quirks.length === 0)) {
    test(`${scenario.name}`, () => {
      const steps = replay(scenario);
      expect(steps.length).toBeGreaterThan(0);
      expect(steps.find((step) => !matches(step))).toBeUndefined();
    });
  }
});

describe('recorded faults that are not imitated', () => {
  const withQuirk = (name, quirk, check) => {
    const scenario = scenarios.find(({ quirks }) => quirks.includes(quirk));
    test.skipIf(!scenario)(name, () => check(replay(scenario).find((step) => !matches(step))));
  };

  withQuirk('data exactly one window old is no data', 'window-edge-zero', ({ ours, theirs }) => {
    expect(theirs).toMatchObject({ valid: true, stable: 0 });
    expect(ours).toEqual({ valid: false });
  });

  withQuirk('resizing a young window adds no zeros', 'resize-pads-zeros', ({ ours, theirs }) => {
    expect(theirs.stable).toBeLessThan(theirs.panic * 0.7);
    expect(ours.stable / ours.panic).toBeCloseTo(1, 0);
  });

  test('a changed scale-down delay applies to a live revision', () => {
    const settings = { ...settingsOf(scenarios[0].spec), target: 1, maxScaleDownRate: 1000 };
    const policy = new KnativePolicy(0, 0);
    const podsAt = (second, load, scaleDownDelayMs) =>
      policy.decide(
        { ...settings, scaleDownDelayMs, reachable: true, panicThreshold: 2 },
        { ready: 8, replicas: 8 },
        { stable: load, panic: load },
        second,
      ).pods;
    expect(podsAt(2, 8, 0)).toBe(8);
    expect(podsAt(4, 8, 300_000)).toBe(8);
    expect(podsAt(200, 1, 300_000)).toBe(8);
    expect(podsAt(202, 1, 60_000)).toBe(1);
  });
});
