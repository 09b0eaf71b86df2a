import { describe, expect, test } from 'vitest';
import { decide } from '../../src/autoscaler/decide.ts';
import {
  average,
  createWindow,
  resize,
  setSecond,
  valueAt,
} from '../../src/autoscaler/load/window.ts';
import { createMemory } from '../../src/autoscaler/memory.ts';
import { observe } from '../../src/autoscaler/observe.ts';
import { KNATIVE } from '../../src/autoscaler/policy/knative.ts';
import { excessBurstCapacity } from '../../src/autoscaler/policy/policy.ts';
import { wholeScrape } from '../../src/protocol/stat.ts';
import { viewWith } from '../autoscaler/live-revision.ts';
import { readVectors } from '../support/vectors.ts';

const { scenarios } = readVectors('decisions');
/** The recordings have no Deployment, so no count is ever above its replicas. */
const REPLICAS = 1e9;

const viewOf = (spec, ready) =>
  viewWith(
    {
      ...spec,
      policy: 'knative',
      capacityPerPod: spec.total,
      stableWindowMs: spec.stableWindowSeconds * 1000,
      panicWindowMs: spec.panicWindowSeconds * 1000,
      scaleDownDelayMs: spec.scaleDownDelaySeconds * 1000,
    },
    { ready, replicas: REPLICAS, proxied: false },
  );

/** Knative decided at even `t`. Our periods end with odd Unix seconds. */
const startOf = ({ startUnix }) => startUnix | 1;

/** Knative starts in panic with several pods. In tidegate the takeover hold has that job. */
const firstMemory = (scenario) => ({
  panic:
    scenario.initialReady > 1
      ? { overloadAt: startOf(scenario), pods: scenario.initialReady }
      : undefined,
  delayed: [],
  result: undefined,
});

const loadOf = ([, concurrency, proxiedConcurrency, requests, proxiedRequests]) => ({
  concurrency: concurrency - proxiedConcurrency,
  requests: requests - proxiedRequests,
});

/** The whole path of production: each second's Stats are one sample for `observe`, then `decide`. */
function replayWhole(scenario) {
  const start = startOf(scenario);
  let view = viewOf(scenario.spec, scenario.initialReady);
  const memory = createMemory(view, (start + 1) * 1000);
  // With an earlier result, the first sample waits for its period to end, as in Knative.
  const result: any = { pods: 1 };
  memory.policies.knative = { ...firstMemory(scenario), result };
  return scenario.seconds.flatMap(({ t, update, ready, stats, out }) => {
    const now = (start + t) * 1000;
    // Knative took new settings before this second's Stats.
    if (update) observe(memory, (view = viewOf(update.spec, view.fleet.ready)), [], now - 1);
    view = { ...view, fleet: { ...view.fleet, ready } };
    const sum = (figure) => stats.reduce((total, stat) => total + loadOf(stat)[figure], 0);
    const traffic = {
      concurrency: sum('concurrency'),
      requests: sum('requests'),
      proxiedConcurrency: 0,
      proxiedRequests: 0,
    };
    observe(memory, view, [{ kind: 'scrape', scrape: wholeScrape(traffic, ready), at: now }], now);
    if (!out) return [];
    // The averages are those of this second, and the count is made when the second ends.
    const { stable, panic, excessBurstCapacity: ebc } = decide(memory, view, now).sizing!;
    const next = structuredClone(memory);
    observe(next, view, [], now + 1000);
    const { pods: desired, panicking } = decide(next, view, now + 1000).sizing!;
    return { t, theirs: out, ours: { valid: true, desired, ebc, panicking, stable, panic } };
  });
}

/**
 * The policy alone, on windows that are filled as Knative's collector fills them. Production
 * differs from that on purpose: it takes a second without data as unknown, and not as zero, and
 * it credits a late Stat to the second in which it arrives.
 */
function replayPolicy(scenario) {
  const start = startOf(scenario);
  let { settings, fleet } = viewOf(scenario.spec, 0);
  const windows = {
    stable: createWindow(settings.stableWindowMs),
    panic: createWindow(settings.panicWindowMs),
  };
  const memory = firstMemory(scenario);
  return scenario.seconds.flatMap(({ t, update, ready, stats = [], out }) => {
    const second = start + t;
    if (update) ({ settings, fleet } = viewOf(update.spec, 0));
    resize(windows.stable, settings.stableWindowMs);
    resize(windows.panic, settings.panicWindowMs);
    for (const stat of stats) {
      const load = loadOf(stat)[settings.metric === 'rps' ? 'requests' : 'concurrency'];
      for (const window of Object.values(windows)) {
        setSecond(window, start + stat[0], valueAt(window, start + stat[0]) + load);
      }
    }
    if (!out) return [];
    if (average(windows.stable, second, settings.algorithm) === undefined && settings.scraped) {
      return { t, theirs: out, ours: { valid: false } };
    }
    const moment: any = { settings, fleet: { ...fleet, ready }, second, windows, activeAt: 0 };
    KNATIVE.observe(memory, 'second-ended', moment, second * 1000);
    const { pods: desired, panicking } = KNATIVE.size(memory, moment, second * 1000)!;
    const meanOf = (window) => average(window, second, settings.algorithm) ?? 0;
    const means = { stable: meanOf(windows.stable), panic: meanOf(windows.panic) };
    const ebc = excessBurstCapacity(settings, ready, means.panic);
    return { t, theirs: out, ours: { valid: true, desired, ebc, panicking, ...means } };
  });
}

const matches = ({ ours, theirs }) =>
  ['valid', 'desired', 'ebc', 'panicking'].every((key) => ours[key] === theirs[key]) &&
  (!ours.valid || ['stable', 'panic'].every((key) => Math.abs(ours[key] - theirs[key]) <= 2e-6));

/** Whether ready pods gave Stats in every second, each on time and with no negative load. */
const isPunctual = ({ seconds }) =>
  seconds.every(
    ({ t, ready, stats = [] }) =>
      ready > 0 &&
      stats.length > 0 &&
      stats.every((stat) => stat[0] === t && loadOf(stat).concurrency >= 0),
  );

const faithful = scenarios.filter(({ quirks }) => quirks.length === 0);

describe.each([
  ['observe and decide', replayWhole, faithful.filter(isPunctual)],
  ['the policy alone', replayPolicy, faithful],
])("decisions recorded from Knative's autoscaler, through %s", (_, replay, cases) => {
  for (const scenario of cases) {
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
    test.skipIf(!scenario)(name, () =>
      check(replayPolicy(scenario).find((step) => !matches(step))),
    );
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
    const spec = {
      ...scenarios[0].spec,
      target: 1,
      maxScaleDownRate: 1000,
      stableWindowSeconds: 6,
    };
    const delays = { 4: 300, 202: 60 };
    const seconds = Array.from({ length: 202 }, (_, i) => i + 1).map((t) => ({
      t,
      ready: 8,
      stats: [[t, t <= 4 ? 8 : 1, 0, 0, 0]],
      update: delays[t] && { spec: { ...spec, scaleDownDelaySeconds: delays[t] } },
      out: [2, 200, 202].includes(t),
    }));
    const steps = replayWhole({ startUnix: 1000, spec, initialReady: 1, seconds });
    expect(steps.map(({ ours }) => ours.desired)).toEqual([8, 8, 1]);
  });
});
