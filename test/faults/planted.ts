import type { Invariant } from './referee.ts';

/** One edit to the source, made only in the simulation's bundle. */
export interface PlantedBug {
  readonly file: string;
  /** It must occur exactly once in the file. */
  readonly find: string;
  readonly replace: string;
  readonly breaks: Invariant;
}

export const PLANTED: Record<string, PlantedBug> = {
  'lease-outlives-its-time': {
    file: 'src/sharding/elector.ts',
    find: 'sentAt + timing.validMs',
    replace: 'sentAt + 4 * timing.validMs',
    breaks: 'one writer',
  },
  'zero-without-probe': {
    file: 'src/autoscaler/zero.ts',
    find: 'probed || !settings.scraped',
    replace: 'true',
    breaks: 'activator before zero',
  },
  'max-scale-off-by-one': {
    file: 'src/autoscaler/lifecycle.ts',
    find: 'if (pods > most)',
    replace: 'if (pods > most + 1)',
    breaks: 'within bounds',
  },
  'failed-scrape-is-idle': {
    file: 'src/controller/revision.ts',
    find: 'recordScrapeFailure(now)',
    replace: `recordScrape(
      { concurrency: 0, proxiedConcurrency: 0, requests: 0, proxiedRequests: 0 }, now)`,
    breaks: 'no blind scale-down',
  },
  'silent-watch-is-trusted': {
    file: 'src/kube/informer.ts',
    find: "stream.abort(new DeadlinePassed('the watch fell silent'));",
    replace: '',
    breaks: 'convergence',
  },
};
