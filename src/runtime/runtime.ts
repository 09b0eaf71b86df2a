import type { Clock, Random } from './clock.ts';
import type { Log } from './log.ts';
import type { Metrics } from './metrics.ts';

/** The dependencies injected into every long-lived component. */
export interface Runtime {
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Log;
  readonly metrics: Metrics;
}

/** Turns a fully qualified Service name into one IP address. */
export interface Resolver {
  /** Never rejects: undefined means that the name does not resolve now. */
  resolve(name: string): Promise<string | undefined>;
  /** The cached address stopped working, so the next `resolve` should ask again. */
  forget(name: string): void;
}
