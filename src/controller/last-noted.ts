// Most decisions repeat the last one on another load. The journal takes only the load from those.
import type { Plan } from '../autoscaler/plan.ts';
import type { View } from '../autoscaler/view.ts';
import { isAgreed } from './accounting/account.ts';
import type { ObservationBuffer } from './accounting/buffer.ts';
import type { Workload } from './workload.ts';

/** What the journal last noted of a workload, but for its load. */
export class LastNoted {
  readonly #buffer: ObservationBuffer;
  /** Undefined unless the load was known, and no pod was held. */
  #objects: Workload['objects'] | undefined;
  #settings: View['settings'] | undefined;
  #initialized = false;
  #agreed = false;
  #reason: Plan['reason'] | undefined;
  #want: Plan['want'];

  constructor(buffer: ObservationBuffer) {
    this.#buffer = buffer;
  }

  set(workload: Workload, view: View, plan: Plan): void {
    this.#objects = isOrdinary(view, plan) ? workload.objects : undefined;
    this.#settings = view.settings;
    this.#initialized = view.initialized;
    this.#agreed = isAgreed(workload.memory);
    this.#reason = plan.reason;
    this.#want = plan.want;
  }

  /** False if more than the load has to be noted. */
  takeLoad({ objects, memory }: Workload, view: View, plan: Plan, now: number): boolean {
    const repeats =
      objects === this.#objects &&
      view.settings === this.#settings &&
      view.initialized === this.#initialized &&
      isAgreed(memory) === this.#agreed &&
      plan.reason === this.#reason &&
      plan.want === this.#want;
    if (!repeats || !memory || !isOrdinary(view, plan)) return false;
    const { concurrency, requests } = memory.load.reading;
    return this.#buffer.addLoad(Math.floor(now / 1000), concurrency, requests);
  }
}

const isOrdinary = ({ settings, blocked }: View, { load, heldPods }: Plan): boolean =>
  load !== undefined && heldPods === 0 && !blocked && !settings.plain;
