// What the controller needs from a kind of workload. It imports no kind: core.ts lists them.
import type { Plan } from '../autoscaler/plan.ts';
import type { PodCounts, View } from '../autoscaler/view.ts';
import type { Cap } from '../config/caps.ts';
import type { Outer, RevisionInput, WorkloadSettings } from '../config/types.ts';
import type { ApiResult } from '../kube/api.ts';
import type { Informer } from '../kube/informer.ts';
import type { ResourceName } from '../kube/resources.ts';
import type { DeploymentView, LearnedView, ObjectView, PodView, Strings } from '../kube/views.ts';
import type { Signal } from '../scraper/signals/signal.ts';
import type { Notice } from './events.ts';
import type { WriteCache } from './patch.ts';
import type { PodGroup } from './pods.ts';
import type { ScrapeHealth } from './scrape-health.ts';
import type { RevisionSummary } from './snapshot.ts';

/**
 * One workload's objects, as the caches have them at one instant. A kind may add its own. It must
 * mark the workload when any of them changes.
 */
export interface Objects {
  /** The object that settings come from, and that Events are about. */
  readonly subject: ObjectView & RevisionInput & { readonly generation: number };
  /** Undefined unless its Service or its Namespace has settings. */
  readonly outer?: Outer | undefined;
  /** Undefined unless it shares a cap with other workloads. */
  readonly cap?: Cap | undefined;
  /** The object whose replicas are set, which may also be a StatefulSet. */
  readonly deployment: DeploymentView | undefined;
  readonly pods: PodGroup;
  /** The informer that `pods` come from, if there is one yet. */
  readonly podCache: Pick<Informer<PodView>, 'confirm'> | undefined;
  /** False while a watch that decisions depend on is down. No event says when that changes. */
  readonly isLive: () => boolean;
  /** The Service through which the pods are scraped. Empty while there is none. */
  readonly service: string;
  /** What to ask the pods. The default is queue-proxy's figures. */
  readonly signal?: Signal;
}

export interface WorkloadKind<O extends Objects = Objects> {
  /** The resource of `Objects.subject`. */
  readonly resource: ResourceName;
  /** No workload is looked for until all of them are synced. */
  readonly informers: readonly Pick<Informer<ObjectView>, 'run' | 'synced'>[];
  readonly deployments: WriteCache<DeploymentView>;
  /** Every `Write.kind` that this kind's adapters return. */
  readonly writeKinds: readonly string[];
  /** Every key that `find` may know, the most urgent first. Two kinds must not share a key. */
  keys(): string[];
  /** Those of one namespace, in any order. */
  keysIn(namespace: string): Iterable<string>;
  /** The name that stands for the subject in its key, in metrics and on the page. */
  nameOf(subject: ObjectView): string;
  /** Labels that all of the workload's pods have, for a Service's selector. */
  podLabels(objects: O): Strings;
  /** Undefined if the workload does not exist, or is not for tidegate to scale. */
  find(key: string): O | undefined;
  adopt(workload: AdoptedWorkload<O>): Adapter;
  stop(): Promise<void>;
}

/** The controller's side of one workload. Its fields are brought up to date before each decision. */
export interface AdoptedWorkload<O extends Objects> {
  readonly key: string;
  /** It already existed when this replica took its Lease. */
  readonly inherited: boolean;
  readonly objects: O;
  readonly settings: WorkloadSettings;
  readonly scrapeHealth: ScrapeHealth;
  /** Shown by `explain`. */
  noteFailure(message: string): void;
  emitEvent(notice: Notice): void;
}

export type KindView = Pick<View, 'fleet' | 'blocked' | 'initialized' | 'activation'>;

/** The kind's side of one workload. */
export interface Adapter {
  /** The default is the workload's headless Service. */
  readonly learnedPlace?: LearnedPlace;
  view(counts: PodCounts, now: number): KindView;
  /** Takes a plan and the counts it was made from. Returns all its writes except the scale. */
  record(plan: Plan, counts: PodCounts, now: number): Write[];
  describe(): Pick<RevisionSummary, 'service' | 'configuration' | 'want' | 'mode' | 'note'>;
  close(): void;
}

/** Where a workload keeps what its policy has learned. */
export interface LearnedPlace {
  /** Undefined until that can be known. An `inherited` text is a predecessor's. */
  read(): { readonly text: string; readonly inherited: boolean } | undefined;
  /** The object to write to, once it exists. */
  holder(): { readonly resource: ResourceName; readonly object: LearnedView } | undefined;
}

/** Most urgent first. The last four go to the status queue, for which scaling never waits. */
export type Urgency =
  | 'wake'
  | 'up'
  | 'routing'
  | 'down'
  | 'create'
  | 'routine'
  | 'readiness'
  | 'status'
  | 'low'
  | 'lowest';

export interface WriteOptions {
  readonly lane: 'scale' | 'status';
  /** Aborts when the Lease lapses. */
  readonly signal: AbortSignal;
  /** Asked after any wait, just before sending. */
  readonly guard: () => boolean;
}

/** A difference between a plan and the cluster. A workload has at most one of each kind. */
export interface Write {
  readonly kind: string;
  readonly urgency: Urgency;
  /** What is written. If the next plan needs the same value again, something undid the write. */
  readonly value: unknown;
  /** For a write that can do harm when it is late: whether the newest plan still agrees with it. */
  readonly stillWanted?: (newest: Plan) => boolean;
  send(options: WriteOptions): Promise<ApiResult>;
}
