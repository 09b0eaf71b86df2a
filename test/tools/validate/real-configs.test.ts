// Settings as they appear in public repositories and bug reports.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { check, configMap, service } from './manifests.ts';

function checkFixture(name: string) {
  const text = readFileSync(
    new URL(`../../fixtures/configs/${name}.yaml`, import.meta.url),
    'utf8',
  );
  if (text.startsWith('data:')) return check(configMap(text), service(''));
  const [spec, annotations = ''] = text.split('annotations:\n');
  return check(service(annotations, `{ ${spec?.trim()} }`));
}
const retired = (said: string[]) => said.filter((line) => /warning.*retired/.test(line));

test('unquoted scalars are errors, and are still understood', async () => {
  const { ok, said, target } = await checkFixture('unquoted-scalars');
  expect([ok, target]).toEqual([false, 100]);
  expect(said.filter((line) => line.includes('wants a string'))).toHaveLength(5);
  expect(retired(said)).toHaveLength(3);
});

test('retired keys are only warnings', async () => {
  const { ok, said, values } = await checkFixture('retired-keys');
  expect([ok, said.length, retired(said).length]).toEqual([true, 5, 5]);
  expect(values['scale-to-zero-grace-period']).toBe('2m');
});

test.each([
  ['example-block-only', 70, { 'target-burst-capacity': '211' }],
  ['fraction-no-zero', 70, { 'enable-scale-to-zero': 'false', 'target-burst-capacity': '200' }],
  ['camel-bounds', 7, { 'min-scale': '2', 'max-scale': '5' }],
  ['compound-duration', 70, { 'scale-to-zero-pod-retention-period': '65s' }],
])('%s is valid', async (name, target, values) => {
  expect(await checkFixture(name)).toMatchObject({ said: [], target, values });
});

test('an initial scale of 0 names the key that it needs', async () => {
  expect((await checkFixture('invalid-on-its-own')).said).toEqual([
    expect.stringMatching(/^a:5: error: initial-scale: .*allow-zero-initial-scale/),
  ]);
});

test('WIN leaves the window alone and suggests it', async () => {
  expect(await checkFixture('upper-case-typo')).toMatchObject({
    ok: true,
    target: 1,
    values: { 'stable-window': '60s', 'scale-down-delay': '6s' },
    said: [expect.stringMatching(/^a:11: warning: .*did you mean autoscaling.knative.dev\/window/)],
  });
});
