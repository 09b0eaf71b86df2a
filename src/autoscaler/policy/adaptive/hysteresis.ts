// Three small memories that keep a decision from undoing the one before it.
import type { RevisionSettings } from '../../../config/types.ts';
import type { Hold } from './backoff.ts';
import { BEAT_SECONDS, fewestByRate, mostByRate, type Count } from '../knative.ts';
import type { Fleet, SksMode } from '../../plan.ts';
import { RecentPeak } from '../../load/recent-peak.ts';

const BEAT_MS = BEAT_SECONDS * 1000;
// A dip of one pod, or of this share of a large fleet, is noise around a boundary.
const NOISE_SHARE = 0.05;
// A dip that lasts longer than this is a change of load.
const LONGEST_DIP_SECONDS = 300;
// Leaving the activator takes this share of the burst capacity on top of it.
const SERVE_MARGIN = 0.1;

/** Once a small dip has been reversed, sits out later dips of up to twice its length. */
export class FlapGuard {
  #pods = 0;
  #neededAt = -Infinity;
  #keepSeconds = 0;

  learn(need: number, second: number): void {
    const dipSeconds = second - this.#neededAt - 1;
    const noise = Math.max(1, this.#pods * NOISE_SHARE);
    const near = need > 0 && Math.abs(need - this.#pods) <= noise;
    if (!near || dipSeconds > LONGEST_DIP_SECONDS) this.#keepSeconds = 0;
    else if (need < this.#pods) return;
    else this.#keepSeconds = Math.max(this.#keepSeconds, 2 * dipSeconds);
    this.#pods = need;
    this.#neededAt = second;
  }

  hold(second: number, longestSeconds: number): Hold | undefined {
    const seconds = Math.min(this.#keepSeconds, LONGEST_DIP_SECONDS, longestSeconds);
    const through = this.#neededAt + seconds;
    return seconds > 0 && second <= through ? { pods: this.#pods, through } : undefined;
  }
}

/** Brings the activator in at once, and lets it go only with room to spare and after a calm. */
export class BurstGuard {
  #calmFrom = -Infinity;

  absorbs(settings: RevisionSettings, mode: SksMode, excess: number, second: number): boolean {
    if (settings.targetBurstCapacity <= 0) return excess >= 0;
    if (excess < 0) {
      const unsettled = mode === 'Serve' || second < this.#calmFrom;
      if (unsettled) this.#calmFrom = second + settings.stableWindowMs / 1000;
      return false;
    }
    if (second < this.#calmFrom) return false;
    return mode === 'Serve' || excess >= settings.targetBurstCapacity * SERVE_MARGIN;
  }
}

/**
 * Knative's rate limits are per decision, two seconds apart. We decide far more often, so ours
 * start from the most, or the fewest, pods that were ready in the last two seconds.
 */
export class Pace {
  #ready: number;
  /** Past counts, each noted when it ended. The lows are negated. */
  readonly #highs = new RecentPeak();
  readonly #lows = new RecentPeak();

  constructor(ready: number) {
    this.#ready = ready;
  }

  limit(settings: RevisionSettings, { ready, replicas }: Fleet, count: Count, now: number): Count {
    if (ready !== this.#ready) {
      this.#highs.note(now, this.#ready, BEAT_MS);
      this.#lows.note(now, -this.#ready, BEAT_MS);
      this.#ready = ready;
    }
    const high = this.#highs.peak(now, BEAT_MS);
    const low = this.#lows.peak(now, BEAT_MS);
    // A limit slows a change down. It never makes one in the other direction.
    const fewest = Math.min(fewestByRate(settings, Math.max(ready, high?.value ?? 0)), replicas);
    const most = Math.max(mostByRate(settings, Math.min(ready, -(low?.value ?? -ready))), replicas);
    if (count.pods < fewest) {
      return { pods: fewest, reason: 'scale-down-rate', until: high && high.at + BEAT_MS };
    }
    if (count.pods <= most) return count;
    return { pods: most, reason: 'scale-up-rate', until: low && low.at + BEAT_MS };
  }
}
