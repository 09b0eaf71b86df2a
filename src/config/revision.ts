import {
  readAnnotations,
  type Annotated,
  type AnnotatedKey,
  type Overrides,
} from './annotations.ts';
import { MAX_WAIT_MS } from './autoscaler-map.ts';
import type { ClusterConfig } from './cluster.ts';
import { defaultOf, KNATIVE_PREFIX, KPA_CLASS, MIN_TARGET, type AutoscalerValues } from './keys.ts';
import { originsOf } from './origins.ts';
import { limitOverrides } from './overrides.ts';
import { error, warning } from './problems.ts';
import { strayAnnotations } from './spelling.ts';
import type { Problem, RevisionInput, RevisionSettings, SettingOrigin } from './types.ts';

/** Knative's fixed share for rps; the ConfigMap's percentage is for concurrency only. */
const RPS_UTILIZATION = 0.7;
/** As good as unlimited, yet a product of two such numbers and a pod count stays finite. */
const HUGE = 1e15;

const DEFAULT_METRIC = defaultOf('metric');
const DEFAULT_ALGORITHM = defaultOf('metric-aggregation-algorithm');

const finite = (value: number): number => Math.min(value, HUGE);
const wait = (ms: number): number => Math.min(ms, MAX_WAIT_MS);

export function isOurClass(annotations: Readonly<Record<string, string>>): boolean {
  return annotations[`${KNATIVE_PREFIX}class`] === KPA_CLASS;
}

/** Always gives usable settings: an annotation that cannot be obeyed safely counts as absent. */
export function resolveRevision(
  config: ClusterConfig,
  input: RevisionInput,
): { settings: RevisionSettings; problems: Problem[] } {
  const cluster = config.autoscaler;
  const annotated = readAnnotations(input.annotations);
  const own = annotated.values;
  const either = <K extends AnnotatedKey & keyof AutoscalerValues>(name: K): AutoscalerValues[K] =>
    (own[name] as AutoscalerValues[K] | undefined) ?? cluster[name];

  const reachable = input.reachability !== 'Unreachable';
  const containerConcurrency = input.containerConcurrency > 0 ? input.containerConcurrency : 0;
  const { total, utilization } = capacity(cluster, own, containerConcurrency);
  const burstCapacity = finite(either('target-burst-capacity'));
  const windowMs = either('stable-window');
  const panicSeconds = Math.round((windowMs * either('panic-window-percentage')) / 100 / 1000);
  const initialScale = either('initial-scale');
  const overrides = limitOverrides(cluster, annotated, reachable);

  const settings: RevisionSettings = {
    metric: own.metric ?? DEFAULT_METRIC,
    algorithm: own['metric-aggregation-algorithm'] ?? DEFAULT_ALGORITHM,
    target: Math.max(MIN_TARGET, finite(total * utilization)),
    total: finite(total),
    containerConcurrency,
    targetBurstCapacity: burstCapacity,
    scraped: burstCapacity !== -1,
    activatorCapacity: finite(cluster['activator-capacity']),
    panicThreshold: finite(either('panic-threshold-percentage') / 100),
    stableWindowMs: Math.ceil(windowMs / 1000) * 1000, // A window is made of whole seconds.
    panicWindowMs: Math.max(1, panicSeconds) * 1000,
    maxScaleUpRate: finite(cluster['max-scale-up-rate']),
    maxScaleDownRate: finite(cluster['max-scale-down-rate']),
    scaleDownDelayMs: wait(either('scale-down-delay')),
    reachable,
    minScale: reachable ? either('min-scale') : 0, // May exceed maxScale, which then wins.
    initialScale:
      initialScale > 0 || cluster['allow-zero-initial-scale']
        ? initialScale
        : cluster['initial-scale'],
    activationScale: own['activation-scale'] ?? 0,
    enableScaleToZero: cluster['enable-scale-to-zero'],
    gracePeriodMs: wait(cluster['scale-to-zero-grace-period']),
    retentionMs: reachable ? wait(either('scale-to-zero-pod-retention-period')) : 0,
    progressDeadlineMs: wait(own['progress-deadline'] ?? config.progressDeadlineMs),
    policy: either('tidegate.policy'),
    maxHoldMs: either('tidegate.max-hold'),
    scrapeRoute: either('tidegate.scrape-route'),
    ...overrides.limited,
  };
  const problems = [
    ...annotated.problems,
    ...conflicts(cluster, annotated),
    ...overrides.problems,
    ...strayAnnotations(input.annotations),
  ];
  return { settings, problems };
}

/** The settings in force, each with the place that it comes from. */
export function settingOrigins(config: ClusterConfig, input: RevisionInput): SettingOrigin[] {
  const { settings } = resolveRevision(config, input);
  return originsOf(settings, config, readAnnotations(input.annotations).values);
}

function capacity(
  cluster: AutoscalerValues,
  own: Overrides,
  containerConcurrency: number,
): { total: number; utilization: number } {
  const percentage = own['target-utilization-percentage'];
  const share = percentage === undefined ? undefined : percentage / 100;
  if (own.metric === 'rps') {
    const total = own.target ?? cluster['requests-per-second-target-default'];
    return { total, utilization: share ?? RPS_UTILIZATION };
  }
  const total = Math.min(own.target ?? Infinity, containerConcurrency || Infinity);
  return {
    total: total === Infinity ? cluster['container-concurrency-target-default'] : total,
    utilization: share ?? cluster['container-concurrency-target-percentage'],
  };
}

/** Faults between two values. An error is one that Knative's webhook refuses too. */
function conflicts(cluster: AutoscalerValues, { values: own, spellings }: Annotated): Problem[] {
  const problems: Problem[] = [];
  const blame = (name: AnnotatedKey, message: string, report = error): void => {
    problems.push(report(spellings[name] ?? name, message));
  };
  const { 'min-scale': ownMin, 'max-scale': ownMax, 'activation-scale': activation } = own;
  const min = ownMin ?? cluster['min-scale'];
  const max = ownMax ?? cluster['max-scale'];
  if (max > 0 && min > max) {
    const both = ownMin !== undefined && ownMax !== undefined;
    const message = `min-scale ${min} is above max-scale ${max}; max-scale wins`;
    if (both) blame('min-scale', message);
    else {
      const key = ownMin === undefined ? 'max-scale' : 'min-scale';
      blame(key, `${message} (the other is from config-autoscaler)`, warning);
    }
  }
  const limit = cluster['max-scale-limit'];
  if (limit > 0 && ownMax !== undefined && (ownMax === 0 || ownMax > limit)) {
    blame('max-scale', `max-scale must be from 1 to max-scale-limit ${limit}, got ${ownMax}`);
  }
  if (own['initial-scale'] === 0 && !cluster['allow-zero-initial-scale']) {
    blame(
      'initial-scale',
      'initial-scale may be 0 only if allow-zero-initial-scale is true; ignored',
    );
  }
  if (activation !== undefined && activation < (ownMin ?? 0)) {
    blame('activation-scale', `activation-scale ${activation} is below min-scale ${min}`);
  }
  if (activation !== undefined && ownMax && activation > ownMax) {
    blame('activation-scale', `activation-scale ${activation} is above max-scale ${max}`);
  }
  return problems;
}
