import type { Revision } from '../../src/sandbox/cluster/revision.ts';
import type { Workload } from './workloads.ts';

export interface Bounds {
  readonly min: number;
  readonly max: number;
}

/** What happens under one revision name. Both lists are oldest first. */
export interface Role {
  readonly name: string;
  readonly workload: Workload;
  readonly demands: { at: number; demand: number }[];
  readonly bounds: (Bounds & { at: number })[];
  revision: Revision;
}

export const within = ({ min, max }: Bounds, pods: number) =>
  Math.min(max || Infinity, Math.max(min, pods));

export const podsFor = ({ target }: Workload, load: number) => Math.ceil(load / target);

/** The entries of a timeline that were in force at some moment from `from` to `to`. */
export const inForce = <T extends { at: number }>(timeline: T[], from: number, to: number) =>
  timeline.filter((entry, i) => entry.at <= to && (timeline[i + 1]?.at ?? Infinity) >= from);
