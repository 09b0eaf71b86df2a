import { expect, test } from 'vitest';
import { applyMap, DEFAULT_CONFIG } from '../../src/config/cluster.ts';
import { resolveRevision } from '../../src/config/revision.ts';
import { readVectors } from '../support/vectors.ts';

for (const [index, { input, webhookAccepts, spec }] of readVectors('specs').cases.entries()) {
  test(`resolves revision ${index} as Knative does`, () => {
    const { config } = applyMap(DEFAULT_CONFIG, 'config-autoscaler', input.config);
    const { settings, problems } = resolveRevision(config, input);
    expect({
      ...settings,
      total: settings.capacityPerPod,
      stableWindowSeconds: settings.stableWindowMs / 1000,
      panicWindowSeconds: settings.panicWindowMs / 1000,
      scaleDownDelaySeconds: settings.scaleDownDelayMs / 1000,
      retentionSeconds: settings.retentionMs / 1000,
    }).toMatchObject(spec);
    expect(problems.every((problem) => problem.severity === 'warning')).toBe(webhookAccepts);
  });
}
