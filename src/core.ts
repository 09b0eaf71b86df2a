// The whole autoscaler without its sockets, so that tests can run it in virtual time: what is built
// from what, in which order it starts, and how it stops.
import { setMaxListeners } from 'node:events';
import { AddressLedger } from './cardinality/ledger.ts';
import type { ClusterConfig } from './config/cluster.ts';
import { Configuration, type ConfigurationOptions } from './controller/configuration.ts';
import { Controller } from './controller/controller.ts';
import { Events } from './controller/events.ts';
import type { WorkloadKind } from './controller/kind.ts';
import { Namespaces } from './controller/namespaces.ts';
import type { RevisionSource } from './controller/snapshot.ts';
import type { RateLimit } from './kube/scheduler.ts';
import { KubeApi } from './kube/api.ts';
import type { ApiTransport } from './kube/transport.ts';
import type { StatMessage } from './protocol/stat.ts';
import { sleep } from './runtime/clock.ts';
import { messageOf } from './runtime/log.ts';
import type { PodEnvironment } from './runtime/pod-environment.ts';
import type { Resolver, Runtime } from './runtime/runtime.ts';
import { AppScraper } from './scraper/app/app-scraper.ts';
import type { ExpositionTransport } from './scraper/app/transport.ts';
import { Scraper } from './scraper/scraper.ts';
import type { ScrapeTransport } from './scraper/transport.ts';
import type { DialPeer } from './sharding/peer.ts';
import { Shards } from './sharding/shards.ts';
import { ReportInbox } from './workloads/knative/activator/inbox.ts';
import type { ProbeActivator } from './workloads/knative/activator/probe.ts';
import { knativeKind } from './workloads/knative/kind.ts';
import { plainKinds } from './workloads/plain/kind.ts';

export interface Identity extends PodEnvironment {
  readonly shadow: boolean;
  /** Scale only plain workloads, and leave any Knative revisions to their own autoscaler. */
  readonly standalone?: boolean | undefined;
  readonly mapNames?: ConfigurationOptions['mapNames'];
}

/** Everything that touches a network. */
export interface Transports {
  readonly api: ApiTransport;
  readonly scrape: ScrapeTransport;
  readonly expositions: ExpositionTransport;
  readonly probe: ProbeActivator;
  readonly dialPeer: DialPeer;
  readonly resolver: Resolver;
}

export interface CoreOptions {
  activatorLinked(): boolean;
  readonly apiRate?: RateLimit | undefined;
  readonly ledger?: AddressLedger;
  /** Called once, when the settings that only apply at start are known. */
  onConfigured?(config: ClusterConfig): Promise<void>;
  onConfigChange?(config: ClusterConfig): void;
}

export interface Core {
  readonly revisions: RevisionSource;
  readonly configuration: Configuration;
  readonly scraper: Scraper;
  readonly shards: Shards;
  readonly ready: boolean;
  readonly alive: boolean;
  /** Takes reports from activators and other replicas, already validated and timestamped. */
  accept(messages: StatMessage[]): void;
  stop(): Promise<void>;
}

// How often to check whether the first lists have ended.
const SYNC_POLL_MS = 50;

export function startCore(
  runtime: Runtime,
  transports: Transports,
  identity: Identity,
  options: CoreOptions,
): Core {
  const { clock, log } = runtime;
  const { podName, namespace, clusterDomain, shadow, mapNames = {} } = identity;
  const { resolver, dialPeer, probe } = transports;
  const ledger = options.ledger ?? new AddressLedger(runtime.metrics);
  const api = new KubeApi(runtime, transports.api, options.apiRate);
  const scraper = new Scraper(runtime, {
    transport: transports.scrape,
    resolver,
    ledger,
    clusterDomain,
  });
  const mark = (key: string): void => controller.mark(key);
  const activatorLinked = (): boolean => !shadow && options.activatorLinked();
  const markAll = (): void => controller.markAll();
  const namespaces = new Namespaces(runtime, api, markAll);
  const knative = identity.standalone
    ? undefined
    : knativeKind(runtime, { api, namespaces, probe, shadow, activatorLinked, mark, markAll });
  const plain = plainKinds(runtime, { api, namespaces, mark, markAll });
  const kinds: WorkloadKind[] = [
    ...(knative ? [knative] : []),
    plain.deployments,
    plain.statefulSets,
  ];
  const appScraper = new AppScraper(runtime, transports.expositions, ledger);
  const appMetrics = { api, namespaces, scraper: appScraper, log, clusterDomain, mark };
  const configuration = new Configuration(runtime, api, {
    namespace,
    mapNames,
    onChange(config) {
      log.setLevel(config.values['loglevel.autoscaler']);
      scraper.configure(config.network);
      options.onConfigChange?.(config);
      controller.markAll();
    },
  });
  const inbox = new ReportInbox(runtime, (messages) => controller.accept(messages));
  const shards = new Shards(runtime, {
    api,
    dialPeer,
    resolver,
    ledger,
    identity,
    onChange: () => controller.markAll(),
    deliver: (messages) => inbox.add(messages),
  });
  const stopping = new AbortController();
  const { signal } = stopping;
  const writeSignal = (key: string): AbortSignal | undefined =>
    signal.aborted ? undefined : shards.writeSignal(key);
  const events = new Events(runtime, api, podName, writeSignal);
  const owns = (key: string): boolean => shadow || shards.owns(key);
  const parts = {
    kinds,
    api,
    configuration,
    scraper,
    appMetrics,
    systemNamespace: namespace,
    namespaceUid: (name: string) => namespaces.annotations.uidOf('', name),
    events,
    shadow,
    owns,
    writeSignal,
  };
  const controller: Controller = new Controller(runtime, parts);

  const informers = [...configuration.informers, ...kinds.flatMap((kind) => kind.informers)];
  // Every informer and every wait listens to this one signal.
  setMaxListeners(0, signal);
  let state: 'syncing' | 'running' | 'broken' = 'syncing';

  // Only the kind that this replica was installed for can hold up its start. The others join later.
  const isSynced = (): boolean => {
    const main = knative && !knative.absent ? knative : plain.deployments;
    return [...configuration.informers, ...main.informers].every((informer) => informer.synced);
  };

  // No Lease is taken until the caches are filled, because we could not scale anything yet.
  async function startWhenSynced(): Promise<void> {
    while (!isSynced()) {
      if (!(await sleep(clock, SYNC_POLL_MS, signal))) return;
    }
    await options.onConfigured?.(configuration.current);
    if (signal.aborted) return;
    log.info('the caches are filled', { shadow });
    if (knative?.absent) log.warn('Knative is not installed; revisions are scaled once it is');
    if (state === 'syncing') state = 'running';
    controller.start();
    if (!shadow) await shards.run(configuration.current.election, signal);
  }

  const tasks = [...informers.map((informer) => informer.run(signal)), startWhenSynced()].map(
    (task) =>
      task.catch((error: unknown) => {
        state = 'broken';
        log.error('a loop ended; failing liveness', { error: messageOf(error) });
      }),
  );

  return {
    revisions: controller,
    configuration,
    scraper,
    shards,
    get ready() {
      // A rollout must not remove the old holder for a replica that could never take over.
      return state === 'running' && (shadow || shards.electing);
    },
    get alive() {
      return state !== 'broken' && controller.alive;
    },
    accept: (messages) => (shadow ? inbox.add(messages) : shards.route(messages)),
    async stop() {
      // No write starts after this line. The abort cancels those in flight, then releases the Leases.
      const writers = controller.stop();
      stopping.abort();
      await Promise.all([writers, namespaces.stop(), ...tasks]);
      inbox.stop();
    },
  };
}
