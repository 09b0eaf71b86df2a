import { createLoad, type Load } from './load/load.ts';
import type { PolicyMemories } from './policy/policies.ts';
import type { TakeoverHold } from './takeover.ts';
import type { View } from './view.ts';

/** Everything that the autoscaler remembers about one workload. Only `observe` writes it. */
export interface Memory {
  /** Raise it with any change to the shape or the meaning of the data below. */
  readonly version: 1;
  readonly createdAt: number;
  readonly load: Load;
  readonly policies: PolicyMemories;
  /** `pending` until the workload can be scaled. */
  takeover: TakeoverHold | 'pending' | 'none';
  /** When requests were last seen to be routed straight to the pods. */
  directAt: number;
}

export const createMemory = ({ settings, fleet }: View, now: number): Memory => ({
  version: 1,
  createdAt: now,
  load: createLoad(settings, fleet, Math.floor(now / 1000)),
  policies: {},
  takeover: 'pending',
  directAt: 0,
});
