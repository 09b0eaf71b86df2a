/** One second of traffic. The proxied figures are the part that came through an activator. */
export interface Traffic {
  readonly concurrency: number;
  readonly proxiedConcurrency: number;
  readonly requests: number;
  readonly proxiedRequests: number;
}

/** One second of a whole revision, estimated from the answers of its pods. */
export interface Scrape {
  readonly traffic: Traffic;
  /** The pods that `traffic` is an estimate for. */
  readonly pods: number;
  /** The pods whose own answers went into the estimate. */
  readonly sampled: number;
  /** The pods that do not answer scrapes. */
  readonly silent: number;
  /** The share of `traffic` that comes from earlier answers, and may since have moved to other pods. */
  readonly unconfirmed: number;
  /** How uneven the sampled pods are: the standard deviation of their load over its mean. */
  readonly spread: number;
}

/** A scrape in which every pod answered. */
export const wholeScrape = (traffic: Traffic, pods: number): Scrape => ({
  traffic,
  pods,
  sampled: pods,
  silent: 0,
  unconfirmed: 0,
  spread: 0,
});

export const NO_SCRAPE: Scrape = wholeScrape(
  { concurrency: 0, proxiedConcurrency: 0, requests: 0, proxiedRequests: 0 },
  0,
);

/** Knative's default `max-revision-timeout-seconds`: no request lasts longer. */
export const LONGEST_REQUEST_MS = 600_000;

export const scaled = (traffic: Traffic, factor: number): Traffic => ({
  concurrency: traffic.concurrency * factor,
  proxiedConcurrency: traffic.proxiedConcurrency * factor,
  requests: traffic.requests * factor,
  proxiedRequests: traffic.proxiedRequests * factor,
});

export const isIdle = ({ concurrency, requests }: Traffic): boolean =>
  concurrency === 0 && requests === 0;

/** Whether these are the fixed figures that an idle activator sends on a revision's first request. */
export const isPlaceholder = ({ concurrency, requests }: Traffic): boolean =>
  concurrency === 1 && requests === 1;

/** What a queue-proxy or an activator reports. */
export interface Stat extends Traffic {
  readonly podName: string;
  readonly uptimeSeconds: number;
  /** Unix seconds. 0 until the first autoscaler replica to receive it stamps it. */
  readonly timestamp: number;
}

export interface StatMessage {
  readonly namespace: string;
  readonly name: string;
  readonly stat: Stat;
}

// In requests, or requests a second. No cluster carries this much, and sums of such values stay
// finite. Test: "a figure above 1e12 is not plausible".
const MAX_FIGURE = 1e12;
const plausible = (figure: number): boolean => figure >= 0 && figure <= MAX_FIGURE;

/** False if a figure is negative, absurd or not a number. */
export const isPlausible = (traffic: Traffic): boolean =>
  plausible(traffic.concurrency) &&
  plausible(traffic.proxiedConcurrency) &&
  plausible(traffic.requests) &&
  plausible(traffic.proxiedRequests);

export const keyOf = (object: { readonly namespace: string; readonly name: string }): string =>
  `${object.namespace}/${object.name}`;
