import { LRUCache } from 'lru-cache';
import { backoffMs, type BackoffRange } from '../../runtime/backoff.ts';
import type { LabelledCounter } from '../../runtime/metrics.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import type { ScrapeReport } from '../target.ts';

export type AddressabilityState = ScrapeReport['verdict'];
export const ADDRESSABILITY_STATES = ['untested', 'addressable', 'not-addressable'] as const;

/** How a test ended. A lone pod that answers is `reachable`: a balancer would pick it too. */
const OUTCOMES = ['addressable', 'not-addressable', 'reachable', 'inconclusive'] as const;
export type Outcome = (typeof OUTCOMES)[number];

export interface Subject {
  readonly key: string;
  readonly namespace: string;
}

export interface CachedAddressability {
  readonly verdict: AddressabilityState;
  readonly scope: 'revision' | 'namespace' | 'cluster';
}

// Twice the 10,000 revisions that one replica is sized for. An evicted one inherits again.
const MAX_REVISIONS = 20_000;
const MAX_NAMESPACES = 5000;
// Longer than the slowest recheck, so that only a verdict that nobody uses runs out.
const EXPIRY_MS = 60 * 60_000;
// The wait after a test that did not succeed. The cluster's is the budget that all share. The
// others are longer, so that the turn passes to another namespace and another revision.
const RECHECK = {
  cluster: { firstMs: 2000, maxMs: 60_000 },
  namespace: { firstMs: 15_000, maxMs: 10 * 60_000 },
  revision: { firstMs: 30_000, maxMs: 30 * 60_000 },
};

interface Schedule {
  setbacks: number;
  recheckAt: number;
}

interface Entry extends Schedule {
  verdict: AddressabilityState;
}

type Cache = LRUCache<string, Entry>;

/** Whether dialling a pod's IP reaches that pod: what is known, and who may find out next. */
export class Addressability {
  readonly #runtime: Runtime;
  readonly #revisions: Cache;
  readonly #namespaces: Cache;
  readonly #cluster: Cache;
  readonly #budget: Schedule = { setbacks: 0, recheckAt: 0 };
  readonly #tests: LabelledCounter<Outcome>;
  #testing = false;

  constructor(runtime: Runtime) {
    const { clock, metrics } = runtime;
    const evictions = metrics.counter({
      name: 'tidegate_addressability_evictions_total',
      help: 'Verdicts dropped because the cache was full.',
    });
    const cache = (max: number): Cache =>
      new LRUCache({
        max,
        ttl: EXPIRY_MS,
        ttlResolution: 0,
        perf: clock,
        dispose: (_entry, _key, reason) => reason === 'evict' && evictions.add(),
      });
    this.#runtime = runtime;
    this.#revisions = cache(MAX_REVISIONS);
    this.#namespaces = cache(MAX_NAMESPACES);
    this.#cluster = cache(1);
    this.#tests = metrics.counterBy({
      name: 'tidegate_addressability_tests_total',
      help: 'Tests of whether a pod can be reached by its own IP.',
      label: 'outcome',
      values: OUTCOMES,
    });
  }

  get cluster(): AddressabilityState {
    return this.#cluster.get('')?.verdict ?? 'untested';
  }

  namespaces(): { name: string; verdict: AddressabilityState }[] {
    return [...this.#namespaces.entries()]
      .map(([name, { verdict }]) => ({ name, verdict }))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** The verdict of the narrowest scope that has one. */
  about({ key, namespace }: Subject): CachedAddressability {
    const own = this.#revisions.get(key)?.verdict ?? 'untested';
    if (own !== 'untested') return { verdict: own, scope: 'revision' };
    const shared = this.#namespaces.get(namespace)?.verdict ?? 'untested';
    if (shared !== 'untested') return { verdict: shared, scope: 'namespace' };
    return { verdict: this.cluster, scope: 'cluster' };
  }

  /** The latest finding stands for the revision, its namespace and the cluster. */
  learn(subject: Subject, verdict: 'addressable' | 'not-addressable'): void {
    const { key, namespace } = subject;
    const own = this.#record(this.#revisions, key, verdict);
    const shared = this.#record(this.#namespaces, namespace, verdict);
    this.#record(this.#cluster, '', verdict);
    if (verdict === 'addressable') {
      for (const schedule of [own, shared]) reset(schedule);
      return;
    }
    this.#postpone(own, RECHECK.revision);
    // When a mesh is turned on, all its revisions say so at once. That is one setback.
    if (this.#runtime.clock.now() >= shared.recheckAt) this.#postpone(shared, RECHECK.namespace);
  }

  /** Takes the cluster's one turn to test, if it is free and due. `endTest` gives it back. */
  beginTest({ key, namespace }: Subject): boolean {
    const now = this.#runtime.clock.now();
    if (this.#testing || now < this.#budget.recheckAt) return false;
    if (now < (this.#namespaces.get(namespace)?.recheckAt ?? 0)) return false;
    if (now < (this.#revisions.get(key)?.recheckAt ?? 0)) return false;
    this.#testing = true;
    return true;
  }

  endTest(subject: Subject, outcome: Outcome): void {
    this.#testing = false;
    this.#tests.add(outcome);
    if (outcome === 'addressable' || outcome === 'reachable') reset(this.#budget);
    else this.#postpone(this.#budget, RECHECK.cluster);

    if (outcome === 'addressable' || outcome === 'not-addressable') this.learn(subject, outcome);
    if (outcome !== 'inconclusive') return;
    // A crash or a time-out changes no verdict. It only passes the turn on.
    this.#postpone(this.#entry(this.#revisions, subject.key), RECHECK.revision);
    this.#postpone(this.#entry(this.#namespaces, subject.namespace), RECHECK.namespace);
  }

  /** The network has changed: verdicts stand, but each may be tested again at once. */
  recheckSoon(): void {
    reset(this.#budget);
    for (const entry of this.#namespaces.values()) reset(entry);
    for (const entry of this.#revisions.values()) reset(entry);
  }

  forget(key: string): void {
    this.#revisions.delete(key);
  }

  #entry(cache: Cache, key: string): Entry {
    const known = cache.get(key);
    if (known) return known;
    const entry: Entry = { verdict: 'untested', setbacks: 0, recheckAt: 0 };
    cache.set(key, entry);
    return entry;
  }

  #record(cache: Cache, key: string, verdict: AddressabilityState): Entry {
    const entry = this.#entry(cache, key);
    entry.verdict = verdict;
    cache.set(key, entry); // Starts its time to live again.
    return entry;
  }

  #postpone(schedule: Schedule, range: BackoffRange): void {
    const { clock, random } = this.#runtime;
    schedule.recheckAt = clock.now() + backoffMs(++schedule.setbacks, range, random);
  }
}

function reset(schedule: Schedule): void {
  schedule.setbacks = 0;
  schedule.recheckAt = 0;
}
