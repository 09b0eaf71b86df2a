// The adaptive policy's tuning constants. Each names the test, or the row of `bench:policy`, that
// is worse without it.

// Pods bought for a backlog should clear it in this time once they are ready.
// Row "service time ÷ 4": 1.9 times the pod starts if the whole backlog gets pods.
export const DRAIN_SECONDS = 1;
// Standard deviations. Chance alone all but never puts a sample of pods this far off.
// Row "traffic × 20": 20 % more pod starts at 0.
export const SAMPLING_DEVIATIONS = 4.5;
// While traffic moves between the activator and the pods, each reports only a part of it.
// Row "mooncake-conv": 15 % more pod starts at 0.
export const HANDOVER_SECONDS = 2;

// The weight that the service time's estimate keeps each second: it follows about a minute.
// Row "nasa-launch": 7 % more waiting at 1.
export const SERVICE_TIME_FADE = 0.98;
// A mean service time over fewer requests than this is not used.
// Test: tuning.test.ts "one slow first request"
export const TRUSTED_REQUESTS = 10;
// A queue stands still if it changes by less than this share of itself and of its throughput.
// Test: model.test.ts "serves closed-loop clients"
export const STANDING_CHANGE = 0.1;
// A burst's queue stands still for one second at its turning point, but not for this many.
// Row "synthetic-regular": 2.5 times the pod starts at 1.
export const STANDING_SECONDS = 2;
// Reports lag by this much, so a drained backlog still shows in them.
// Test: model.test.ts "does not keep the pods of a backlog"
export const REPORT_LAG_SECONDS = 2;
// Requests that are still there after this time count as load, and no longer as a backlog.
// Test: tuning.test.ts "long requests count as load"
export const LONGEST_DRAIN_SECONDS = 15;

// The share of the stable window for which a peak is kept. The rest is for scaling down.
// Row "nasa-launch": 2.7 times the waiting at 0.
export const RECENT_PEAK_SHARE = 0.75;
// A pod that has just started reports nothing for this long, although it has taken load.
// Row "llm-conv": 15 % more pod starts at 0.
export const STARTING_SECONDS = 2;
// A dip of one pod, or of this share of a large fleet, is noise around a boundary.
// Test: tuning.test.ts "a large fleet"
export const NOISE_SHARE = 0.05;
// A dip that lasts longer than this is a change of load.
// Test: tuning.test.ts "a dip of more than five minutes"
export const LONGEST_DIP_SECONDS = 300;
// The spare share of the target burst capacity that it takes to remove the activator.
// Test: scenarios.test.ts "does not flap the route"
export const DIRECT_MARGIN = 0.1;

// The ratio between the backoff's levels of pods: 1, 2, 3, 4, 5, 7, 9, 12...
// Test: scenarios.test.ts "meets the third spike", at 1
export const LEVEL_GROWTH = 1.25;
// The ratio between the backoff's bins of idle gaps.
// Test: scenarios.test.ts "meets the third spike", at 4
export const GAP_GROWTH = 1.3;
// The weight that earlier gaps keep at each new one, so that a changed rhythm wins in time.
// Row "az-burst-10min": 9 % more pod-seconds at 1.
export const FADE_PER_GAP = 0.9;
// The counts of gaps also halve in this time.
// Test: tuning.test.ts "yesterday's rhythm"
export const HALF_LIFE_SECONDS = 4 * 3600;
// In gaps: the prior weight of load that never returns.
// Row "az-spiky-a": 4 % more pod-seconds at 0.
export const NO_RETURN_PRIOR = 0.1;

// One second in which requests wait for a pod costs as much as this many of an idle pod.
// Test: model.test.ts "holds across longer gaps"
export const IDLE_SECONDS_PER_START_SECOND = 90;
// Even the quickest pod has to be asked for, scheduled and routed to.
// Test: model.test.ts "meets repeated spikes"
export const SHORTEST_START_SECONDS = 5;
