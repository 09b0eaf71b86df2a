// Everything around the autoscaler in one run: the sandbox, mirrored into a real API server.
import { createServer } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LANE_LIMITS } from '../../src/kube/lanes.ts';
import { systemClock } from '../../src/runtime/clock.ts';
import { keyOfObject } from '../../src/sandbox/api/store.ts';
import {
  Cluster,
  SYSTEM_NAMESPACE,
  type RevisionOptions,
} from '../../src/sandbox/cluster/cluster.ts';
import { deploymentName } from '../../src/sandbox/cluster/manifests.ts';
import type { Revision } from '../../src/sandbox/cluster/revision.ts';
import { linkActivator } from '../../src/sandbox/sockets/activator.ts';
import { KEEP_ALIVE_MS } from '../../src/sandbox/sockets/http.ts';
import { probeListener, scrapeListener } from '../../src/sandbox/sockets/services.ts';
import type { AdminClient } from '../../test/support/admin-client.ts';
import { serveDns } from '../../test/support/cluster-dns.ts';
import type { ControlPlane } from '../../test/support/control-plane.ts';
import { Mirror, path } from '../../test/support/mirror.ts';
import { until } from '../../test/support/processes.ts';
import { FULL_SIZE_POD } from '../pod-spec.ts';
import { ApiProxy } from './api-proxy.ts';
import { BUNDLE, Subject } from './subject.ts';

type ConfigMaps = Record<string, Record<string, string>>;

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

/** These hold the Service and pod addresses of `CLUSTER_ADDRESSES`. */
export const ADDRESS_RANGES = ['10.32.0.0/12', '10.128.0.0/12'];
/** Writes in flight to the API server, for the pods and statuses of all revisions together. */
const MIRROR_WRITERS = 16;
/** Connections waiting to be accepted. A thousand revisions can dial in the same instant. */
const BACKLOG = 4096;
const QUIET_MS = 3000;

export class Rig {
  readonly cluster = new Cluster({
    clock: systemClock,
    random: Math.random,
    podSpec: FULL_SIZE_POD,
  });
  readonly mirror: Mirror;
  readonly proxy: ApiProxy;
  readonly subject: Subject;
  readonly counts = { connections: 0, lookups: 0 };
  readonly failed: string[] = [];
  readonly #admin: AdminClient;
  readonly #logs: string;
  readonly #history = new Map<string, { atMs: number; replicas: number }[]>();

  constructor(plane: ControlPlane, command: readonly string[], logs: string) {
    this.#admin = plane.admin;
    this.#logs = logs;
    this.mirror = new Mirror(plane.admin, this.cluster.store, MIRROR_WRITERS);
    this.proxy = new ApiProxy(plane);
    this.subject = new Subject(command, join(logs, 'autoscaler.log'));
  }

  /** Creates Knative's namespace and ConfigMaps, and starts the mirror and the stand-ins. */
  async install(config: ConfigMaps = {}): Promise<void> {
    for (const name of [SYSTEM_NAMESPACE, 'apps']) {
      await this.#admin.create('/api/v1/namespaces', { metadata: { name } });
    }
    for (const [name, data] of Object.entries(BASE_CONFIG)) {
      const map = { metadata: { name }, data: { ...data, ...config[name] } };
      await this.#admin.create(path('configmaps', SYSTEM_NAMESPACE), map);
    }
    this.cluster.store.subscribe('deployments', ({ object }) => {
      const change = { atMs: performance.now(), replicas: Number(object.spec?.['replicas']) };
      const key = keyOfObject(object);
      this.#history.set(key, [...(this.#history.get(key) ?? []), change]);
    });
    this.mirror.start();
    this.#serve();
  }

  /** Creates revisions that target 7 requests a pod. */
  async add(count: number, options: RevisionOptions): Promise<Revision[]> {
    const added = Array.from({ length: count }, (_, i) =>
      this.cluster.add(`app${i}-00001`, options),
    );
    await this.mirror.flush();
    return added;
  }

  /** Starts the autoscaler, and waits until it listens to the activator. */
  async boot(): Promise<void> {
    void linkActivator(this.cluster, 8080, new AbortController().signal, this.subject.start());
    await this.need('the activator connects', 60, () => this.cluster.activator.link !== undefined);
  }

  /** Lets a tidegate that is not measured do the work, and stops it. */
  async prepare(work: () => Promise<unknown>): Promise<void> {
    const predecessor = new Subject([BUNDLE], join(this.#logs, 'predecessor.log'));
    const link = new AbortController();
    const linked = linkActivator(this.cluster, 8080, link.signal, predecessor.start());
    await work();
    link.abort();
    await Promise.all([linked, predecessor.stop()]);
  }

  #serve(): void {
    const { network } = this.cluster;
    this.proxy.start();
    // Knative's autoscaler needs the real ports. Every address here is in our network namespace.
    createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, scrapeListener(network))
      .on('connection', () => this.counts.connections++)
      .listen({ port: 9090, host: '0.0.0.0', backlog: BACKLOG });
    createServer(probeListener(network)).listen(80, '0.0.0.0');
    serveDns(
      (namespace, service) => network.resolve(`${service}.${namespace}`),
      () => this.counts.lookups++,
    );
  }

  /** Patches the Deployments without the autoscaler, with as many in flight as tidegate allows. */
  async scale(revisions: readonly Revision[], replicas: number): Promise<void> {
    const waiting = [...revisions];
    const work = async (): Promise<void> => {
      for (let next = waiting.shift(); next; next = waiting.shift()) {
        const deployment = path('deployments', next.namespace, deploymentName(next.name));
        await this.proxy.client.merge(`${deployment}/scale`, { spec: { replicas } });
      }
    };
    await Promise.all(Array.from({ length: LANE_LIMITS.scale.maxInFlight }, work));
  }

  /** Every replica count of its Deployment, stamped as the API server's watch event arrived. */
  history(revision: Revision): readonly { atMs: number; replicas: number }[] {
    return this.#history.get(revision.deploymentKey) ?? [];
  }

  /** Milliseconds from `startMs` until its Deployment first asked for `pods` or more. */
  msToReach(revision: Revision, pods: number, startMs: number): number {
    const change = this.history(revision).find((c) => c.atMs >= startMs && c.replicas >= pods);
    if (!change) throw new Error(`${revision.name} was not scaled to ${pods} after its load came`);
    return change.atMs - startMs;
  }

  check(what: string, holds: boolean): void {
    if (!holds) this.failed.push(what);
  }

  /** Waits for a step that the scenario cannot go on without. Returns the seconds that it took. */
  async need(what: string, limitSeconds: number, holds: () => boolean): Promise<number> {
    const startMs = performance.now();
    const done = (): boolean => {
      this.mirror.check();
      return this.subject.exited || holds();
    };
    await until(`this: ${what}`, done, limitSeconds * 1000);
    if (this.subject.exited) throw new Error(`the autoscaler exited before this: ${what}`);
    return (performance.now() - startMs) / 1000;
  }

  /** Waits for three seconds without a write. False if they do not come within the limit. */
  async quiet(limitSeconds: number): Promise<boolean> {
    for (let waitedMs = 0; waitedMs < limitSeconds * 1000; waitedMs += QUIET_MS) {
      const { writes } = this.proxy;
      await sleep(QUIET_MS);
      if (this.proxy.writes === writes) return true;
    }
    return false;
  }
}
