// The rules between keys of `config-autoscaler`.
import { formatDuration } from './go-values.ts';
import { capWait, MIN_TARGET, ROWS, type Values } from './keys.ts';
import { error, warning } from './problems.ts';
import type { Problem } from './types.ts';

/** Reports values that contradict each other, and changes as few of them as will end that. */
export function resolveConflicts(values: Values, last: Values, problems: Problem[]): void {
  const share = 'container-concurrency-target-percentage';
  const capacity = 'container-concurrency-target-default';
  if (values[share] * values[capacity] < MIN_TARGET) {
    values[share] = last[share];
    values[capacity] = last[capacity];
    const message = `${capacity} times ${share} must be at least ${MIN_TARGET}; both are ignored`;
    problems.push(error(capacity, message));
  }
  if (values['initial-scale'] === 0 && !values['allow-zero-initial-scale']) {
    values['initial-scale'] = Math.max(1, last['initial-scale']);
    const message = 'initial-scale may be 0 only if allow-zero-initial-scale is true';
    problems.push(error('initial-scale', `${message}; using ${values['initial-scale']}`));
  }
  const { 'min-scale': min, 'max-scale': max, 'max-scale-limit': limit } = values;
  if (max > 0 && min > max) {
    // The last minimum is kept. Using `max` would let a typo run every revision at its maximum.
    values['min-scale'] = Math.min(last['min-scale'], max);
    const message = `min-scale ${min} is above max-scale ${max}; using ${values['min-scale']}`;
    problems.push(error('min-scale', message));
  }
  if (limit > 0 && (max === 0 || max > limit)) {
    // Neither value is changed. Lowering max-scale would shrink running revisions, and dropping
    // the limit would let `tidegate.dev/pinned-replicas` ask for any number of pods.
    const message =
      `max-scale must be from 1 to max-scale-limit ${limit}, got ${max}; ` +
      'the limit binds only revisions with tidegate.dev/ annotations';
    problems.push(error('max-scale', message));
  }
  for (const [name, { map, toField }] of ROWS) {
    if (map !== 'config-autoscaler' || toField !== capWait) continue;
    const ms = Number(values[name]);
    if (capWait(ms) < ms) {
      problems.push(warning(name, `treated as ${formatDuration(capWait(ms))}, the longest wait`));
    }
  }
}
