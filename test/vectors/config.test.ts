import { describe, expect, test } from 'vitest';
import { applyMap, DEFAULT_CONFIG } from '../../src/config/cluster.ts';
import { ROWS } from '../../src/config/keys.ts';
import { readVectors } from '../support/vectors.ts';

const DURATIONS = /window$|period$|delay$/;
const KNATIVE_KEYS = ROWS.filter(
  ([key, { map }]) => map === 'config-autoscaler' && !key.startsWith('tidegate.'),
).map(([key]) => key);

function load(data) {
  const { config, problems } = applyMap(DEFAULT_CONFIG, 'config-autoscaler', data);
  const values = KNATIVE_KEYS.map((key) => {
    const value = config.values[key];
    return [key, DURATIONS.test(key) ? Number(value) / 1000 : value];
  });
  const errors = problems.filter((problem) => problem.severity === 'error');
  return { values: Object.fromEntries(values), blamed: errors.map((problem) => problem.key) };
}

describe('config-autoscaler as Knative reads it', () => {
  for (const { data, accepted, quirks, values, key, keys = [key] } of readVectors('config').cases) {
    if (quirks.length > 0) continue;
    test(`${accepted ? 'accepts' : 'refuses'} ${JSON.stringify(data)}`, () => {
      const result = load(data);
      if (accepted) expect(result).toEqual({ values, blamed: [] });
      else {
        expect(result.blamed).toHaveLength(1);
        expect(keys).toContain(result.blamed[0]);
      }
    });
  }
});

describe('odd values that Knative lets through', () => {
  test.each([
    ['panic-threshold-percentage', '50', 200, true],
    ['container-concurrency-target-percentage', 'NaN', 0.7, true],
    ['max-scale-up-rate', 'Inf', Infinity, false],
    ['activator-capacity', '0x1p6', 64, false],
    ['activator-capacity', '1_000', 1000, false],
  ])('%s: %s gives %d and costs no other key', (key, raw, value, refused) => {
    const { values, blamed } = load({ [key]: raw, 'max-scale': '9' });
    expect(values).toMatchObject({ [key]: value, 'max-scale': 9 });
    expect(blamed).toEqual(refused ? [key] : []);
  });
});
