// Knative's own arithmetic, from two averages to a pod count.
import type { RevisionSettings } from '../../config/types.ts';
import type { Sizing } from '../plan.ts';
import { RecentPeak } from '../load/recent-peak.ts';

/** Knative decides every two seconds, and its rate limits are per decision. */
export const BEAT_SECONDS = 2;

export interface Averages {
  readonly stable: number;
  readonly panic: number;
}

/** A pod count and the rule that set it. */
export type Count = Pick<Sizing, 'pods' | 'reason' | 'until'>;

export const IDLE: Count = { pods: 0, reason: 'idle', until: undefined };

export type Verdict = Count & Pick<Sizing, 'panicking' | 'absorbsBurst'>;

export function excessBurstCapacity(
  settings: RevisionSettings,
  ready: number,
  load: number,
): number {
  const burst = settings.targetBurstCapacity;
  return burst > 0 ? Math.floor(ready * settings.capacityPerPod - burst - load) : burst;
}

export const fewestByRate = (settings: RevisionSettings, ready: number): number =>
  settings.reachable ? Math.floor(Math.max(1, ready) / settings.maxScaleDownRate) : 0;

export const mostByRate = (settings: RevisionSettings, ready: number): number =>
  Math.max(Math.ceil(Math.max(1, ready) * settings.maxScaleUpRate), settings.activationScale);

/** Any need at all brings the spare pods with it, and is at least the activation scale. */
export function withFloors(settings: RevisionSettings, need: number): Count {
  if (need <= 0) return IDLE;
  const pods = need + (settings.reachable ? settings.sparePods : 0);
  if (pods < settings.activationScale) {
    return { pods: settings.activationScale, reason: 'activation-scale', until: undefined };
  }
  return { pods, reason: pods > need ? 'spare-pods' : 'follows-load', until: undefined };
}

function limited(settings: RevisionSettings, ready: number, need: number): Count {
  const count = withFloors(settings, need);
  const fewest = fewestByRate(settings, ready);
  const most = mostByRate(settings, ready);
  if (count.pods < fewest) return { pods: fewest, reason: 'scale-down-rate', until: undefined };
  return count.pods > most ? { pods: most, reason: 'scale-up-rate', until: undefined } : count;
}

export class KnativePolicy {
  /** The second of the latest overload, while in panic. */
  #overloadAt: number | undefined;
  #highWater: number;
  readonly #delayed = new RecentPeak();

  /** Several ready pods start in panic, so that a restart does not shrink them. */
  constructor(ready: number, second: number) {
    this.#highWater = ready;
    if (ready > 1) this.#overloadAt = second;
  }

  /** Panic and the delay keep at most `replicas`: a count that was never applied is not held. */
  decide(
    settings: RevisionSettings,
    { ready, replicas }: { readonly ready: number; readonly replicas: number },
    averages: Averages,
    second: number,
  ): Verdict {
    const panicNeed = Math.ceil(averages.panic / settings.target);
    const windowEnd = (this.#overloadAt ?? Infinity) + settings.stableWindowMs / 1000;
    if (panicNeed / Math.max(1, ready) >= settings.panicThreshold) {
      this.#overloadAt = second;
    } else if (second > windowEnd) {
      this.#overloadAt = undefined;
      this.#highWater = 0;
    }

    let count = limited(settings, ready, Math.ceil(averages.stable / settings.target));
    if (this.#overloadAt !== undefined) {
      const held = Math.min(this.#highWater, replicas);
      this.#highWater = Math.max(held, count.pods, limited(settings, ready, panicNeed).pods);
      if (this.#highWater > count.pods) {
        const until = this.#overloadAt * 1000 + settings.stableWindowMs;
        count = { pods: this.#highWater, reason: 'panic', until };
      }
    }
    const { pods, reason, until } = this.#delay(settings, replicas, count, second);
    const absorbsBurst = excessBurstCapacity(settings, ready, averages.panic) >= 0;
    return { pods, reason, until, panicking: this.#overloadAt !== undefined, absorbsBurst };
  }

  #delay(settings: RevisionSettings, replicas: number, count: Count, second: number): Count {
    if (settings.scaleDownDelayMs <= 0 || !settings.reachable) return count;
    const beat = Math.floor(second / BEAT_SECONDS);
    const span = Math.ceil(settings.scaleDownDelayMs / 1000 / BEAT_SECONDS);
    this.#delayed.note(beat, Math.min(count.pods, settings.maxScale || Infinity), span);
    const peak = this.#delayed.peak(beat, span);
    const pods = Math.min(peak?.value ?? 0, replicas);
    if (!peak || pods <= count.pods) return count;
    return { pods, reason: 'scale-down-delay', until: (peak.at + span) * BEAT_SECONDS * 1000 };
  }
}
