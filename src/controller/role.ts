import type { Observations, Plan } from '../autoscaler/plan.ts';
import type { Revision } from './revision.ts';

/** What becomes of decisions: the live role carries them out, and the shadow only keeps them. */
export interface Role {
  /** Whether this replica decides for the key. */
  owns(key: string): boolean;
  readonly activatorLinked: boolean;
  /** What to decide on. */
  amend(revision: Revision, seen: Observations): Observations;
  apply(revision: Revision, plan: Plan): void;
  forget(revision: Revision): void;
  /** Called twice a second. */
  tick(): void;
  /** When the oldest unfinished piece of work began. */
  readonly busySince: number;
  stop(): Promise<void>;
}

/** What a role may ask of the controller. */
export interface Decider {
  /** Decides again on the latest objects. Undefined if the revision is no longer ours. */
  refresh(key: string): Revision | undefined;
}
