// Once a small dip in the count has been reversed, later dips of up to twice its length are held.
import type { DeepReadonly } from '../../plain.ts';
import type { Hold } from './backoff.ts';
import { LONGEST_DIP_SECONDS, NOISE_SHARE } from './tuning.ts';

export interface FlapGuard {
  pods: number;
  neededAt: number;
  keepSeconds: number;
}

export function learnFlaps(guard: FlapGuard, need: number, second: number): void {
  const dipSeconds = second - guard.neededAt - 1;
  const near = need > 0 && Math.abs(need - guard.pods) <= Math.max(1, guard.pods * NOISE_SHARE);
  if (!near || dipSeconds > LONGEST_DIP_SECONDS) guard.keepSeconds = 0;
  else if (need < guard.pods) return;
  else guard.keepSeconds = Math.max(guard.keepSeconds, 2 * dipSeconds);
  guard.pods = need;
  guard.neededAt = second;
}

export function flapHold(
  guard: DeepReadonly<FlapGuard>,
  second: number,
  longestSeconds: number,
): Hold | undefined {
  const seconds = Math.min(guard.keepSeconds, LONGEST_DIP_SECONDS, longestSeconds);
  const through = guard.neededAt + seconds;
  return seconds > 0 && second <= through ? { pods: guard.pods, through } : undefined;
}
