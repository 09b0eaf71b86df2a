import { expect, test } from 'vitest';
import { numActivators } from '../../src/workloads/knative/view.ts';
import { applyMap, DEFAULT_CONFIG } from '../../src/config/cluster.ts';
import { resolveRevision } from '../../src/config/revision.ts';
import { readVectors } from '../support/vectors.ts';

for (const [index, { input, numActivators: pairs }] of readVectors('specs').cases.entries()) {
  test(`activators for case ${index}`, () => {
    const { config } = applyMap(DEFAULT_CONFIG, 'config-autoscaler', input.config);
    const { settings } = resolveRevision(config, input);
    expect(pairs.map(([ready]: [number]) => [ready, numActivators(settings, ready)])).toEqual(
      pairs,
    );
  });
}
