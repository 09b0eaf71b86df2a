import type { Traffic } from '../protocol/stat.ts';
import type { ScrapeTarget } from './target.ts';

export type Sum = { -readonly [Field in keyof Traffic]: number };

export const emptySum = (): Sum => ({
  concurrency: 0,
  proxiedConcurrency: 0,
  requests: 0,
  proxiedRequests: 0,
});

export function addTo(sum: Sum, traffic: Traffic, weight: number): Sum {
  sum.concurrency += traffic.concurrency * weight;
  sum.proxiedConcurrency += traffic.proxiedConcurrency * weight;
  sum.requests += traffic.requests * weight;
  sum.proxiedRequests += traffic.proxiedRequests * weight;
  return sum;
}

export const scaled = (traffic: Traffic, weight: number): Sum => addTo(emptySum(), traffic, weight);

/** The figure that the revision scales on. */
export const loadOf = (traffic: Traffic, { metric }: ScrapeTarget['settings']): number =>
  metric === 'rps' ? traffic.requests : traffic.concurrency;
