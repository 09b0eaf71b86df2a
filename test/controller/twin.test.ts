import { expect, test } from 'vitest';
import { Twin } from '../../src/controller/accounting/twin.ts';
import { seededRandom } from '../../src/runtime/random.ts';
import { settings } from '../status/fixtures.ts';

const SETTINGS = settings({ containerConcurrency: 10, capacityPerPod: 10, target: 7 });
const START_SECONDS = 4;
const CHANGES = { 'a burst': 90, 'a rise': 27, 'a fall': 9, 'the end of traffic': 0 };

/** The pods in each second, if load that needs 3 pods changes after `steadySeconds`. */
function run(steadySeconds: number, after: number, defers: boolean, real = SETTINGS) {
  const random = seededRandom(1);
  const twin = new Twin('knative', 3);
  const pods = [];
  let deferred = 0;
  for (let i = 0; i < steadySeconds + 200; i++) {
    const load = (i < steadySeconds ? 17 : after) * (0.8 + 0.4 * random());
    const offered = { load, requests: load, serviceSeconds: 1 };
    if (defers && i < steadySeconds && twin.defer(1000 + i, offered, real, 3)) deferred++;
    else twin.step(1000 + i, offered, real, START_SECONDS);
    pods.push(twin.replicas);
  }
  return { pods, deferred };
}

test.each(
  Object.entries(CHANGES).flatMap(([name, load]) =>
    [20, 62, 63, 64, 300].map((seconds) => [name, seconds, load] as const),
  ),
)('a twin meets %s alike after %i seconds of deferred steps', (_, seconds, load) => {
  const [stepped, { pods, deferred }] = [run(seconds, load, false), run(seconds, load, true)];
  expect(deferred).toBeGreaterThan(seconds - 5);
  expect(new Set(pods).size).toBeGreaterThan(1);
  expect(pods).toEqual(stepped.pods);
});

test('a twin with a scale-down delay takes every step', () => {
  expect(run(100, 0, true, { ...SETTINGS, scaleDownDelayMs: 120_000 }).deferred).toBe(0);
});
