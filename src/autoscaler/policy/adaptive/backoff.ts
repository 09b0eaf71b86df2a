// The scale-down backoff: how long to keep idle pods, learned from how soon they were needed again.
import { type DeepReadonly, NEVER } from '../../plain.ts';
import { FADE_PER_GAP, GAP_GROWTH, HALF_LIFE_SECONDS, LEVEL_GROWTH } from './tuning.ts';
import { NO_RETURN_PRIOR } from './tuning.ts';

// Fifty levels reach 150,000 pods, the most that Kubernetes supports in a cluster.
const MAX_LEVELS = 50;
// The upper edges of the bins in which idle gaps are counted, from 8 s to 70 minutes.
const GAP_EDGES = Array.from({ length: 25 }, (_, bin) => Math.round(8 * GAP_GROWTH ** bin));

export interface HoldLimits {
  /** The recent peak is kept for this long in any case, so a shorter gap teaches nothing. */
  readonly peakSeconds: number;
  readonly longestSeconds: number;
  /** Meeting a burst without a pod costs as much as keeping the pod idle for this long. */
  readonly missSeconds: number;
}

export interface Hold {
  readonly pods: number;
  /** The last second of the hold. */
  readonly through: number;
}

/** One band of pod counts, and how long it has tended to be idle. */
export interface Level {
  /** The most pods, within this band, that its latest use needed; and when it last needed them. */
  pods: number;
  neededAt: number;
  usedAt: number;
  keepSeconds: number;
  /** Fading counts of idle gaps, by bin. The extra bin is for gaps longer than any hold. */
  gaps: number[];
  learnedAt: number;
}

const keptUntil = (level: DeepReadonly<Level>, { longestSeconds }: HoldLimits): number =>
  level.neededAt + Math.min(level.keepSeconds, longestSeconds);

/** Takes in the pods that a second needed. */
export function learnBackoff(
  levels: Level[],
  need: number,
  second: number,
  limits: HoldLimits,
): void {
  let below = 0;
  for (let i = 0; i < MAX_LEVELS && need > below; i++) {
    const top = Math.max(below + 1, Math.ceil(below * LEVEL_GROWTH));
    const level = (levels[i] ??= {
      pods: 0,
      neededAt: NEVER,
      usedAt: NEVER,
      keepSeconds: 0,
      gaps: [],
      learnedAt: 0,
    });
    use(level, Math.min(need, top), second, limits);
    below = top;
  }
}

export function backoffHold(
  levels: DeepReadonly<Level[]>,
  second: number,
  limits: HoldLimits,
): Hold | undefined {
  const level = levels.findLast((one) => one.keepSeconds > 0 && second <= keptUntil(one, limits));
  return level && { pods: level.pods, through: keptUntil(level, limits) };
}

function use(level: Level, pods: number, second: number, limits: HoldLimits): void {
  const returned = second - level.usedAt > limits.peakSeconds + 1;
  const kept = second <= Math.max(keptUntil(level, limits), level.neededAt + limits.peakSeconds);
  if (returned && level.pods > 0) countGap(level, second, limits);
  if (!kept || pods > level.pods) level.pods = pods;
  if (returned || pods === level.pods) level.neededAt = second;
  level.usedAt = second;
}

function countGap(level: Level, second: number, limits: HoldLimits): void {
  const fade = FADE_PER_GAP * 0.5 ** ((second - level.learnedAt) / HALF_LIFE_SECONDS);
  const bin = GAP_EDGES.filter((edge) => edge < second - level.neededAt).length;
  for (let i = 0; i <= GAP_EDGES.length; i++) {
    level.gaps[i] = (level.gaps[i] ?? 0) * fade + (i === bin ? 1 : 0);
  }
  level.learnedAt = second;
  level.keepSeconds = cheapestKeep(level.gaps, limits);
}

/** The hold that would have cost least over these gaps: idle time plus the cost of misses. */
function cheapestKeep(gaps: number[], { longestSeconds, missSeconds }: HoldLimits): number {
  let missed = gaps.reduce((a, b) => a + b);
  let bridgedSeconds = 0;
  let best = { seconds: 0, cost: missed * missSeconds };
  for (const [bin, seconds] of GAP_EDGES.entries()) {
    if ((GAP_EDGES[bin - 1] ?? 0) >= longestSeconds) break;
    const count = gaps[bin] ?? 0;
    bridgedSeconds += count * seconds;
    missed -= count;
    const cost = bridgedSeconds + (missed + NO_RETURN_PRIOR) * seconds + missed * missSeconds;
    if (cost < best.cost) best = { seconds, cost };
  }
  return best.seconds;
}
