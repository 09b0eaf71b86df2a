// What the controller shows to /metrics, the status API and `explain`. All of it is plain JSON.
import type { Sizing } from '../autoscaler/plan.ts';
import type { Reason } from '../autoscaler/reasons.ts';
import type { Problem, WorkloadSettings, SettingOrigin } from '../config/types.ts';
import type { ScrapeReport } from '../scraper/target.ts';

export interface PodsByState {
  readonly ready: number;
  readonly notReady: number;
  readonly pending: number;
  readonly terminating: number;
}

/** Cheap enough to make for every revision on every request. */
export interface RevisionSummary {
  readonly namespace: string;
  readonly name: string;
  readonly service: string;
  readonly configuration: string;
  readonly settings: WorkloadSettings;
  readonly pods: PodsByState;
  /** The Deployment's count. In shadow, this is the live autoscaler's answer. */
  readonly replicas: number | undefined;
  /** Our answer. It keeps its last value while there is no data. */
  readonly want: number | undefined;
  readonly reason: Reason;
  readonly until: number | undefined;
  /** `Proxy` if requests go through the activator. */
  readonly mode: 'Serve' | 'Proxy';
  readonly sizing: Sizing | undefined;
}

export interface HistoryPoint {
  readonly at: number;
  /** Undefined where it is unknown. */
  readonly load: number | undefined;
  readonly want: number | undefined;
  readonly ready: number;
  readonly reason: Reason;
}

export interface RevisionDetail extends RevisionSummary {
  readonly origins: readonly SettingOrigin[];
  readonly problems: readonly Problem[];
  /** Undefined if the revision has not been scraped. */
  readonly scrape: ScrapeReport | undefined;
  /** The last failed write or probe. */
  readonly lastFailure: { readonly at: number; readonly message: string } | undefined;
  /** Oldest first. Each point holds until the next. */
  readonly history: readonly HistoryPoint[];
}

/** The revisions that this replica decides for. */
export interface RevisionSource {
  summaries(): Iterable<RevisionSummary>;
  detail(key: string): RevisionDetail | undefined;
}
