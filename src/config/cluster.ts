import { DEFAULT_VALUES, readAutoscalerMap } from './autoscaler-map.ts';
import { DEFAULT_ELECTION, readElectionMap } from './election-map.ts';
import { defaultOf, KEYS, type AutoscalerValues, type MapName, type ValueOf } from './keys.ts';
import { MapReader } from './map-reader.ts';
import { error, expected, warning } from './problems.ts';
import { strayKeys } from './spelling.ts';
import type { ElectionSettings, NetworkSettings, Problem } from './types.ts';
import type { Endpoint } from './value-types.ts';

export { MAP_NAMES, type MapName } from './keys.ts';

type LogLevel = ValueOf<'loglevel.autoscaler'>;

/** What the ConfigMaps mean. Plain data: two that are deeply equal behave alike. */
export interface ClusterConfig {
  readonly autoscaler: AutoscalerValues;
  readonly maxMetricRevisions: number;
  readonly network: NetworkSettings;
  readonly progressDeadlineMs: number;
  readonly logLevel: LogLevel;
  readonly metricsEndpoint: Endpoint | undefined;
  readonly election: ElectionSettings;
}

export const DEFAULT_CONFIG: ClusterConfig = {
  autoscaler: DEFAULT_VALUES,
  maxMetricRevisions: defaultOf('tidegate.max-metric-revisions'),
  network: {
    meshMode: defaultOf('mesh-compatibility-mode'),
    meshPodAddressability: defaultOf('enable-mesh-pod-addressability'),
  },
  progressDeadlineMs: defaultOf('progress-deadline'),
  logLevel: defaultOf('loglevel.autoscaler'),
  metricsEndpoint: undefined,
  election: DEFAULT_ELECTION,
};

/**
 * Takes in the whole of one ConfigMap (`{}` if it is gone). A key with a bad value keeps the value
 * it has in `last`; an absent key returns to its default.
 */
export function applyMap(
  last: ClusterConfig,
  name: MapName,
  data: Readonly<Record<string, string>>,
): { config: ClusterConfig; problems: Problem[] } {
  const reader = new MapReader(data);
  const config = { ...last, ...readMap(name, reader, last) };
  return { config, problems: [...reader.problems, ...strayKeys(name, data)] };
}

function readMap(name: MapName, reader: MapReader, last: ClusterConfig): Partial<ClusterConfig> {
  switch (name) {
    case 'config-autoscaler': {
      const autoscaler = readAutoscalerMap(reader, last.autoscaler);
      return { autoscaler, maxMetricRevisions: autoscaler['tidegate.max-metric-revisions'] };
    }
    case 'config-network':
      return { network: readNetwork(reader, last.network) };
    case 'config-deployment': {
      const deadlineMs = reader.read('progress-deadline', last.progressDeadlineMs);
      return { progressDeadlineMs: deadlineMs ?? DEFAULT_CONFIG.progressDeadlineMs };
    }
    case 'config-logging':
      return { logLevel: readLogLevel(reader, last.logLevel) ?? DEFAULT_CONFIG.logLevel };
    case 'config-observability':
      return { metricsEndpoint: readMetricsEndpoint(reader, last.metricsEndpoint) };
    case 'config-leader-election':
      return { election: readElectionMap(reader, last.election) };
  }
}

function readNetwork(reader: MapReader, last: NetworkSettings): NetworkSettings {
  const { meshMode, meshPodAddressability } = DEFAULT_CONFIG.network;
  return {
    // The activator reads unknown text as `auto`, and the two of us should agree.
    meshMode: reader.read('mesh-compatibility-mode', meshMode) ?? meshMode,
    meshPodAddressability:
      reader.read('enable-mesh-pod-addressability', last.meshPodAddressability) ??
      meshPodAddressability,
  };
}

function readLogLevel(reader: MapReader, last: LogLevel): LogLevel | undefined {
  if (reader.data['loglevel.autoscaler']) return reader.read('loglevel.autoscaler', last);
  const json = reader.data['zap-logger-config'];
  if (!json) return undefined;
  let level: unknown;
  try {
    level = (JSON.parse(json) as { level?: unknown } | null)?.level;
  } catch {
    reader.problems.push(error('zap-logger-config', `${expected('JSON', json)}; using ${last}`));
    return last;
  }
  if (typeof level !== 'string' || level === '') return undefined;
  const { type } = KEYS['loglevel.autoscaler'];
  const value = type.read(level);
  if (value === undefined) {
    const fault = expected(`a level of ${type.expects}`, level);
    reader.problems.push(error('zap-logger-config', `${fault}; using ${last}`));
  }
  return value ?? last;
}

function readMetricsEndpoint(reader: MapReader, last: Endpoint | undefined): Endpoint | undefined {
  const instead = 'export is not supported; scrape the Prometheus port instead';
  const protocol = reader.read('metrics-protocol', undefined);
  if (protocol === 'grpc' || protocol === 'http/protobuf') {
    reader.problems.push(warning('metrics-protocol', `OTLP ${instead}`));
  } else if (reader.data['metrics.backend-destination']?.toLowerCase() === 'opencensus') {
    reader.problems.push(warning('metrics.backend-destination', `OpenCensus ${instead}`));
  }
  // Under any other protocol the endpoint is a collector's address, not ours to listen on.
  if (protocol !== 'prometheus' || !reader.data['metrics-endpoint']) return undefined;
  return reader.read('metrics-endpoint', last);
}
