import type { Cluster } from './cluster.ts';
import { handover } from './handover.ts';
import { lifecycle } from './lifecycle.ts';
import { mixedPair } from './mixed-pair.ts';

/** Each gets a cluster of its own, and throws if it fails. */
export const SCENARIOS: Record<string, (cluster: Cluster) => Promise<void>> = {
  lifecycle,
  handover,
  'mixed-pair': mixedPair,
};
