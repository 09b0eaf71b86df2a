import type { Overrides } from './annotations.ts';
import type { ClusterConfig } from './cluster.ts';
import { KEYS, ROWS, type Key, type KeyName, type MapName, type ValueOf } from './keys.ts';
import type { RevisionSettings, SettingOrigin } from './types.ts';

type Source = SettingOrigin['source'];

/** Drops the noise that a product or a quotient leaves in the last digits. */
const tidy = (value: number): number => Number(value.toPrecision(12));

function valuesOf(config: ClusterConfig): Partial<Record<KeyName, unknown>> {
  return {
    ...config.autoscaler,
    'mesh-compatibility-mode': config.network.meshMode,
    'enable-mesh-pod-addressability': config.network.meshPodAddressability,
    'progress-deadline': config.progressDeadlineMs,
    'loglevel.autoscaler': config.logLevel,
    'metrics-endpoint': config.metricsEndpoint,
    buckets: config.election.buckets,
    'lease-duration': config.election.leaseDurationMs,
    'renew-deadline': config.election.renewDeadlineMs,
    'retry-period': config.election.retryPeriodMs,
  };
}

/** A ConfigMap key that repeats its default counts as the default. */
function clusterSource(name: KeyName, value: unknown): Source {
  const { type, fallback = '' }: Key = KEYS[name];
  return value === undefined || value === type.read(fallback) ? 'default' : 'configmap';
}

/** The settings in force from one ConfigMap. */
export function mapOrigins(config: ClusterConfig, map: MapName): SettingOrigin[] {
  const values = valuesOf(config);
  return ROWS.filter(([name, key]) => key.map === map && values[name] !== undefined).map(
    ([name, { type }]) => ({
      key: name,
      value: type.show(values[name]),
      source: clusterSource(name, values[name]),
    }),
  );
}

export function originsOf(
  settings: RevisionSettings,
  config: ClusterConfig,
  overrides: Overrides,
): SettingOrigin[] {
  const own: Partial<Record<KeyName, unknown>> = { ...overrides };
  const cluster = valuesOf(config);
  const sourceOf = (name: KeyName): Source =>
    own[name] === undefined ? clusterSource(name, cluster[name]) : 'annotation';
  const row = <K extends KeyName>(
    key: K,
    value: ValueOf<K>,
    source = sourceOf(key),
  ): SettingOrigin => {
    const { type }: Key = KEYS[key];
    return { key, value: type.show(value), source };
  };

  const rps = settings.metric === 'rps';
  const limited = !rps && settings.total === settings.containerConcurrency;
  const capacitySource =
    (overrides.target === settings.total && 'annotation') ||
    (limited && 'spec') ||
    sourceOf(rps ? 'requests-per-second-target-default' : 'container-concurrency-target-default');
  const shareSource =
    rps || overrides['target-utilization-percentage'] !== undefined
      ? sourceOf('target-utilization-percentage')
      : sourceOf('container-concurrency-target-percentage');
  const unreachable = settings.reachable ? undefined : 'spec';
  /** A value that differs from the one asked for was set by max-scale-limit, or by having no route. */
  const sourceIfChanged = (name: KeyName, value: unknown, cause: Source): Source =>
    value === (own[name] ?? cluster[name] ?? value) ? sourceOf(name) : cause;
  const overrideRow = <K extends KeyName>(key: K, value: ValueOf<K>): SettingOrigin =>
    row(key, value, sourceIfChanged(key, value, unreachable ?? 'configmap'));
  if (own['initial-scale'] !== settings.initialScale) delete own['initial-scale'];

  const rows = [
    row('metric', settings.metric),
    row('target', settings.total, capacitySource),
    row(
      'target-utilization-percentage',
      tidy((100 * settings.target) / settings.total),
      shareSource,
    ),
    row('target-burst-capacity', settings.targetBurstCapacity),
    row('activator-capacity', settings.activatorCapacity),
    row('stable-window', settings.stableWindowMs),
    row('metric-aggregation-algorithm', settings.algorithm),
    row(
      'panic-window-percentage',
      overrides['panic-window-percentage'] ?? config.autoscaler['panic-window-percentage'],
    ),
    row('panic-threshold-percentage', tidy(settings.panicThreshold * 100)),
    row('max-scale-up-rate', config.autoscaler['max-scale-up-rate']),
    row('max-scale-down-rate', config.autoscaler['max-scale-down-rate']),
    row('scale-down-delay', settings.scaleDownDelayMs),
    row('min-scale', Math.min(settings.minScale, settings.maxScale || Infinity), unreachable),
    row(
      'max-scale',
      settings.maxScale,
      sourceIfChanged('max-scale', settings.maxScale, 'configmap'),
    ),
    row('initial-scale', settings.initialScale),
    row('activation-scale', settings.activationScale),
    row('enable-scale-to-zero', settings.enableScaleToZero),
    row('scale-to-zero-grace-period', settings.gracePeriodMs),
    row('scale-to-zero-pod-retention-period', settings.retentionMs, unreachable),
    row('progress-deadline', settings.progressDeadlineMs),
    row('tidegate.policy', settings.policy),
    row('tidegate.max-hold', settings.maxHoldMs),
    row('tidegate.scrape-route', settings.scrapeRoute),
    overrideRow('tidegate.spare-pods', settings.sparePods),
    overrideRow('tidegate.paused', settings.paused),
  ];
  if (settings.pinnedReplicas !== undefined) {
    rows.push(overrideRow('tidegate.pinned-replicas', settings.pinnedReplicas));
  }
  return rows;
}
