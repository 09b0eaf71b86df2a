import type { Stat } from '../../protocol/stat.ts';
import { timestamp, type Stored } from '../api/store.ts';
import { conditionOf, deploymentName, type Naming, type RawCondition } from './manifests.ts';
import { Meter } from './meter.ts';
import { ReplicaSet, type Nodes, type Pod } from './replica-set.ts';

/** What a revision needs from the cluster. */
export interface Surroundings extends Nodes {
  /** How long a controller takes to notice a change. */
  lagMs(): number;
  podChanged(pod: Pod, revision: Revision): void;
  /** Requests have begun to pass through the activator. */
  proxying(revision: Revision): void;
}

interface RevisionSpec extends Naming {
  readonly concurrency: number;
  readonly publicIp: string;
  readonly privateIp: string;
}

/** One revision's traffic, pods and route. Requests take a second, so rate equals concurrency. */
export class Revision {
  readonly namespace: string;
  readonly name: string;
  readonly key: string;
  readonly publicIp: string;
  readonly privateIp: string;
  /** Requests in flight at the activator, queued or passed on. */
  readonly atActivator = new Meter();
  readonly #passedOn = new Meter();
  readonly #direct = new Meter();
  readonly #cluster: Surroundings;
  readonly #concurrency: number;
  readonly #replicaSet: ReplicaSet;
  #demand = 0;
  #proxied = true;
  #routingStuck = false;
  #phase: 'settled' | 'due' | 'removed' = 'settled';

  constructor(cluster: Surroundings, spec: RevisionSpec) {
    const { namespace, name, labels } = spec;
    this.namespace = namespace;
    this.name = name;
    this.key = `${namespace}/${name}`;
    this.publicIp = spec.publicIp;
    this.privateIp = spec.privateIp;
    this.#cluster = cluster;
    this.#concurrency = spec.concurrency;
    this.#replicaSet = new ReplicaSet(cluster, { namespace, name, labels }, (pod) => {
      cluster.podChanged(pod, this);
      this.touch();
    });
  }

  /** Requests in flight. */
  get demand(): number {
    return this.#demand;
  }

  set demand(requests: number) {
    this.#demand = requests;
    this.#spreadLoad();
  }

  /** While set, requests that go straight to pods keep doing so, whatever the SKS says. */
  set routingStuck(stuck: boolean) {
    this.#routingStuck = stuck;
    this.touch();
  }

  /** Whether requests really pass through the activator now. */
  get proxied(): boolean {
    return this.#proxied;
  }

  get ready(): readonly Pod[] {
    return this.#replicaSet.ready;
  }

  get podStarts(): number {
    return this.#replicaSet.starts;
  }

  get deploymentKey(): string {
    return `${this.namespace}/${deploymentName(this.name)}`;
  }

  get replicas(): number {
    const spec = this.#cluster.store.get('deployments', this.deploymentKey)?.spec;
    return Number(spec?.['replicas'] ?? 0);
  }

  get autoscaler(): Stored | undefined {
    return this.#cluster.store.get('podautoscalers', this.key);
  }

  get sks(): Stored | undefined {
    return this.#cluster.store.get('serverlessservices', this.key);
  }

  /** The status of one of the PodAutoscaler's conditions. */
  condition(type: string): string | undefined {
    return conditionOf(this.autoscaler, type)?.status;
  }

  /** What the pod's queue-proxy reports. */
  statOf(pod: Pod): Stat {
    const now = this.#cluster.clock.now();
    const share = pod.state === 'ready' ? 1 / this.ready.length : 0;
    const proxied = this.#passedOn.mean(now) * share;
    const load = proxied + this.#direct.mean(now) * share;
    return {
      podName: pod.name,
      concurrency: load,
      proxiedConcurrency: proxied,
      requests: load,
      proxiedRequests: proxied,
      uptimeSeconds: (now - pod.bornAt) / 1000,
      timestamp: 0,
    };
  }

  /** Gives it its pods without a start delay. */
  warmUp(): void {
    this.#replicaSet.resize(this.replicas, true);
  }

  killPod(): void {
    this.#replicaSet.kill();
  }

  /** Something changed that the ReplicaSet or the SKS controller may have to act on. */
  touch(): void {
    if (this.#phase !== 'settled') return;
    this.#phase = 'due';
    this.#cluster.clock.after(this.#cluster.lagMs(), () => this.#reconcile());
  }

  retire(): void {
    this.#phase = 'removed';
    this.#replicaSet.resize(0);
    this.demand = 0;
  }

  #reconcile(): void {
    if (this.#phase === 'removed') return;
    this.#replicaSet.resize(this.replicas);
    const { sks } = this;
    const noPods = this.ready.length === 0;
    const asked = noPods || sks?.spec?.['mode'] !== 'Serve';
    if (!asked || noPods || !this.#routingStuck) this.#proxied = asked;
    if (sks) this.#reportRoute(sks, asked);
    this.#spreadLoad();
    this.#phase = 'settled';
  }

  #reportRoute(sks: Stored, proxied: boolean): void {
    const { clock, store } = this.#cluster;
    const serving = this.ready.length > 0 ? 'True' : 'Unknown';
    const condition = (type: string, status: string): RawCondition => {
      const before = conditionOf(sks, type);
      if (before?.status === status) return before;
      return { type, status, lastTransitionTime: timestamp(clock.now()) };
    };
    const status = {
      serviceName: this.name,
      privateServiceName: `${this.name}-private`,
      observedGeneration: sks.metadata.generation,
      conditions: [
        condition('ActivatorEndpointsPopulated', proxied ? 'True' : 'False'),
        condition('EndpointsPopulated', serving),
        condition('Ready', serving),
      ],
    };
    store.update('serverlessservices', this.key, (object) => ({ ...object, status }));
  }

  #spreadLoad(): void {
    const now = this.#cluster.clock.now();
    const proxied = this.#proxied ? this.#demand : 0;
    // The activator queues what the pods have no room for.
    const room = this.ready.length * (this.#concurrency || proxied);
    this.atActivator.set(proxied, now);
    this.#passedOn.set(Math.min(proxied, room), now);
    this.#direct.set(this.#demand - proxied, now);
    if (proxied > 0) this.#cluster.proxying(this);
  }
}
