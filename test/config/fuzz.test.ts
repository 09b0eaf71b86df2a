import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { applyMap, DEFAULT_CONFIG, MAP_NAMES } from '../../src/config/cluster.ts';
import { ROWS } from '../../src/config/keys.ts';
import { resolveRevision, settingOrigins } from '../../src/config/revision.ts';
import { ANNOTATION_NAMES } from '../../src/config/spelling.ts';

const value = fc.oneof(
  fc.constantFrom(
    '0',
    '-1',
    '0.01',
    'Inf',
    'NaN',
    '1e308',
    '5e-324',
    '2147483647',
    '2562047h',
    'true',
    'rps',
  ),
  fc.nat(12).map(String),
  fc.double().map(String),
  fc
    .tuple(fc.integer({ min: -5, max: 90 }), fc.constantFrom('ns', 'ms', 's', 'm', 'h'))
    .map((pair) => pair.join('')),
  fc.string({ unit: fc.constantFrom(...'019._-+exphms'.split('')) }),
  fc.string({ unit: 'binary' }),
);
const mapOf = (names: string[]) =>
  fc.dictionary(fc.oneof({ weight: 9, arbitrary: fc.constantFrom(...names) }, fc.string()), value, {
    maxKeys: 25,
    size: 'max',
  });
const version = fc.constantFrom(...MAP_NAMES, 'config-autoscaler' as const).chain((name) => {
  const names = ROWS.filter(([, key]) => key.map === name).map(([key]) => key);
  return fc.tuple(fc.constant(name), mapOf(names));
});
const history = fc.array(version, { maxLength: 8 });

test('any history of ConfigMaps leaves a consistent config, which a repeat does not change', () => {
  fc.assert(
    fc.property(history, (versions) => {
      let config = DEFAULT_CONFIG;
      for (const [name, data] of versions) {
        config = applyMap(config, name, data).config;
        expect(applyMap(config, name, data).config).toEqual(config);
        const { values, election } = config;
        expect(values['min-scale']).toBeLessThanOrEqual(values['max-scale'] || Infinity);
        expect(values['initial-scale'] > 0 || values['allow-zero-initial-scale']).toBe(true);
        expect(election.leaseDurationMs).toBeGreaterThan(election.renewDeadlineMs);
        expect(election.renewDeadlineMs).toBeGreaterThan(election.retryPeriodMs);
      }
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('any annotations give finite settings, bounded windows and printable messages', () => {
  fc.assert(
    fc.property(
      history,
      mapOf([...ANNOTATION_NAMES]),
      fc.integer(),
      (versions, annotations, limit) => {
        let config = DEFAULT_CONFIG;
        for (const [name, data] of versions) config = applyMap(config, name, data).config;
        const input = { annotations, containerConcurrency: limit, reachability: '' };
        const { settings, problems } = resolveRevision(config, input);
        const outOfRange = Object.entries(settings).filter(([name, number]) => {
          if (typeof number !== 'number') return false;
          const least = name === 'targetBurstCapacity' ? -1 : 0;
          return !(number >= least && number < (name.endsWith('Ms') ? 2 ** 31 : 2 ** 53));
        });
        expect(outOfRange).toEqual([]);
        const most = config.values['max-scale-limit'] || Infinity;
        expect(settings.pinnedReplicas ?? 0).toBeLessThanOrEqual(most);
        if (settings.sparePods > 0) expect(settings.maxScale || Infinity).toBeLessThanOrEqual(most);
        expect(settings.target).toBeGreaterThanOrEqual(0.01);
        expect(settings.panicWindowMs).toBeGreaterThanOrEqual(1000);
        expect(settings.panicWindowMs).toBeLessThanOrEqual(settings.stableWindowMs);
        expect(settings.stableWindowMs).toBeLessThanOrEqual(3_600_000);
        expect(problems.map(({ message }) => message).join('')).not.toMatch(/\p{C}/u);
        expect(JSON.stringify(settingOrigins(config, input))).not.toContain('NaN"');
      },
    ),
    { seed: 1, numRuns: 300 },
  );
});
