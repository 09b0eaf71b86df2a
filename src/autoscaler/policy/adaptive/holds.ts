// Everything that keeps pods which the newest sample no longer asks for.
import type { RevisionSettings } from '../../../config/types.ts';
import { Backoff, type Hold, type HoldLimits } from './backoff.ts';
import { FlapGuard } from './hysteresis.ts';
import { BEAT_SECONDS, type Count } from '../knative.ts';
import { MissPrice } from './miss-price.ts';
import type { Fleet, SizingReason } from '../../plan.ts';
import { RecentPeak } from '../../load/recent-peak.ts';

// Before anything is learned, a peak is kept for this share of the stable window. The rest
// of the window is left for coming down.
const FIRST_HOLD_SHARE = 0.75;
// A pod that has just started reports nothing for a second or two, although it has taken load.
const STARTING_SECONDS = 2;

/** What one sample asked for. */
export interface Needs {
  /** The pods that this second's load had a use for. */
  readonly present: number;
  /** The pods for the mean load. */
  readonly steady: number;
  /** All of the pods asked for, those for a backlog too. */
  readonly wanted: number;
  readonly ready: number;
}

// A sample stands until the next one, so the delay after it starts up to a second later.
const delaySeconds = ({ scaleDownDelayMs }: RevisionSettings): number =>
  scaleDownDelayMs > 0 ? scaleDownDelayMs / 1000 + 1 : 0;

/** The longest first hold that lets the rate limit reach zero by the end of the stable window. */
function spareSeconds(settings: RevisionSettings, replicas: number): number {
  const beats = Math.floor(Math.log(replicas) / Math.log(settings.maxScaleDownRate));
  return Math.floor(settings.stableWindowMs / 1000) - (beats + 1) * BEAT_SECONDS;
}

function peakHold(peaks: RecentPeak, second: number, seconds: number): Hold | undefined {
  const peak = seconds > 0 ? peaks.peak(second, seconds + 1) : undefined;
  return peak && { pods: peak.value, through: peak.at + seconds };
}

export class Holds {
  readonly #peaks = new RecentPeak();
  readonly #starting = new RecentPeak();
  readonly #delayed = new RecentPeak();
  readonly #backoff = new Backoff();
  readonly #flapGuard = new FlapGuard();
  readonly #missPrice = new MissPrice();
  #steady = 0;
  /** The present need of this second and of the two before it. */
  #present = 0;
  #oneAgo = 0;
  #twoAgo = 0;

  /** Remembers no more than max-scale allows, so that raising it later revives nothing. */
  note(settings: RevisionSettings, needs: Needs, second: number): void {
    const most = settings.maxScale || Infinity;
    this.#present = Math.min(needs.present, most);
    this.#steady = Math.min(needs.steady, most);
    this.#peaks.note(second, this.#present, this.#limits(settings).firstSeconds + 1);
    const wanted = Math.min(needs.wanted, most);
    if (wanted > needs.ready) this.#starting.note(second, wanted, STARTING_SECONDS + 1);
    if (settings.scaleDownDelayMs > 0 && settings.reachable) {
      this.#delayed.note(second, wanted, delaySeconds(settings) + 1);
    }
  }

  endSecond(settings: RevisionSettings, fleet: Fleet, second: number): void {
    this.#missPrice.learn(fleet, second);
    const limits = this.#limits(settings);
    // A need that is over within two seconds queues next to nothing, and is not worth a long hold.
    // The first pod is the exception: without it, even one request waits for a whole start.
    const lasting = Math.min(this.#present, Math.max(1, Math.min(this.#oneAgo, this.#twoAgo)));
    this.#backoff.learn(lasting, second, limits);
    this.#twoAgo = this.#oneAgo;
    this.#oneAgo = this.#present;
    const peak = peakHold(this.#peaks, second, limits.firstSeconds)?.pods ?? 0;
    this.#flapGuard.learn(Math.max(peak, this.#steady), second);
  }

  /** The pods that the learned backoff keeps. */
  learned(settings: RevisionSettings, second: number): number {
    return this.#backoff.hold(second, this.#limits(settings))?.pods ?? 0;
  }

  /** A hold keeps pods that exist. It never asks for more than `replicas`. */
  apply(settings: RevisionSettings, wanted: Count, replicas: number, second: number): Count {
    if (!settings.reachable || wanted.pods >= replicas) return wanted;
    const limits = this.#limits(settings);
    let count = wanted;
    const keep = (reason: SizingReason, hold: Hold | undefined): void => {
      const pods = Math.min(hold?.pods ?? 0, replicas);
      if (hold && pods > count.pods) count = { pods, reason, until: (hold.through + 1) * 1000 };
    };
    keep('scale-down-delay', peakHold(this.#delayed, second, delaySeconds(settings)));
    keep('backoff', this.#backoff.hold(second, limits));
    keep('backoff', this.#flapGuard.hold(second, limits.longestSeconds));
    const firstSeconds = Math.min(limits.firstSeconds, spareSeconds(settings, replicas));
    keep('backoff', peakHold(this.#peaks, second, firstSeconds));
    keep('backlog', peakHold(this.#starting, second, STARTING_SECONDS));
    return count;
  }

  #limits({ stableWindowMs, maxHoldMs }: RevisionSettings): HoldLimits {
    return {
      firstSeconds: Math.floor(Math.min(stableWindowMs * FIRST_HOLD_SHARE, maxHoldMs) / 1000),
      longestSeconds: Math.floor(maxHoldMs / 1000),
      missSeconds: this.#missPrice.seconds,
    };
  }
}
