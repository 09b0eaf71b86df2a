// The adaptive policy's tuning constants. Each names the test, or the row of `bench:policy`, that
// fails without it.

/** Pods bought for a backlog should clear it in this time once they are ready. */
export const DRAIN_SECONDS = 1;
/** Standard deviations. Chance alone all but never puts a sample of pods this far off. */
export const SAMPLING_DEVIATIONS = 4.5;
/** While traffic moves between the activator and the pods, each reports only a part of it. */
export const HANDOVER_SECONDS = 2;

/** The weight that the service time's estimate keeps each second: it follows about a minute. */
export const SERVICE_TIME_FADE = 0.98;
/** A mean service time over fewer requests than this is not used. */
export const TRUSTED_REQUESTS = 10;
/** A queue stands still if it changes by less than this share of itself and of its throughput. */
export const STANDING_CHANGE = 0.1;
/** A burst's queue stands still for one second at its turning point, but not for this many. */
export const STANDING_SECONDS = 2;
/** Reports lag by this much, so a drained backlog still shows in them. */
export const REPORT_LAG_SECONDS = 2;
/** Requests that are still there after this time count as load, and no longer as a backlog. */
export const LONGEST_DRAIN_SECONDS = 15;

/** The share of the stable window for which a peak is kept. The rest is for scaling down. */
export const RECENT_PEAK_SHARE = 0.75;
/** A pod that has just started reports nothing for this long, although it has taken load. */
export const STARTING_SECONDS = 2;
/** A dip of one pod, or of this share of a large fleet, is noise around a boundary. */
export const NOISE_SHARE = 0.05;
/** A dip that lasts longer than this is a change of load. */
export const LONGEST_DIP_SECONDS = 300;
/** The spare share of the target burst capacity that it takes to remove the activator. */
export const DIRECT_MARGIN = 0.1;

/** The ratio between the backoff's levels of pods: 1, 2, 3, 4, 5, 7, 9, 12... */
export const LEVEL_GROWTH = 1.25;
/** The ratio between the backoff's bins of idle gaps. */
export const GAP_GROWTH = 1.3;
/** The weight that earlier gaps keep at each new one, so that a changed rhythm wins in time. */
export const FADE_PER_GAP = 0.9;
/** The counts of gaps also halve in this time. */
export const HALF_LIFE_SECONDS = 4 * 3600;
/** In gaps: the prior weight of load that never returns. */
export const NO_RETURN_PRIOR = 0.1;

/** One second in which requests wait for a pod costs as much as this many of an idle pod. */
export const IDLE_SECONDS_PER_START_SECOND = 90;
/** Even the quickest pod has to be asked for, scheduled and routed to. */
export const SHORTEST_START_SECONDS = 5;
/** The weight of one new start time, so that a pod that waited for a node does not dominate. */
export const START_WEIGHT = 0.25;
