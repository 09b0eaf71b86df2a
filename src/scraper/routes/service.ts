import { backoffMs } from '../../runtime/backoff.ts';
import type { RevisionDeps } from '../deps.ts';
import { MAX_SAMPLE, NO_PODS, type PodSet, sampleSizeOf } from '../pod-set.ts';
import { Connection } from './connection.ts';
import type { Progress, Route } from './route.ts';

// Limits behind a sidecar. The spare connections replace those that hold a hung request.
const MAX_BALANCED_REQUESTS = 4;
const MAX_BALANCED_CONNECTIONS = 8;
// Answers in a row from an unchanged pod that show a sidecar to be gone. Between two pods, a
// balancer does that once in 16 million times.
const REPEATS_WHEN_PINNED = 24; // Test: "when a sidecar is removed"
// New connections for each pod. Behind kube-proxy they miss a given pod once in 3,000 times.
const SEARCHES_PER_POD = 8; // Test: "summed exactly"
const SEARCH_BACKOFF = { firstMs: 2000, maxMs: 60_000 }; // Test: "looked for ever more rarely"
// Searches that a large revision's round starts with. A pod that is not found is in no sample.
const SEARCHES_FIRST = 8; // Test: "one connection is held for each ready pod"
// The decay per search of the share of failed searches, which is then a mean of about the last 30.
const SEARCH_DECAY = 0.97; // Test: "pods that never answer are counted as silent"

type Address = { kind: 'unknown' } | { kind: 'resolving' } | { kind: 'known'; ip: string };

/**
 * Reaches pods through the private Service. kube-proxy pins a connection to one pod, so the route
 * searches: it opens connections until it has one to each pod. A sidecar balances every request,
 * so a few connections reach all pods. The pod names in the answers show which of the two applies.
 */
export class ServiceRoute implements Route {
  readonly #deps: RevisionDeps;
  readonly #onResolved: (found: boolean) => void;
  /** Each connection with the pod that gave its last good answer, least recently used first. */
  readonly #connections = new Map<Connection, string | undefined>();
  /** Behind kube-proxy: pods whose connection failed, and that have not been found again. */
  readonly #lost = new Set<string>();
  /** Decaying counts of first requests on new connections, which land on any pod alike. */
  readonly #draws = { all: 0, failed: 0 };
  #podSet = NO_PODS;
  #address: Address = { kind: 'unknown' };
  #balanced = false;
  #repeats = 0;
  #searches = 0;
  #searchAt = 0;
  /** The round whose DNS lookup is under way or failed. It does not start another. */
  #lookupRound: Progress | undefined;

  constructor(deps: RevisionDeps, onResolved: (found: boolean) => void) {
    this.#deps = deps;
    this.#onResolved = onResolved;
  }

  get sampleSize(): number {
    return sampleSizeOf(this.reachablePods, this.#balanced);
  }

  get reachablePods(): number {
    return this.#podSet.ready.length;
  }

  get silentPods(): number {
    const { ready, unready } = this.#podSet;
    const { all, failed } = this.#draws;
    if (this.#balanced || failed === 0) return this.#lost.size + unready.length;
    // `#lost` lacks the pods that never answered. The share of failed searches estimates them.
    let missing = ready.length;
    for (const pod of this.#connections.values()) if (pod !== undefined) missing--;
    const estimated = Math.min(missing, Math.round((ready.length * failed) / all));
    return Math.max(this.#lost.size, estimated) + unready.length;
  }

  get resolving(): boolean {
    return this.#address.kind === 'resolving';
  }

  setPods(podSet: PodSet): void {
    if (podSet.ready !== this.#podSet.ready) this.#restartSearch();
    this.#podSet = podSet;
    const isReady = (pod: string): boolean =>
      (podSet.byName.get(pod)?.group ?? 'unready') !== 'unready';
    for (const pod of this.#lost) if (!isReady(pod)) this.#lost.delete(pod);
    if (this.#balanced) return;
    for (const [connection, pod] of this.#connections) {
      if (pod === undefined || isReady(pod)) continue;
      connection.close();
      this.#connections.delete(connection);
    }
  }

  next(round: Progress): Connection | undefined {
    const { heard, awaited, asked } = round;
    if (this.#balanced)
      return awaited.size < MAX_BALANCED_REQUESTS ? (this.#idle() ?? this.#open(round)) : undefined;
    const searchFirst = this.reachablePods > MAX_SAMPLE && asked < SEARCHES_FIRST;
    const early = searchFirst ? this.#search(round) : undefined;
    const connection = early ?? this.#idle(heard) ?? this.#search(round);
    // With no answer and nothing to wait for, any pod will do.
    return connection ?? (heard.size + awaited.size === 0 ? this.#open(round) : undefined);
  }

  release(connection: Connection, pod: string | undefined): void {
    const before = this.#connections.get(connection);
    this.#connections.delete(connection);
    if (pod !== undefined) this.#lost.delete(pod);
    if (before === undefined) this.#countDraw(pod === undefined);
    else if (pod !== undefined) this.#detectBalancer(before === pod);
    else if (!this.#balanced) this.#lost.add(before);

    // Behind a sidecar an error is the pod's, not the connection's, unless it comes twice in a row.
    const wanted = this.#balanced
      ? this.#connections.size < MAX_BALANCED_CONNECTIONS && (pod ?? before) !== undefined
      : pod !== undefined && !this.#holds(pod);
    if (wanted && !connection.closed) {
      // Finding a pod ends an outage, or shows that kube-proxy has caught up, so more may follow.
      if (before === undefined) this.#restartSearch();
      this.#connections.set(connection, pod);
      return;
    }
    // A pod that was lost, or whose socket there is no room to keep, has to be found again.
    if (pod !== undefined ? connection.closed : before !== undefined) this.#restartSearch();
    connection.close();
  }

  close(): void {
    if (this.#connections.size === 0 && this.#address.kind === 'unknown') return;
    for (const connection of this.#connections.keys()) connection.close();
    this.#connections.clear();
    this.#lost.clear();
    this.#address = { kind: 'unknown' };
    this.#restartSearch();
  }

  #countDraw(failed: boolean): void {
    this.#draws.all = this.#draws.all * SEARCH_DECAY + 1;
    this.#draws.failed = this.#draws.failed * SEARCH_DECAY + (failed ? 1 : 0);
    if (!failed || this.#address.kind !== 'known') return;
    // The Service may have been created again with another ClusterIP.
    this.#deps.resolver.forget(this.#deps.host);
    this.#address = { kind: 'unknown' };
  }

  #detectBalancer(samePod: boolean): void {
    if (this.reachablePods < 2) return;
    this.#repeats = samePod ? this.#repeats + 1 : 0;
    if (!samePod) this.#balanced = true;
    else if (this.#repeats === REPEATS_WHEN_PINNED && this.#balanced) {
      this.#balanced = false;
      this.#restartSearch();
    }
  }

  #holds(pod: string): boolean {
    for (const held of this.#connections.values()) if (held === pod) return true;
    return false;
  }

  #idle(except?: ReadonlySet<string>): Connection | undefined {
    for (const [connection, pod] of this.#connections) {
      if (!connection.busy && (pod === undefined || !except?.has(pod))) return connection;
    }
    return undefined;
  }

  /** Opens a connection, which may land on a pod that has none. */
  #search(round: Progress): Connection | undefined {
    const { clock, random } = this.#deps;
    const pods = this.reachablePods;
    if (this.#connections.size >= pods || clock.now() < this.#searchAt) return undefined;
    const connection = this.#open(round);
    if (!connection) return undefined;
    const excess = ++this.#searches - SEARCHES_PER_POD * pods;
    if (excess > 0) this.#searchAt = clock.now() + backoffMs(excess, SEARCH_BACKOFF, random);
    return connection;
  }

  #restartSearch(): void {
    this.#searches = 0;
    this.#searchAt = 0;
  }

  #open(round: Progress): Connection | undefined {
    if (this.#address.kind === 'known') {
      const connection = new Connection(this.#deps, this.#address, this.#connections.size);
      this.#connections.set(connection, undefined);
      return connection;
    }
    // The lookup cannot reject, and `close` discards its result.
    if (this.#address.kind === 'unknown' && this.#lookupRound !== round) void this.#resolve(round);
    return undefined;
  }

  async #resolve(round: Progress): Promise<void> {
    const lookup: Address = { kind: 'resolving' };
    this.#address = lookup;
    this.#lookupRound = round;
    const ip = await this.#deps.resolver.resolve(this.#deps.host);
    if (this.#address !== lookup) return;
    this.#address = ip === undefined ? { kind: 'unknown' } : { kind: 'known', ip };
    if (ip !== undefined) this.#lookupRound = undefined;
    this.#onResolved(ip !== undefined);
  }
}
