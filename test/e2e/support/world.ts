// One cluster for one or more runs of tidegate: a real API server, and the sandbox's pods, DNS and
// activator on loopback. tidegate watches every namespace, so a control plane has one at a time.
import { LOOPBACK, LOOPBACK_ONLY, LOOPBACK_RANGE } from '../../../src/sandbox/cluster/addresses.ts';
import { Cluster, type RevisionOptions } from '../../../src/sandbox/cluster/cluster.ts';
import type { Revision } from '../../../src/sandbox/cluster/revision.ts';
import { linkActivator } from '../../../src/sandbox/sockets/activator.ts';
import { serveCluster, type ServedCluster } from '../../../src/sandbox/sockets/serve.ts';
import { systemClock } from '../../../src/runtime/clock.ts';
import { seededRandom } from '../../../src/runtime/random.ts';
import type { ControlPlane } from '../../support/control-plane.ts';
import { until } from '../../support/processes.ts';
import { Mirror, path } from '../../support/mirror.ts';
import { userOf } from './rights.ts';
import { Subject, type Launch } from './subject.ts';

export const SYSTEM = 'knative-serving';

/** The shortest waits that Knative allows. At 100 %, ten requests in flight make one pod. */
export const SETTINGS = {
  'stable-window': '6s',
  'scale-to-zero-grace-period': '1s',
  'container-concurrency-target-percentage': '100',
  'target-burst-capacity': '5',
  'max-scale-down-rate': '10',
  'allow-zero-initial-scale': 'true',
};

export interface WorldOptions {
  domain?: string;
  ipv6?: boolean;
}

/** Creates the namespaces and ConfigMaps of a Knative install. */
export async function installKnative({ admin }: ControlPlane) {
  for (const name of [SYSTEM, 'apps']) {
    await admin.create('/api/v1/namespaces', { metadata: { name } });
  }
  for (const map of ['autoscaler', 'network', 'deployment', 'logging', 'observability']) {
    const data = map === 'autoscaler' ? SETTINGS : {};
    await admin.create(path('configmaps', SYSTEM), { metadata: { name: `config-${map}` }, data });
  }
}

export class World {
  readonly plane: ControlPlane;
  readonly cluster: Cluster;
  readonly mirror: Mirror;
  readonly #options: WorldOptions;
  readonly #podHost: string;
  readonly #subjects: Subject[] = [];
  #served: ServedCluster | undefined;
  #flags: string[] = [];
  #link = new AbortController();

  constructor(plane: ControlPlane, options: WorldOptions = {}) {
    this.plane = plane;
    this.#options = options;
    // Only Linux has a loopback address for each pod. Elsewhere a sidecar tells revisions apart.
    const range = process.platform === 'linux';
    const ipv4 = range ? LOOPBACK_RANGE : LOOPBACK_ONLY;
    const addresses = options.ipv6 ? { service: () => '::1', pod: () => '::1' } : ipv4;
    this.#podHost = options.ipv6 ? '::1' : range ? '0.0.0.0' : LOOPBACK;
    this.cluster = new Cluster({ clock: systemClock, random: seededRandom(1), addresses });
    this.cluster.podStartMs = 500;
    if (!range) this.cluster.network.mesh = 'strict';
    this.mirror = new Mirror(plane.admin, this.cluster.store);
  }

  async start() {
    const { network } = this.cluster;
    const suffix = `.svc.${this.#options.domain ?? 'cluster.local'}`;
    const resolve = network.resolve.bind(network);
    network.resolve = (name) => (name.endsWith(suffix) ? resolve(name) : undefined);
    // The sandbox's own API server stays unused: tidegate is given the real one.
    this.#served = await serveCluster(this.cluster, this.#podHost);
    const { dnsServer, scrapePort, probePort } = this.#served;
    this.#flags = [
      `--dns-server=${dnsServer}`,
      `--scrape-port=${scrapePort}`,
      `--probe-port=${probePort}`,
      `--probe-h2c-port=${probePort}`,
    ];
    this.mirror.start();
    return this;
  }

  /** Starts tidegate under a ServiceAccount, or with a kubeconfig, and waits until it is ready. */
  async run(launch: Partial<Launch> & { account?: string; kubeconfig?: string } = {}) {
    const { plane } = this;
    const { account = 'controller', flags = [], env } = launch;
    const kubeconfig =
      launch.kubeconfig ??
      plane.kubeconfig({ token: await plane.serviceAccountToken(SYSTEM, account) });
    const subject = await Subject.start({
      name: `autoscaler-${this.#subjects.length}`,
      ...launch,
      flags: [`--kubeconfig=${kubeconfig}`, ...this.#flags, ...flags],
      env: { CLUSTER_DOMAIN: this.#options.domain ?? 'cluster.local', ...env },
    });
    this.#subjects.push(subject);
    return subject.ready();
  }

  /** Points the activator at that replica, as the Service `autoscaler` would. */
  async connect(subject: Subject) {
    this.#link.abort();
    await until('the activator to hang up', () => !this.cluster.activator.link);
    this.#link = new AbortController();
    void linkActivator(this.cluster, subject.statsPort, this.#link.signal);
    await until('the activator to connect', () => this.cluster.activator.link);
    return subject;
  }

  /** Does what Knative's Revision controller does for a new Revision. */
  async add(name: string, options?: RevisionOptions) {
    const app = new App(this, this.cluster.add(name, options));
    await until(`${name} to exist`, () => app.autoscaler && app.replicas !== undefined);
    return app;
  }

  /** An account's calls so far, leaving out reads and Leases. */
  writesOf(account: string) {
    return this.plane
      .calls()
      .filter(({ user, verb }) => user === userOf(account) && !/get|list|watch/.test(verb))
      .filter(({ uri }) => !uri.includes('/leases'));
  }

  /** What tidegate printed, for a test that failed. */
  logs() {
    return this.#subjects.map(({ name, output }) => `${name}:\n${output.slice(-6000)}`).join('\n');
  }

  /** Leaves the control plane as it was, ready for the next world. */
  async stop() {
    this.#link.abort();
    await Promise.all(this.#subjects.map((subject) => subject.stop('SIGKILL')));
    await this.mirror.stop();
    for (const revision of this.cluster.revisions.values()) this.cluster.remove(revision);
    await this.#served?.close();
    const kinds = [
      'podautoscalers',
      'serverlessservices',
      'metrics',
      'deployments',
      'pods',
    ] as const;
    for (const plural of kinds) await this.plane.admin.delete(path(plural, 'apps'));
    await this.plane.admin.delete(path('leases', SYSTEM));
  }
}

/** One revision: its traffic, and its objects as the real API server has them. */
export class App {
  readonly model: Revision;
  readonly #world: World;

  constructor(world: World, model: Revision) {
    this.#world = world;
    this.model = model;
  }

  get autoscaler() {
    return this.#world.mirror.real('podautoscalers', this.model.key);
  }

  get sks() {
    return this.#world.mirror.real('serverlessservices', this.model.key);
  }

  get metric() {
    return this.#world.mirror.real('metrics', this.model.key);
  }

  get replicas(): number | undefined {
    return this.#world.mirror.real('deployments', this.model.deploymentKey)?.spec.replicas;
  }

  /** Every count that its Deployment has had. */
  get counts() {
    return this.#world.mirror.counts.get(this.model.deploymentKey) ?? [];
  }

  /** Selects its series in /metrics. */
  get label() {
    return `kn_revision_name="${this.model.name}"`;
  }

  /** Each condition as `True`, or as in `False/NoTraffic`. */
  get conditions(): Record<string, string> {
    const conditions: any[] = this.autoscaler?.status?.conditions ?? [];
    return Object.fromEntries(
      conditions.map((c) => [c.type, c.reason ? `${c.status}/${c.reason}` : c.status]),
    );
  }

  annotate(annotations: Record<string, string | null>) {
    const at = path('podautoscalers', this.model.namespace, this.model.name);
    return this.#world.plane.admin.merge(at, { metadata: { annotations } });
  }

  /** Waits for a condition, and says how things stood if it never holds. */
  async until(what: string, holds: () => unknown) {
    await until(`${this.model.name}: ${what}`, holds, 60_000).catch((error: Error) => {
      const state = { counts: this.counts, sks: this.sks?.spec, status: this.autoscaler?.status };
      throw new Error(`${error.message}\n${JSON.stringify(state)}`);
    });
  }

  /** Waits until the Deployment and the PodAutoscaler's status all show that many pods. */
  settlesAt(pods: number) {
    return this.until(`${pods} pods`, () => {
      const { actualScale, desiredScale } = this.autoscaler?.status ?? {};
      return [this.replicas, actualScale, desiredScale].every((count) => count === pods);
    });
  }
}
