// One revision's ReplicaSet, kubelet and ServerlessService controller.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { podSpec } from '../../src/sandbox/cluster/manifests.ts';
import type { AdminClient } from '../../test/support/admin-client.ts';
import { PATHS } from './objects.ts';
import type { PodAutoscaler, ServerlessService } from './objects.ts';

export interface Pod {
  readonly name: string;
  readonly ip: string;
  readonly bornMs: number;
  readonly revision: Revision;
  ready: boolean;
}

export const POD_RANGE = '10.244.0.0/16';
const POD_START_MS = 1000;
const POD_STOP_MS = 1000;

let podsStarted = 0;

const timestamp = (): string => new Date().toISOString().replace(/\.\d+Z$/, 'Z');

export class Revision {
  readonly name: string;
  readonly selector = { 'serving.knative.dev/revisionUID': randomUUID() };
  readonly labels: Record<string, string>;
  /** Every replica count of the Deployment, stamped as its watch event arrives. */
  readonly history: { atMs: number; replicas: number }[] = [];
  /** Requests in flight, which scenarios set at will. Each takes one second. */
  demand = 0;
  readonly #api: AdminClient;
  readonly #podsByIp: Map<string, Pod>;
  readonly #pods: Pod[] = [];
  #autoscaler: PodAutoscaler | undefined;
  #service: ServerlessService | undefined;
  #state: 'idle' | 'working' | 'stale' = 'idle';

  constructor(api: AdminClient, podsByIp: Map<string, Pod>, name: string) {
    this.#api = api;
    this.#podsByIp = podsByIp;
    this.name = name;
    const parent = name.replace(/-\d+$/, '');
    this.labels = {
      ...this.selector,
      'serving.knative.dev/revision': name,
      'serving.knative.dev/configuration': parent,
      'serving.knative.dev/service': parent,
    };
  }

  get replicas(): number {
    return this.history.at(-1)?.replicas ?? 0;
  }

  get ready(): Pod[] {
    return this.#pods.filter((pod) => pod.ready);
  }

  /** Whether its requests pass through the activator. */
  get proxied(): boolean {
    return this.#service?.spec.mode !== 'Serve' || this.ready.length === 0;
  }

  condition(type: 'Ready' | 'Active'): string | undefined {
    return this.#autoscaler?.status?.conditions?.find((c) => c.type === type)?.status;
  }

  settledAt(pods: number): boolean {
    return (
      this.replicas === pods && this.ready.length === pods && this.condition('Ready') === 'True'
    );
  }

  /** Milliseconds from `startMs` until the Deployment first asked for `pods` or more. */
  msToReach(pods: number, startMs: number): number {
    const change = this.history.find(({ atMs, replicas }) => atMs >= startMs && replicas >= pods);
    if (!change) throw new Error(`${this.name} was not scaled to ${pods} after its load came`);
    return change.atMs - startMs;
  }

  setReplicas(replicas: number): void {
    if (replicas === this.history.at(-1)?.replicas) return;
    this.history.push({ atMs: performance.now(), replicas });
    void this.#reconcile();
  }

  setAutoscaler(autoscaler: PodAutoscaler): void {
    this.#autoscaler = autoscaler;
  }

  setServerlessService(service: ServerlessService): void {
    this.#service = service;
    void this.#reconcile();
  }

  /** A rejection means that the rig is broken, and is left to end the run. */
  async #reconcile(): Promise<void> {
    const running = this.#state !== 'idle';
    this.#state = 'stale';
    if (running) return;
    while (this.#beginPass()) {
      while (this.#pods.length !== this.replicas) {
        await (this.#pods.length < this.replicas ? this.#startPod() : this.#stopPod());
      }
      if (this.#service) await this.#reportEndpoints(this.#service);
    }
  }

  #beginPass(): boolean {
    this.#state = this.#state === 'stale' ? 'working' : 'idle';
    return this.#state === 'working';
  }

  async #startPod(): Promise<void> {
    const number = podsStarted++;
    const pod: Pod = {
      name: `${this.name}-deployment-${number}`,
      ip: `10.244.${Math.floor(number / 250)}.${(number % 250) + 1}`,
      bornMs: performance.now(),
      revision: this,
      ready: false,
    };
    this.#pods.push(pod);
    await this.#api.create(PATHS.pods, {
      metadata: { name: pod.name, labels: this.labels },
      spec: podSpec(true),
    });
    void sleep(POD_START_MS).then(() => this.#markReady(pod));
  }

  async #markReady(pod: Pod): Promise<void> {
    if (!this.#pods.includes(pod)) return;
    this.#podsByIp.set(pod.ip, pod);
    const status = {
      phase: 'Running',
      podIP: pod.ip,
      podIPs: [{ ip: pod.ip }],
      startTime: timestamp(),
      conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: timestamp() }],
    };
    await this.#api.merge(`${PATHS.pods}/${pod.name}/status`, { status }).catch((error) => {
      if (this.#pods.includes(pod)) throw error; // Otherwise it was deleted meanwhile.
    });
    pod.ready = true;
    await this.#reconcile();
  }

  async #stopPod(): Promise<void> {
    const pod = this.#pods.pop();
    if (!pod) return;
    await this.#api.delete(`${PATHS.pods}/${pod.name}`);
    setTimeout(() => this.#podsByIp.delete(pod.ip), POD_STOP_MS); // A terminating pod still answers.
  }

  async #reportEndpoints({ metadata, status: before }: ServerlessService): Promise<void> {
    const serving = this.ready.length > 0 ? 'True' : 'Unknown';
    const wanted = Object.entries({
      ActivatorEndpointsPopulated: this.proxied ? 'True' : 'False',
      EndpointsPopulated: serving,
      Ready: serving,
    });
    const kept = wanted.map(([type, status]) =>
      before?.conditions?.find((c) => c.type === type && c.status === status),
    );
    if (before?.observedGeneration === metadata.generation && kept.every(Boolean)) return;
    const status = {
      serviceName: this.name,
      privateServiceName: `${this.name}-private`,
      observedGeneration: metadata.generation,
      conditions: wanted.map(
        ([type, value], i) => kept[i] ?? { type, status: value, lastTransitionTime: timestamp() },
      ),
    };
    await this.#api.merge(`${PATHS.serverlessServices}/${this.name}/status`, { status });
  }
}
