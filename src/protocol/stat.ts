/** One second of traffic. The proxied figures are the part that came through an activator. */
export interface Traffic {
  readonly concurrency: number;
  readonly proxiedConcurrency: number;
  readonly requests: number;
  readonly proxiedRequests: number;
}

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

// No cluster carries this much, and sums of such values stay finite.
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
