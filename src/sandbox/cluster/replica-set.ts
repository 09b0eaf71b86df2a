import type { Clock } from '../../runtime/clock.ts';
import { timestamp, type Fields, type Store } from '../api/store.ts';
import { deploymentName, pendingPod, runningStatus, type Naming } from './manifests.ts';
import type { QueueProxy } from './queue-proxy.ts';

export interface Pod {
  readonly name: string;
  readonly ip: string;
  readonly bornAt: number;
  readonly queueProxy: QueueProxy;
  state: 'pending' | 'ready' | 'unready' | 'terminating' | 'gone';
  /** While set, scrapes of this pod hang. It still serves requests. */
  silent: boolean;
}

/** What a ReplicaSet needs from the cluster. */
export interface Nodes {
  readonly clock: Clock;
  readonly store: Store;
  readonly podSpec: Fields;
  readonly podStartMs: number;
  newPod(prefix: string): Pod;
}

/** A terminating pod still answers for this long. */
const DRAIN_MS = 1000;

/** One Deployment's pods: the ReplicaSet controller and the kubelet together. */
export class ReplicaSet {
  /** Pods that are not terminating, oldest first. */
  pods: Pod[] = [];
  ready: Pod[] = [];
  starts = 0;
  readonly #nodes: Nodes;
  readonly #naming: Naming;
  readonly #onChange: (pod: Pod) => void;

  /** `onChange` is called when a pod turns ready or unready, and when it is gone. */
  constructor(nodes: Nodes, naming: Naming, onChange: (pod: Pod) => void) {
    this.#nodes = nodes;
    this.#naming = naming;
    this.#onChange = onChange;
  }

  /** With `running`, new pods skip their start: they were there before the story began. */
  resize(replicas: number, running = false): void {
    const { clock, podStartMs } = this.#nodes;
    if (replicas < this.pods.length) this.#terminate(this.pods.length - replicas);
    if (replicas === this.pods.length) return;
    const batch = Array.from({ length: replicas - this.pods.length }, () => this.#create());
    this.pods = this.pods.concat(batch);
    if (running) this.#run(batch);
    else clock.after(podStartMs, () => this.#run(batch));
  }

  /** The oldest pod dies at once. The next `resize` replaces it. */
  kill(): void {
    const pod = this.pods.shift();
    if (pod) this.#remove(pod);
    this.#countReady();
  }

  /** A running pod fails its readiness probe, or passes it again. Other pods are left alone. */
  setReady(pod: Pod, ready: boolean): void {
    if (pod.state !== (ready ? 'unready' : 'ready')) return;
    this.#report(pod, ready);
    this.#countReady();
  }

  #create(): Pod {
    const { store, podSpec } = this.#nodes;
    this.starts++;
    const pod = this.#nodes.newPod(deploymentName(this.#naming.name));
    store.create('pods', pendingPod({ ...this.#naming, name: pod.name }, podSpec));
    return pod;
  }

  #run(batch: readonly Pod[]): void {
    for (const pod of batch) if (pod.state === 'pending') this.#report(pod, true);
    this.#countReady();
  }

  #report(pod: Pod, ready: boolean): void {
    pod.state = ready ? 'ready' : 'unready';
    const status = runningStatus(pod.ip, pod.bornAt, ready, this.#nodes.clock.now());
    this.#nodes.store.update('pods', this.#key(pod), (object) => ({ ...object, status }));
    this.#onChange(pod);
  }

  /** Like Kubernetes, takes pending pods first, then unready ones, then the newest. */
  #terminate(count: number): void {
    const { clock, store } = this.#nodes;
    const inState = (state: Pod['state']): Pod[] => this.pods.filter((pod) => pod.state === state);
    const batch = [...this.ready, ...inState('unready'), ...inState('pending')].slice(-count);
    const deletionTimestamp = timestamp(clock.now());
    for (const pod of batch) {
      pod.state = 'terminating';
      store.update('pods', this.#key(pod), (object) => ({
        ...object,
        metadata: { ...object.metadata, deletionTimestamp },
      }));
    }
    this.pods = this.pods.filter((pod) => pod.state !== 'terminating');
    this.#countReady();
    clock.after(DRAIN_MS, () => batch.forEach((pod) => this.#remove(pod)));
  }

  #remove(pod: Pod): void {
    pod.state = 'gone';
    this.#nodes.store.delete('pods', this.#key(pod));
    this.#onChange(pod);
  }

  #countReady(): void {
    this.ready = this.pods.filter((pod) => pod.state === 'ready');
  }

  #key(pod: Pod): string {
    return `${this.#naming.namespace}/${pod.name}`;
  }
}
