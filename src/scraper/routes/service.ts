import { backoffMs } from '../../runtime/backoff.ts';
import type { Resolver, Runtime } from '../../runtime/runtime.ts';
import type { Answer } from '../signals/signal.ts';
import type { Dialer } from './dialer.ts';
import type { Connection } from './connection.ts';
import { MAX_SAMPLE, NO_PODS, type PodSet, sampleSizeOf } from '../pod-set.ts';
import type { Progress, Route } from './route.ts';

// Behind a sidecar: requests at once, and connections kept. The spare ones cover hung requests.
const LANES = 4;
const MAX_BALANCED_CONNECTIONS = 8;
// Even between two pods, a balancer repeats itself this often only once in 16 million times.
const REPEATS_WHEN_PINNED = 24;
// Behind kube-proxy, this many connections a pod miss a given pod once in 3,000 times.
const SEARCHES_PER_POD = 8;
// After those, a pod that is still missing is looked for ever more rarely.
const SEARCH_BACKOFF = { firstMs: 2000, maxMs: 60_000 };
// Searches that a large revision's round starts with. A pod that is not found is in no sample.
const SEARCHES_FIRST = 8;
// The share of failed searches is a mean over about the last 30.
const SEARCH_FADE = 0.97;

type Address = { kind: 'unknown' } | { kind: 'resolving' } | { kind: 'known'; ip: string };

interface Options {
  readonly dialer: Dialer;
  readonly resolver: Resolver;
  readonly host: string;
  readonly onResolved: (found: boolean) => void;
}

/**
 * Reaches pods through the private Service. kube-proxy pins a connection to one pod, so one is
 * kept for each pod found. A sidecar balances every request, so a few connections reach them all.
 * Which of the two is at work shows in the answers.
 */
export class ServiceRoute implements Route {
  readonly #runtime: Runtime;
  readonly #options: Options;
  /** Each connection with the pod that gave its last answer, if that was good, the longest unused first. */
  readonly #connections = new Map<Connection, string | undefined>();
  /** Behind kube-proxy: pods whose connection failed, and that have not been found again. */
  readonly #lost = new Set<string>();
  #podSet = NO_PODS;
  #address: Address = { kind: 'unknown' };
  #balanced = false;
  #repeats = 0;
  #searches = 0;
  #searchAt = 0;
  /** Fading counts of first requests on new connections, which land on any pod alike. */
  #draws = { all: 0, failed: 0 };
  /** The round whose lookup is under way or failed. It does not start another. */
  #askedIn: Progress | undefined;

  constructor(runtime: Runtime, options: Options) {
    this.#runtime = runtime;
    this.#options = options;
  }

  get sampleSize(): number {
    return sampleSizeOf(this.#podSet.pods.length, this.#balanced);
  }

  get reachablePods(): number {
    return this.#podSet.pods.length;
  }

  get silentPods(): number {
    const { pods, unready } = this.#podSet;
    const { all, failed } = this.#draws;
    if (this.#balanced || failed === 0) return this.#lost.size + unready.length;
    // A pod that never answered has no name to be lost by. Failed searches show how many there are.
    let missing = pods.length;
    for (const pod of this.#connections.values()) if (pod !== undefined) missing--;
    const unnamed = Math.min(missing, Math.round((pods.length * failed) / all));
    return Math.max(this.#lost.size, unnamed) + unready.length;
  }

  get resolving(): boolean {
    return this.#address.kind === 'resolving';
  }

  setPods(podSet: PodSet): void {
    if (podSet.pods !== this.#podSet.pods) this.#searchAfresh();
    this.#podSet = podSet;
    const isReady = (pod: string): boolean =>
      (podSet.byName.get(pod)?.group ?? 'unready') !== 'unready';
    for (const pod of this.#lost) if (!isReady(pod)) this.#lost.delete(pod);
    if (this.#balanced) return;
    for (const [connection, pod] of this.#connections)
      if (pod !== undefined && !isReady(pod)) this.#drop(connection);
  }

  next(round: Progress): Connection | undefined {
    if (this.#balanced) {
      if (round.awaited.size >= LANES) return undefined;
      return this.#idleConnection(undefined) ?? this.#open(round);
    }
    const large = this.#podSet.pods.length > MAX_SAMPLE;
    const early = large && round.asked < SEARCHES_FIRST ? this.#search(round) : undefined;
    const connection = early ?? this.#idleConnection(round.heard) ?? this.#search(round);
    // With no answer and nothing to wait for, any pod will do.
    return (
      connection ?? (round.heard.size + round.awaited.size === 0 ? this.#open(round) : undefined)
    );
  }

  settled(connection: Connection, answer: Answer): void {
    const before = this.#connections.get(connection);
    this.#connections.delete(connection);
    if (answer.ok) this.#observe(before, answer.stat.podName);
    else if (before === undefined) this.#doubtAddress();
    if (before === undefined) {
      this.#draws.all = this.#draws.all * SEARCH_FADE + 1;
      this.#draws.failed = this.#draws.failed * SEARCH_FADE + (answer.ok ? 0 : 1);
    }

    const pod = answer.ok ? answer.stat.podName : undefined;
    if (pod !== undefined) this.#lost.delete(pod);
    else if (before !== undefined && !this.#balanced) this.#lost.add(before);
    // Behind a sidecar an error is the pod's, not the connection's, unless it comes twice in a row.
    const wanted = this.#balanced
      ? this.#connections.size < MAX_BALANCED_CONNECTIONS && (pod ?? before) !== undefined
      : pod !== undefined && !this.#holds(pod);
    if (wanted && !connection.closed) {
      // A find ends an outage, or shows that kube-proxy has caught up, so more may follow.
      if (before === undefined) this.#searchAfresh();
      this.#connections.set(connection, pod);
      return;
    }
    // A pod that was lost, or that there is no room to keep, has to be found again.
    if (answer.ok ? connection.closed : before !== undefined) this.#searchAfresh();
    connection.close();
  }

  close(): void {
    if (this.#connections.size === 0 && this.#address.kind === 'unknown') return;
    for (const connection of this.#connections.keys()) this.#drop(connection);
    this.#lost.clear();
    this.#address = { kind: 'unknown' };
    this.#searchAfresh();
  }

  #observe(before: string | undefined, pod: string): void {
    if (before === undefined || this.#podSet.pods.length < 2) return;
    this.#repeats = before === pod ? this.#repeats + 1 : 0;
    if (before !== pod) this.#balanced = true;
    else if (this.#repeats === REPEATS_WHEN_PINNED && this.#balanced) {
      this.#balanced = false;
      this.#searchAfresh();
    }
  }

  #holds(pod: string): boolean {
    for (const held of this.#connections.values()) if (held === pod) return true;
    return false;
  }

  #idleConnection(except: ReadonlySet<string> | undefined): Connection | undefined {
    for (const [connection, pod] of this.#connections) {
      if (!connection.busy && (pod === undefined || !except?.has(pod))) return connection;
    }
    return undefined;
  }

  /** A new connection, in the hope that it lands on a pod that has none. */
  #search(round: Progress): Connection | undefined {
    const { clock, random } = this.#runtime;
    const pods = this.#podSet.pods.length;
    if (this.#connections.size >= pods || clock.now() < this.#searchAt) return undefined;
    const connection = this.#open(round);
    if (!connection) return undefined;
    const futile = ++this.#searches - SEARCHES_PER_POD * pods;
    if (futile > 0) this.#searchAt = clock.now() + backoffMs(futile, SEARCH_BACKOFF, random);
    return connection;
  }

  #searchAfresh(): void {
    this.#searches = 0;
    this.#searchAt = 0;
  }

  #open(round: Progress): Connection | undefined {
    const { dialer, host } = this.#options;
    if (this.#address.kind === 'known') {
      const connection = dialer.open(host, this.#address, this.#connections.size);
      this.#connections.set(connection, undefined);
      return connection;
    }
    if (this.#address.kind === 'unknown' && this.#askedIn !== round) {
      this.#askedIn = round;
      void this.#resolve(); // It cannot reject, and `close` disowns its result.
    }
    return undefined;
  }

  async #resolve(): Promise<void> {
    const { resolver, host, onResolved } = this.#options;
    const lookup: Address = { kind: 'resolving' };
    this.#address = lookup;
    const ip = await resolver.resolve(host);
    if (this.#address !== lookup) return;
    this.#address = ip === undefined ? { kind: 'unknown' } : { kind: 'known', ip };
    if (ip !== undefined) this.#askedIn = undefined;
    onResolved(ip !== undefined);
  }

  /** A new connection failed: the Service may have been made again with another ClusterIP. */
  #doubtAddress(): void {
    if (this.#address.kind !== 'known') return;
    this.#options.resolver.forget(this.#options.host);
    this.#address = { kind: 'unknown' };
  }

  #drop(connection: Connection): void {
    connection.close();
    this.#connections.delete(connection);
  }
}
