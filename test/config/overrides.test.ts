import { expect, test } from 'vitest';
import { applyMap, DEFAULT_CONFIG } from '../../src/config/cluster.ts';
import { resolveRevision, settingOrigins } from '../../src/config/revision.ts';

type Data = Record<string, string>;
const PIN = 'tidegate.dev/pinned-replicas';
const PAUSE = 'tidegate.dev/paused';
const SPARE = 'tidegate.dev/spare-pods';
const HOLD = 'tidegate.dev/max-hold';
const POLICY = 'tidegate.dev/policy';
const MAX = 'autoscaling.knative.dev/max-scale';

const LIMITED = { 'max-scale-limit': '5', 'max-scale': '3' };
// Knative refuses these two, but a ConfigMap can get past its webhook.
const NO_MAX = { 'max-scale-limit': '5' };
const HIGH_MAX = { 'max-scale-limit': '5', 'max-scale': '9' };

function resolve(data: Data, annotations: Data, reachability = 'Reachable') {
  const { config } = applyMap(DEFAULT_CONFIG, 'config-autoscaler', data);
  const input = { annotations, containerConcurrency: 0, reachability };
  const { settings, problems } = resolveRevision(config, input);
  const warned = problems.filter(({ severity }) => severity === 'warning').map(({ key }) => key);
  return { settings, warned, origins: settingOrigins(config, input) };
}

// prettier-ignore
test.each<[string, Data, Data, object, string[]]>([
  ['a pin at the limit passes max-scale', LIMITED, { [PIN]: '5' }, { pinnedReplicas: 5, maxScale: 3 }, []],
  ['a pin above the limit is cut', LIMITED, { [PIN]: '6' }, { pinnedReplicas: 5 }, [PIN]],
  ['also with no max-scale', NO_MAX, { [PIN]: '6' }, { pinnedReplicas: 5 }, [PIN]],
  ['also with too high a max-scale', HIGH_MAX, { [PIN]: '6' }, { pinnedReplicas: 5 }, [PIN]],
  ['with no limit a pin is free', { 'max-scale': '3' }, { [PIN]: '99' }, { pinnedReplicas: 99 }, []],
  ['spare pods at the limit stay under max-scale', LIMITED, { [SPARE]: '5' }, { sparePods: 5, maxScale: 3 }, []],
  ['spare pods above the limit are cut', LIMITED, { [SPARE]: '6' }, { sparePods: 5, maxScale: 3 }, [SPARE]],
  ['spare pods make the limit the max-scale', NO_MAX, { [SPARE]: '1' }, { maxScale: 5 }, [SPARE]],
  ["also over the ConfigMap's", HIGH_MAX, { [SPARE]: '1' }, { maxScale: 5 }, [SPARE]],
  ["also over the revision's", LIMITED, { [SPARE]: '1', [MAX]: '6' }, { maxScale: 5 }, [SPARE]],
  ["also over the revision's 0", LIMITED, { [SPARE]: '1', [MAX]: '0' }, { maxScale: 5 }, [SPARE]],
  ['but not with a max-scale at the limit', LIMITED, { [SPARE]: '1', [MAX]: '5' }, { maxScale: 5 }, []],
  ['nor with no limit', {}, { [SPARE]: '1' }, { maxScale: 0 }, []],
  ['a pause makes the limit the max-scale', NO_MAX, { [PAUSE]: 'true' }, { maxScale: 5, maxScaleLimit: 5 }, [PAUSE]],
  ["so does a hold longer than the cluster's", NO_MAX, { [HOLD]: '31m' }, { maxScale: 5 }, [HOLD]],
  ['so does a policy that adds holds', { ...NO_MAX, 'tidegate.policy': 'knative' }, { [POLICY]: 'adaptive' }, { maxScale: 5 }, [POLICY]],
  ["annotations that add no pod leave Knative's max-scale", HIGH_MAX, { [SPARE]: '0', [PAUSE]: 'false', [HOLD]: '30m', [POLICY]: 'adaptive' }, { maxScale: 9 }, []],
])('%s', (_, data, annotations, settings, warned) => {
  expect(resolve(data, annotations)).toMatchObject({ settings, warned });
});

const ALL = { [PIN]: '2', [PAUSE]: 'true', [SPARE]: '1' };

test.each(['Reachable', 'Unknown', ''])('overrides apply with reachability "%s"', (state) => {
  expect(resolve({}, ALL, state)).toMatchObject({
    settings: { pinnedReplicas: 2, paused: true, sparePods: 1 },
    warned: [],
  });
});

test('overrides end when no route points at the revision', () => {
  expect(resolve({}, ALL, 'Unreachable')).toMatchObject({
    settings: { pinnedReplicas: undefined, paused: false, sparePods: 0 },
    warned: [PAUSE, PIN],
  });
});

test('a value that was changed names what changed it as its source', () => {
  expect(resolve(LIMITED, { [PIN]: '6', [SPARE]: '1', [MAX]: '9' }).origins).toEqual(
    expect.arrayContaining([
      { key: 'tidegate.pinned-replicas', value: '5', source: 'configmap' },
      { key: 'max-scale', value: '5', source: 'configmap' },
      { key: 'tidegate.spare-pods', value: '1', source: 'annotation' },
      { key: 'tidegate.paused', value: 'false', source: 'default' },
    ]),
  );
  const paused = { key: 'tidegate.paused', value: 'false', source: 'spec' };
  expect(resolve({}, ALL, 'Unreachable').origins).toContainEqual(paused);
});
