import { formatDuration } from './go-values.ts';
import { defaultOf, MIN_TARGET, ROWS } from './keys.ts';
import type { AutoscalerKey, AutoscalerValues } from './keys.ts';
import type { MapReader } from './map-reader.ts';
import { error, warning } from './problems.ts';

/** Node's timers overflow just short of 25 days, so longer waits are cut to this. */
export const MAX_WAIT_MS = 24 * 24 * 3_600_000;

const NAMES = ROWS.filter(([, key]) => key.map === 'config-autoscaler').map(
  ([name]) => name as AutoscalerKey,
);
const WAITS = [
  'scale-down-delay',
  'scale-to-zero-grace-period',
  'scale-to-zero-pod-retention-period',
] as const;

function collect(valueOf: (name: AutoscalerKey) => unknown): AutoscalerValues {
  return Object.fromEntries(NAMES.map((name) => [name, valueOf(name)])) as AutoscalerValues;
}

export const DEFAULT_VALUES = collect(defaultOf);

/** A fault between two keys, and the smallest change that mends it. */
interface Conflict {
  readonly key: AutoscalerKey;
  readonly message: string;
  readonly mend: Partial<AutoscalerValues>;
}

function* conflicts(values: AutoscalerValues, last: AutoscalerValues): Generator<Conflict> {
  const share = 'container-concurrency-target-percentage';
  const capacity = 'container-concurrency-target-default';
  if (values[share] * values[capacity] < MIN_TARGET) {
    yield {
      key: capacity,
      message: `${capacity} times ${share} must be at least ${MIN_TARGET}; both are ignored`,
      mend: { [share]: last[share], [capacity]: last[capacity] },
    };
  }
  if (values['initial-scale'] === 0 && !values['allow-zero-initial-scale']) {
    const kept = Math.max(1, last['initial-scale']);
    yield {
      key: 'initial-scale',
      message: `initial-scale may be 0 only if allow-zero-initial-scale is true; using ${kept}`,
      mend: { 'initial-scale': kept },
    };
  }
  const { 'min-scale': min, 'max-scale': max, 'max-scale-limit': limit } = values;
  if (max > 0 && min > max) {
    // Not simply `max`: a mistyped minimum would run every revision at its maximum.
    const kept = Math.min(last['min-scale'], max);
    yield {
      key: 'min-scale',
      message: `min-scale ${min} is above max-scale ${max}; using ${kept}`,
      mend: { 'min-scale': kept },
    };
  }
  if (limit > 0 && (max === 0 || max > limit)) {
    // Both stay: a lower max-scale would shrink running revisions, and no limit would free every pin.
    yield {
      key: 'max-scale',
      message: `max-scale must be from 1 to max-scale-limit ${limit}, got ${max}; the limit binds only revisions with tidegate.dev/ annotations`,
      mend: {},
    };
  }
}

export function readAutoscalerMap(reader: MapReader, last: AutoscalerValues): AutoscalerValues {
  const read = collect((name) => reader.read(name, last[name]) ?? DEFAULT_VALUES[name]);
  let values = read;
  for (const { key, message, mend } of conflicts(read, last)) {
    reader.problems.push(error(key, message));
    values = { ...values, ...mend };
  }
  for (const name of WAITS.filter((wait) => read[wait] > MAX_WAIT_MS)) {
    reader.problems.push(
      warning(name, `treated as ${formatDuration(MAX_WAIT_MS)}, the longest wait`),
    );
  }
  return values;
}
