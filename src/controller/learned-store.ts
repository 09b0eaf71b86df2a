// Keeps what a workload's policy has learned in an annotation, on an object that goes with the workload.
import { parseLearned } from '../autoscaler/learned-format.ts';
import { type Progress, progressOf, restoreLearned, saveLearned } from '../autoscaler/learned.ts';
import type { Memory } from '../autoscaler/memory.ts';
import { overwrite } from '../autoscaler/plain.ts';
import type { KubeApi } from '../kube/api.ts';
import { pathOf } from '../kube/resources.ts';
import { LEARNED_ANNOTATION, type LearnedView } from '../kube/views.ts';
import type { Clock, Timer } from '../runtime/clock.ts';
import type { Log } from '../runtime/log.ts';
import type { LabelledCounter } from '../runtime/metrics.ts';
import type { LearnedPlace, Write } from './kind.ts';
import { patchOf } from './patch.ts';

export const LEARNED_WRITE = 'learned';
// Each write doubles the wait before the next one of its cause.
const WAIT_MS = { first: 10_000, longest: 1_800_000 }; // Test: learned.test.ts "writes rarely"

export interface LearnedDeps {
  readonly api: KubeApi;
  readonly clock: Clock;
  readonly log: Log;
  readonly reads: LabelledCounter<'restored' | 'damaged' | 'newer'>;
  mark(key: string): void;
}

export class LearnedStore {
  readonly #deps: LearnedDeps;
  readonly #key: string;
  /** What has been restored, written or planned to be. Undefined until the place could be read. */
  #known: Progress | undefined;
  readonly #waitMs = { returnedAt: WAIT_MS.first, periodic: WAIT_MS.first };
  #checkedSecond = 0;
  #dueAt = Infinity;
  #timer: Timer | undefined;

  constructor(deps: LearnedDeps, key: string) {
    this.#deps = deps;
    this.#key = key;
  }

  /** Call between `observe` and `decide`. Restores the memory once, and later returns its writes. */
  update(place: LearnedPlace | undefined, memory: Memory, now: number): Write | undefined {
    if (!place || memory.load.settings.policy !== 'adaptive') return undefined;
    this.#known ??= this.#restore(place, memory, now);
    if (!this.#known) return undefined;
    if (memory.load.second !== this.#checkedSecond) {
      this.#checkedSecond = memory.load.second;
      const progress = progressOf(memory);
      if (progress.returnedAt !== this.#known.returnedAt) this.#plan('returnedAt', now);
      if (progress.periodic !== this.#known.periodic) this.#plan('periodic', now);
      overwrite(this.#known, progress);
    }
    return now < this.#dueAt ? undefined : this.#write(place, memory);
  }

  close(): void {
    this.#timer?.cancel();
  }

  #restore(place: LearnedPlace, memory: Memory, now: number): Progress | undefined {
    const found = place.read();
    if (!found) return undefined;
    const learned = found.text === '' ? undefined : parseLearned(found.text);
    if (typeof learned === 'string') {
      this.#deps.reads.add(learned);
      const fields = { revision: this.#key, annotation: LEARNED_ANNOTATION, cause: learned };
      this.#deps.log.failure('what was learned is unreadable, and is ignored', learned, fields);
    } else if (learned) {
      restoreLearned(memory, learned);
      this.#deps.reads.add('restored');
      // A predecessor's copy goes with the predecessor. Our own needs no early update.
      if (found.inherited) this.#plan('returnedAt', now);
      else this.#waitMs.returnedAt = WAIT_MS.longest;
    }
    return progressOf(memory);
  }

  #plan(cause: keyof Progress, now: number): void {
    const waitMs = this.#waitMs[cause];
    if (now + waitMs >= this.#dueAt) return;
    this.#waitMs[cause] = Math.min(2 * waitMs, WAIT_MS.longest);
    this.#dueAt = now + waitMs;
    this.#timer?.cancel();
    this.#timer = this.#deps.clock.after(waitMs, () => this.#deps.mark(this.#key));
  }

  #write(place: LearnedPlace, memory: Memory): Write | undefined {
    const { api, clock } = this.#deps;
    const holder = place.holder();
    if (!holder) return undefined;
    const { resource, object } = holder;
    const send: Write['send'] = async (options) => {
      const path = pathOf(resource, object.namespace, object.name);
      const body = annotationPatch(object, JSON.stringify(saveLearned(memory)));
      this.#dueAt = Infinity;
      const feature = 'remembering bursts across restarts';
      const result = await api.call({ ...options, feature, method: 'PATCH', path, body });
      // Nothing waits for this write, so a failed one is tried again as rarely as a new one.
      if (!result.ok) this.#plan('returnedAt', clock.now());
      this.#deps.mark(this.#key);
      return result;
    };
    return { kind: LEARNED_WRITE, urgency: 'lowest', value: this.#dueAt, send };
  }
}

function annotationPatch(object: LearnedView, text: string): object[] {
  const path = '/metadata/annotations';
  if (object.annotated) {
    const own = `${path}/${LEARNED_ANNOTATION.replace('/', '~1')}`;
    return patchOf(object, { op: 'add', path: own, value: text });
  }
  const value = { [LEARNED_ANNOTATION]: text };
  return patchOf(object, { op: 'test', path, value: null }, { op: 'add', path, value });
}
