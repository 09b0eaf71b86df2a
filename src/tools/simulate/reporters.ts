// What the activator and the queue-proxies would say about a simulated second.
import type { Scrape, Traffic } from '../../protocol/stat.ts';
import type { Random } from '../../runtime/clock.ts';
import { sampleSizeOf } from '../../scraper/pod-set.ts';
import type { SecondTotals } from './service.ts';

/** A factor with mean 1 whose logarithm has the given deviation. */
export function noise(random: Random, deviation: number): number {
  if (deviation === 0) return 1;
  const normal = Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
  return Math.exp(normal * deviation - deviation ** 2 / 2);
}

const report = (concurrency: number, requests: number): Traffic => ({
  concurrency,
  proxiedConcurrency: 0,
  requests,
  proxiedRequests: 0,
});

export class ActivatorReporter {
  #state: 'silent' | 'announced' | 'reporting' = 'silent';

  /** The report that the activator sends at once for the first request after an idle period. */
  announce(): Traffic | undefined {
    if (this.#state !== 'silent') return undefined;
    this.#state = 'announced';
    return report(1, 1);
  }

  /** The report at the end of a second. After an idle second it sends zeros, and then stops. */
  periodic(totals: SecondTotals): Traffic | undefined {
    if (this.#state === 'silent') return undefined;
    const announced = this.#state === 'announced' ? 1 : 0;
    const concurrency = totals.activatorQueued + totals.forwardedBusy;
    this.#state = concurrency > 0 ? 'reporting' : 'silent';
    return report(
      Math.max(0, concurrency - announced),
      Math.max(0, totals.activatorArrivals - announced),
    );
  }
}

/** A scrape of some of the ready pods, scaled up to all of them. */
export function scrape(
  totals: SecondTotals,
  ready: number,
  serviceTimeMs: number,
  random: Random,
): Scrape {
  const sampled = sampleSizeOf(ready);
  const concurrency = totals.busy + totals.queued - totals.activatorQueued;
  // Sampling error. A pod's load varies like a Poisson count, less so if requests are short.
  const seenPerPod = (concurrency / ready) * Math.max(1, 1000 / serviceTimeMs);
  const variance = (1 / sampled - 1 / ready) / Math.max(1, seenPerPod);
  const factor = noise(random, concurrency > 0 ? Math.sqrt(variance) : 0);
  const traffic = {
    concurrency: concurrency * factor,
    proxiedConcurrency: totals.forwardedBusy * factor,
    requests: (totals.arrivals - totals.activatorArrivals + totals.forwarded) * factor,
    proxiedRequests: totals.forwarded * factor,
  };
  return { traffic, pods: ready, sampled, silent: 0, unconfirmed: 0, spread: 0 };
}
