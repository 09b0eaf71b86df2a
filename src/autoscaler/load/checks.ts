// When to ask the pods of a workload whose load the activators report.
import type { WorkloadSettings } from '../../config/types.ts';
import type { Scrape } from '../../protocol/stat.ts';
import { NEVER } from '../plain.ts';
import type { Fleet } from '../view.ts';
import { type Activators, CARRY_SECONDS } from './activators.ts';

// While activators report the load, pods are asked after these waits for requests that the reports
// lack. The waits differ, so that periodic requests cannot always fall between two checks.
const CHECK_SECONDS = [8, 11, 9, 10]; // Test: pace.test.ts "bypass the activator"
// What goes unseen between two checks lowers the mean by at most this share.
const CHECK_WINDOW_SHARE = 0.2; // Test: pace.test.ts "a short window"

/** The part of a meter that says when. */
interface Heard {
  readonly activators: Activators;
  readonly reportedAt: number;
  readonly lastScrape: Scrape;
  readonly scrapedAt: number;
  readonly scrapes: number;
  readonly scrapesFailingSince: number | undefined;
}

/**
 * Until when the reports can do without a scrape: while they keep coming, and need as many pods as
 * the pods' own last figure did. Load that has left the reports may be going round the activator.
 */
export function nextCheckAt(meter: Heard, settings: WorkloadSettings, fleet: Fleet): number {
  const { activators, lastScrape, scrapedAt, reportedAt } = meter;
  if (!settings.scraped || meter.scrapesFailingSince !== undefined) return NEVER;
  const figure = settings.metric === 'rps' ? 'requests' : 'concurrency';
  const reportedPods = Math.ceil(activators[figure] / settings.target);
  if (Math.ceil(lastScrape.traffic[figure] / settings.target) > reportedPods) return NEVER;
  const waitSeconds = Math.min(
    CHECK_SECONDS[meter.scrapes % CHECK_SECONDS.length] ?? 0,
    Math.floor((CHECK_WINDOW_SHARE * settings.stableWindowMs) / 1000),
  );
  // No report is owed for an idle workload, and `min-scale` keeps its pods whatever they show.
  if (!activators.reporting && fleet.replicas <= settings.minScale) return scrapedAt + waitSeconds;
  if (!activators.reporting) return NEVER;
  return Math.min(scrapedAt + waitSeconds, reportedAt + CARRY_SECONDS + 1);
}
