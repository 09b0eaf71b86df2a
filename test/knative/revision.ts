// A real Revision, and the requests that an ingress would send to it.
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

  /** It targets 7 requests a pod. Annotations omit the prefix `autoscaling.knative.dev/`. */
  async create(settings: Record<string, string> = {}): Promise<void> {
    const { admin } = this.#cluster;
    void admin.watch(DEPLOYMENTS, (_, { metadata, spec }) => {
      const ours = metadata.name === `${this.name}-deployment`;
      if (ours && spec.replicas !== this.replicas) this.history.push(spec.replicas);
    });
    // With no webhook and no Route, their defaults and labels are written out here.
    const annotations = Object.entries({
      class: 'kpa.autoscaling.knative.dev',
      target: '10',
      ...settings,
    }).map(([key, value]) => [`autoscaling.knative.dev/${key}`, value]);
    const labels = {
      'serving.knative.dev/configuration': this.name,
      'serving.knative.dev/service': this.name,
      'serving.knative.dev/routingState': 'active',
    };
    const readinessProbe = { tcpSocket: { port: 0 }, successThreshold: 1 };
    await admin.create(REVISIONS, {
      apiVersion: 'serving.knative.dev/v1',
      kind: 'Revision',
      metadata: { name: this.name, labels, annotations: Object.fromEntries(annotations) },
      spec: {
        containerConcurrency: 0,
        timeoutSeconds: 300,
        containers: [{ name: 'user-container', image: APP_IMAGE, readinessProbe }],
      },
    });
  }

  async condition(type: 'Ready' | 'Active'): Promise<string | undefined> {
    const { status } = await this.#cluster.admin.get(`${REVISIONS}/${this.name}`);
    return status?.conditions?.find((condition: any) => condition.type === type)?.status;
  }

  /** Sends one request, never retried, and notes how it went. */
  async request(): Promise<void> {
    const address = this.#cluster.proxy.addressOf(`${APP_NAMESPACE}/${this.name}`);
    if (!address) throw new Error(`${this.name} has no Service`);
    const headers = {
      'knative-serving-namespace': APP_NAMESPACE,
      'knative-serving-revision': this.name,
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

  /** Resolves when the last request in flight has its answer. */
  async stopLoad(): Promise<void> {
    this.#loaded = false;
    await Promise.all(this.#callers);
  }
}
