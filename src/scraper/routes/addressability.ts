import { LRUCache } from 'lru-cache';
import { backoffMs, type BackoffRange } from '../../runtime/backoff.ts';
import type { LabelledCounter } from '../../runtime/metrics.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import type { AddressabilityReport, ScrapeTarget } from '../target.ts';

export const ADDRESSABILITY_STATES = ['untested', 'addressable', 'not-addressable'] as const;
export type AddressabilityState = (typeof ADDRESSABILITY_STATES)[number];

/** A lone pod that answers its test is only `reachable`: a balancer would pick it too. */
const TEST_OUTCOMES = ['addressable', 'not-addressable', 'reachable', 'inconclusive'] as const;
export type TestOutcome = (typeof TEST_OUTCOMES)[number];

export type RevisionId = Pick<ScrapeTarget, 'key' | 'namespace'>;

export interface CachedAddressability {
  readonly state: AddressabilityState;
  readonly scope: 'revision' | 'namespace' | 'cluster';
}

// Twice the 10,000 revisions that one replica is sized for. An evicted one inherits again.
const MAX_REVISIONS = 20_000;
const MAX_NAMESPACES = 5000;
// Longer than the slowest recheck, so that only an unused entry expires.
const EXPIRY_MS = 60 * 60_000; // Test: "expires when nothing renews it"
// The wait after a test that did not succeed. Narrower scopes wait longer, so that the next test
// goes to another namespace and another revision. Tests: "rechecks back off".
const RECHECK = {
  cluster: { firstMs: 2000, maxMs: 60_000 },
  namespace: { firstMs: 15_000, maxMs: 10 * 60_000 },
  revision: { firstMs: 30_000, maxMs: 30 * 60_000 },
};

type Backoff = { failures: number; recheckAt: number };
type Entry = Backoff & { state: AddressabilityState };
type Cache = LRUCache<string, Entry>;
const NO_BACKOFF: Readonly<Backoff> = { failures: 0, recheckAt: 0 };

/** Returns the entry for `key`, or a new one. Setting a `state` restarts its time to live. */
function upsert(cache: Cache, key: string, state?: AddressabilityState): Entry {
  const known = cache.get(key);
  if (known && !state) return known;
  const entry = { ...NO_BACKOFF, ...known, state: state ?? 'untested' };
  cache.set(key, entry);
  return entry;
}

/** Caches whether dialling a pod's IP reaches that pod, and limits how often that is tested. */
export class Addressability {
  readonly #runtime: Runtime;
  readonly #revisions: Cache;
  readonly #namespaces: Cache;
  readonly #cluster: Cache;
  readonly #clusterBackoff = { ...NO_BACKOFF };
  readonly #tests: LabelledCounter<TestOutcome>;
  #testing = false;

  constructor(runtime: Runtime) {
    const { clock, metrics } = runtime;
    const evictions = metrics.counter({
      name: 'tidegate_addressability_evictions_total',
      help: 'Verdicts dropped because the cache was full.',
    });
    const cache = (max: number): Cache =>
      new LRUCache({
        // With `max` the cache would allocate all its slots at once.
        maxSize: max,
        sizeCalculation: () => 1,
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
      values: TEST_OUTCOMES,
    });
  }

  report(): Omit<AddressabilityReport, 'revisions'> {
    const namespaces = [...this.#namespaces.entries()]
      .map(([name, { state }]) => ({ name, verdict: state }))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
    return { cluster: this.#cluster.get('')?.state ?? 'untested', namespaces };
  }

  /** The state of the narrowest scope that has been tested. */
  lookup({ key, namespace }: RevisionId): CachedAddressability {
    const own = this.#revisions.get(key)?.state ?? 'untested';
    if (own !== 'untested') return { state: own, scope: 'revision' };
    const shared = this.#namespaces.get(namespace)?.state ?? 'untested';
    if (shared !== 'untested') return { state: shared, scope: 'namespace' };
    return { state: this.#cluster.get('')?.state ?? 'untested', scope: 'cluster' };
  }

  /** The latest finding applies to the revision, its namespace and the cluster. */
  record({ key, namespace }: RevisionId, state: 'addressable' | 'not-addressable'): void {
    const own = upsert(this.#revisions, key, state);
    const shared = upsert(this.#namespaces, namespace, state);
    upsert(this.#cluster, '', state);
    if (state === 'addressable') {
      for (const entry of [own, shared]) Object.assign(entry, NO_BACKOFF);
      return;
    }
    this.#backOff(own, RECHECK.revision);
    // When a mesh is turned on, all revisions report it at once. That counts as one failure.
    if (this.#runtime.clock.now() >= shared.recheckAt) this.#backOff(shared, RECHECK.namespace);
  }

  /** True if the revision may test now. No other may until it calls `endTest`. */
  beginTest({ key, namespace }: RevisionId): boolean {
    const now = this.#runtime.clock.now();
    if (this.#testing || now < this.#clusterBackoff.recheckAt) return false;
    if (now < (this.#namespaces.get(namespace)?.recheckAt ?? 0)) return false;
    if (now < (this.#revisions.get(key)?.recheckAt ?? 0)) return false;
    this.#testing = true;
    return true;
  }

  endTest(revision: RevisionId, outcome: TestOutcome): void {
    this.#testing = false;
    this.#tests.add(outcome);
    const passed = outcome === 'addressable' || outcome === 'reachable';
    if (passed) Object.assign(this.#clusterBackoff, NO_BACKOFF);
    else this.#backOff(this.#clusterBackoff, RECHECK.cluster);

    if (outcome === 'inconclusive') {
      // A crash or a time-out changes no state. It only lets another revision test next.
      this.#backOff(upsert(this.#revisions, revision.key), RECHECK.revision);
      this.#backOff(upsert(this.#namespaces, revision.namespace), RECHECK.namespace);
    } else if (outcome !== 'reachable') this.record(revision, outcome);
  }

  /** For when the network has changed: the states stay, but each may be tested again at once. */
  resetBackoffs(): void {
    const all = [this.#clusterBackoff, ...this.#namespaces.values(), ...this.#revisions.values()];
    for (const backoff of all) Object.assign(backoff, NO_BACKOFF);
  }

  forget(key: string): void {
    this.#revisions.delete(key);
  }

  #backOff(backoff: Backoff, range: BackoffRange): void {
    const { clock, random } = this.#runtime;
    backoff.recheckAt = clock.now() + backoffMs(++backoff.failures, range, random);
  }
}
