// Stand-ins for the controllers around an autoscaler, which keep their objects in a real API server.
import { podSpec } from '../../src/sandbox/cluster/manifests.ts';
import type { AdminClient } from '../../test/support/admin-client.ts';
import { SYSTEM_NAMESPACE } from '../../test/support/sandbox.ts';
import { NAMESPACE, PATHS } from './objects.ts';
import type { Deployment, PodAutoscaler, ServerlessService } from './objects.ts';
import { Revision } from './revision.ts';
import type { Pod } from './revision.ts';

type ConfigMaps = Record<string, Record<string, string>>;

export interface RevisionOptions {
  readonly replicas?: number;
  readonly demand?: number;
  /** Without the prefix `autoscaling.knative.dev/`. */
  readonly annotations?: Record<string, string>;
}

// Knative's autoscaler does not start without these.
const BASE_CONFIG: ConfigMaps = {
  'config-autoscaler': {},
  'config-network': {},
  'config-logging': {},
  'config-leader-election': {},
  'config-features': {},
  'config-deployment': { 'queue-sidecar-image': 'queue' },
  'config-observability': { 'metrics-protocol': 'prometheus' },
};
const CREATORS = 8;

export class Fleet {
  readonly revisions = new Map<string, Revision>();
  readonly podsByIp = new Map<string, Pod>();
  readonly revisionsByServiceIp = new Map<string, Revision>();
  readonly serviceIps = new Map<string, string>();
  readonly #api: AdminClient;

  constructor(api: AdminClient) {
    this.#api = api;
  }

  async start(config: ConfigMaps = {}): Promise<void> {
    const api = this.#api;
    for (const name of [SYSTEM_NAMESPACE, NAMESPACE]) {
      await api.create('/api/v1/namespaces', { metadata: { name } });
    }
    for (const [name, data] of Object.entries(BASE_CONFIG)) {
      await api.create(PATHS.configMaps, {
        metadata: { name },
        data: { ...data, ...config[name] },
      });
    }
    // The watches last as long as the run. Nothing that they follow is ever deleted.
    void api.watch(PATHS.deployments, (_, { metadata, spec }: Deployment) => {
      this.revisions.get(metadata.name.replace(/-deployment$/, ''))?.setReplicas(spec.replicas);
    });
    void api.watch(PATHS.podAutoscalers, (_, autoscaler: PodAutoscaler) => {
      this.revisions.get(autoscaler.metadata.name)?.setAutoscaler(autoscaler);
    });
    void api.watch(PATHS.serverlessServices, (_, service: ServerlessService) => {
      this.revisions.get(service.metadata.name)?.setServerlessService(service);
    });
  }

  /** Creates revisions that target 7 requests a pod. */
  async add(count: number, options: RevisionOptions): Promise<Revision[]> {
    const added: Revision[] = [];
    const numbers = Array(count).keys();
    const create = async (): Promise<void> => {
      for (const number of numbers) added.push(await this.#add(`app${number}-00001`, options));
    };
    await Promise.all(Array.from({ length: CREATORS }, create));
    return added;
  }

  async #add(name: string, options: RevisionOptions): Promise<Revision> {
    const { replicas = 1, demand = 0 } = options;
    const revision = new Revision(this.#api, this.podsByIp, name);
    revision.demand = demand;
    this.revisions.set(name, revision);
    const { labels, selector } = revision;
    await this.#api.create(PATHS.deployments, {
      metadata: { name: `${name}-deployment`, labels },
      spec: {
        replicas,
        selector: { matchLabels: selector },
        template: { metadata: { labels }, spec: podSpec(true) },
      },
    });
    for (const service of [name, `${name}-private`]) {
      const ports = [
        { name: 'http', port: 80 },
        { name: 'http-autometric', port: 9090 },
      ];
      const { spec } = await this.#api.create(PATHS.services, {
        metadata: { name: service, labels },
        spec: { selector, ports },
      });
      this.serviceIps.set(service, spec.clusterIP);
      this.revisionsByServiceIp.set(spec.clusterIP, revision);
    }
    const annotations = Object.entries({
      class: 'kpa.autoscaling.knative.dev',
      ...options.annotations,
    }).map(([key, value]) => [`autoscaling.knative.dev/${key}`, value]);
    await this.#api.create(PATHS.podAutoscalers, {
      apiVersion: 'autoscaling.internal.knative.dev/v1alpha1',
      kind: 'PodAutoscaler',
      metadata: { name, labels, annotations: Object.fromEntries(annotations) },
      spec: {
        containerConcurrency: 10,
        protocolType: 'http1',
        reachability: 'Reachable',
        scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: `${name}-deployment` },
      },
    });
    return revision;
  }
}
