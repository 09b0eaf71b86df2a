// A real Revision, and the requests that an ingress would send to it.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { APP_NAMESPACE } from './cluster.ts';
import type { Cluster } from './cluster.ts';
import { httpGet } from './http.ts';
import { APP_IMAGE } from './images.ts';

const REVISIONS = `/apis/serving.knative.dev/v1/namespaces/${APP_NAMESPACE}/revisions`;
const DEPLOYMENTS = `/apis/apps/v1/namespaces/${APP_NAMESPACE}/deployments`;
// Long enough for a cold start on a busy machine.
const REQUEST_LIMIT_MS = 60_000;
// Spreads callers over the second that a request takes, and paces one whose requests fail.
const STAGGER_MS = 50;

export class Revision {
  readonly name: string;
  /** Every replica count that its Deployment has had. */
  readonly history: number[] = [];
  readonly failures: string[] = [];
  answered = 0;
  /** Whether the latest answer came through the activator. */
  proxied: boolean | undefined;
  readonly #cluster: Cluster;
  readonly #callers: Promise<void>[] = [];
  #loaded = true;

  constructor(cluster: Cluster, name: string) {
    this.#cluster = cluster;
    this.name = name;
  }

  get replicas(): number | undefined {
    return this.history.at(-1);
  }

  /** Where its public Service leads: to its pods, or to the activator. */
  get hosts(): string[] {
    return this.#cluster.proxy.endpoints(`${APP_NAMESPACE}/${this.name}`).map(({ host }) => host);
  }

  get readyPods(): number {
    return this.#cluster.proxy.endpoints(`${APP_NAMESPACE}/${this.name}-private`).length;
  }

  /** It targets 7 requests a pod. An annotation with no prefix gets `autoscaling.knative.dev/`. */
  async create(settings: Record<string, string> = {}, containerConcurrency = 0): Promise<void> {
    const { admin } = this.#cluster;
    void admin.watch(DEPLOYMENTS, (_, { metadata, spec }) => {
      const ours = metadata.name === `${this.name}-deployment`;
      if (ours && spec.replicas !== this.replicas) this.history.push(spec.replicas);
    });
    const annotations = Object.entries({ target: '10', ...settings }).map(([key, value]) => [
      key.includes('/') ? key : `autoscaling.knative.dev/${key}`,
      value,
    ]);
    // With no Configuration and no Route, their labels are written out here.
    const labels = {
      'serving.knative.dev/configuration': this.name,
      'serving.knative.dev/service': this.name,
      'serving.knative.dev/routingState': 'active',
    };
    // The webhook admits the first label only with this owner. No garbage collector looks for it.
    const apiVersion = 'serving.knative.dev/v1';
    const owner = { apiVersion, kind: 'Configuration', name: this.name, uid: randomUUID() };
    await admin.create(REVISIONS, {
      apiVersion,
      kind: 'Revision',
      metadata: {
        name: this.name,
        labels,
        ownerReferences: [owner],
        annotations: Object.fromEntries(annotations),
      },
      spec: { containerConcurrency, containers: [{ image: APP_IMAGE }] },
    });
  }

  async condition(type: 'Ready' | 'Active'): Promise<string | undefined> {
    const { status } = await this.#cluster.admin.get(`${REVISIONS}/${this.name}`);
    return status?.conditions?.find((condition: any) => condition.type === type)?.status;
  }

  /** Sends one request, never retried, and notes how it went. */
  async request(holdMs = 1000): Promise<void> {
    const address = this.#cluster.proxy.addressOf(`${APP_NAMESPACE}/${this.name}`);
    if (!address) throw new Error(`${this.name} has no Service`);
    const headers = {
      'knative-serving-namespace': APP_NAMESPACE,
      'knative-serving-revision': this.name,
      'hold-ms': `${holdMs}`,
    };
    const { status, body } = await httpGet(`http://${address}/`, headers, REQUEST_LIMIT_MS);
    const answer = status === 200 ? JSON.parse(body) : {};
    if (answer.revision === this.name) {
      this.answered++;
      this.proxied = answer.proxy === 'activator';
    } else {
      this.failures.push(`${this.name} at ${new Date().toISOString()}: ${status} ${body}`);
      await sleep(STAGGER_MS);
    }
  }

  /** Adds callers, each of which always has one request in flight. */
  raiseLoadTo(callers: number): void {
    const call = async (delayMs: number): Promise<void> => {
      await sleep(delayMs);
      while (this.#loaded) await this.request();
    };
    for (let i = 0; this.#callers.length < callers; i++) this.#callers.push(call(i * STAGGER_MS));
  }

  /** Adds one caller, which waits for each answer before it sends the next request. */
  sendOneAtATime({ holdMs, everyMs }: { holdMs: number; everyMs: number }): void {
    const call = async (): Promise<void> => {
      while (this.#loaded) await Promise.all([this.request(holdMs), sleep(everyMs)]);
    };
    this.#callers.push(call());
  }

  /** Resolves when the last request in flight has its answer. */
  async stopLoad(): Promise<void> {
    this.#loaded = false;
    await Promise.all(this.#callers);
  }
}
