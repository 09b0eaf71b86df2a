import type { AddressLedger } from '../cardinality/ledger.ts';
import type { NetworkSettings } from '../config/types.ts';
import type { Counter, Histogram, LabelledCounter } from '../runtime/metrics.ts';
import type { Resolver, Runtime } from '../runtime/runtime.ts';
import type { Cause } from './failure.ts';
import type { Addressability, RevisionId } from './routes/addressability.ts';
import type { Limits } from './routes/limits.ts';
import type { Signal } from './signals/signal.ts';
import type { ScrapeReport } from './target.ts';
import type { ScrapeTransport } from './transport.ts';

export interface ScraperOptions {
  readonly transport: ScrapeTransport;
  readonly resolver: Resolver;
  readonly ledger: AddressLedger;
  readonly clusterDomain: string;
}

/** What the samplers of all revisions share. */
export interface SharedDeps extends Runtime, ScraperOptions {
  readonly limits: Limits;
  readonly connections: Counter;
  readonly requests: LabelledCounter<ScrapeReport['route']>;
  readonly failures: LabelledCounter<Cause>;
  readonly addressability: Addressability;
  readonly roundSeconds: Histogram;
  /** The current settings from `config-network`. */
  network(): NetworkSettings;
}

/** What one revision's sampler, routes and connections need. */
export interface RevisionDeps extends SharedDeps, RevisionId {
  /** The name of the private Service. */
  readonly host: string;
  readonly signal: Signal;
}
