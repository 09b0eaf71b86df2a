import type { Observations } from '../autoscaler/plan.ts';
import { NO_SCRAPE } from '../protocol/stat.ts';
import type { Round } from '../scraper/target.ts';
import type { Revision } from './revision.ts';
import type { Role } from './role.ts';

const NO_TRAFFIC: Round = { ok: true, ...NO_SCRAPE };

/**
 * Decides for every revision and writes nothing. Each decision takes the last one as done:
 * otherwise the live autoscaler's scale-downs would end our holds, and hide the difference.
 */
export class ShadowRole implements Role {
  readonly activatorLinked = false;
  readonly busySince = Infinity;
  readonly #replicas = new Map<Revision, number>();
  readonly #now: () => number;

  constructor(now: () => number) {
    this.#now = now;
  }

  owns(): boolean {
    return true;
  }

  amend(revision: Revision, seen: Observations): Observations {
    const { plan } = revision;
    if (!plan || seen.replicas === undefined) return seen;
    const replicas = plan.replicas ?? this.#replicas.get(revision) ?? seen.replicas;
    this.#replicas.set(revision, replicas);
    // No pod is left to scrape, and the live autoscaler, which hears the activator, sees no load.
    if (seen.replicas === 0 && replicas > 0) revision.record(NO_TRAFFIC);
    return {
      ...seen,
      replicas,
      ready: seen.replicas === 0 ? replicas : seen.ready,
      status: plan.status,
      routing: seen.routing && { ...seen.routing, mode: plan.mode },
      probePassedAt: this.#now(),
    };
  }

  apply(): void {}

  forget(revision: Revision): void {
    this.#replicas.delete(revision);
  }

  tick(): void {}

  async stop(): Promise<void> {}
}
