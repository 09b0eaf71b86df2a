import type { NetworkSettings } from '../config/types.ts';
import type { Histogram } from '../runtime/metrics.ts';
import type { Resolver, Runtime } from '../runtime/runtime.ts';
import type { Addressability } from './routes/addressability.ts';
import type { Dialer } from './routes/dialer.ts';

/** What the scraping of all revisions has in common. */
export interface ScrapeContext {
  readonly runtime: Runtime;
  readonly dialer: Dialer;
  readonly resolver: Resolver;
  readonly addressability: Addressability;
  readonly roundSeconds: Histogram;
  meshMode: NetworkSettings['meshMode'];
}
