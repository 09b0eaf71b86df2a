// The core on real sockets, with its servers.
import { isDeepStrictEqual } from 'node:util';
import { AddressLedger } from './cardinality/ledger.ts';
import { MetricRegistry } from './cardinality/registry.ts';
import type { ClusterConfig } from './config/cluster.ts';
import { servesLegacyMetrics } from './config/release.ts';
import type { RevisionSource } from './controller/snapshot.ts';
import { type Core, type Identity, startCore, type Transports } from './core.ts';
import type { RateLimit } from './kube/scheduler.ts';
import type { KubeConfig } from './kube/credentials.ts';
import { createApiTransport } from './kube/undici-transport.ts';
import { Observability } from './observability/observability.ts';
import { systemClock } from './runtime/clock.ts';
import { messageOf } from './runtime/log.ts';
import { createLogger } from './runtime/logger.ts';
import type { Environment } from './runtime/pod-environment.ts';
import { CachingResolver } from './runtime/resolver.ts';
import type { Runtime } from './runtime/runtime.ts';
import { createExpositionTransport } from './scraper/app/undici-transport.ts';
import { createScrapeTransport } from './scraper/undici-transport.ts';
import { createPeerDialer } from './sharding/ws-dialer.ts';
import { metricsAddresses } from './status/address.ts';
import { StatusServer } from './status/server.ts';
import type { TlsSettings } from './status/tls-settings.ts';
import { createProbe } from './workloads/knative/activator/probe.ts';
import { StatsServer } from './workloads/knative/activator/server.ts';

export interface AppOptions {
  readonly kubeConfig: KubeConfig;
  readonly identity: Identity;
  /** Port 0 picks a free one. */
  readonly listen: {
    readonly host: string | undefined;
    readonly statsPort: number;
    readonly metricsPort: number;
    readonly metricsHost?: string | undefined;
    /** No flag or variable set `metricsPort`, so the port of `metrics-endpoint` replaces it. */
    readonly metricsPortIsDefault?: boolean;
    readonly metricsTls?: TlsSettings | undefined;
    readonly profilingPort?: number | undefined;
  };
  /** For OpenTelemetry's variables. */
  readonly env?: Environment;
  readonly network: {
    readonly dnsServer?: string | undefined;
    readonly scrapePort: number;
    readonly probePorts: { readonly http1: number; readonly h2c: number };
    readonly peerPort: number;
  };
  readonly apiRate?: RateLimit;
  readonly logFd?: number;
}

export interface App {
  readonly statsPort: number;
  readonly metricsPort: number;
  readonly revisions: RevisionSource;
  stop(): Promise<void>;
}

/** The probes answer before any cache is filled. */
export async function startApp(options: AppOptions): Promise<App> {
  const { identity, listen, network, apiRate } = options;
  const clock = systemClock;
  const registry = new MetricRegistry(clock);
  const log = createLogger({ clock, metrics: registry, fd: options.logFd });
  const runtime: Runtime = { clock, random: Math.random, log, metrics: registry };
  const ledger = new AddressLedger(registry);
  const resolver = new CachingResolver(runtime, network.dnsServer);
  const { clusterDomain, podName, shadow } = identity;
  const transports: Transports = {
    api: createApiTransport(options.kubeConfig),
    scrape: createScrapeTransport(network.scrapePort),
    expositions: createExpositionTransport(),
    probe: createProbe({ resolver, ledger, clusterDomain, ports: network.probePorts }),
    dialPeer: createPeerDialer(network.peerPort),
    resolver,
  };
  const health = { alive: () => core.alive, ready: () => core.ready };
  const stats = new StatsServer(runtime, {
    health,
    holdsBucket: (name) => core.shards.holdsBucket(name),
    onStats: (messages) => core.accept(messages),
    answerPeer: (request, response) => status.answerPeer(request, response),
  });
  const maxMetricRevisions = (): number =>
    core.configuration.current.values['tidegate.max-metric-revisions'];
  const observability = new Observability(runtime, {
    ...identity,
    host: listen.host,
    profilingPort: listen.profilingPort,
    env: options.env ?? {},
    read: () => registry.read(core.revisions.summaries(), maxMetricRevisions()),
  });
  const status: StatusServer = new StatusServer(runtime, {
    registry,
    health,
    shadow,
    podName,
    revisions: {
      summaries: () => core.revisions.summaries(),
      detail: (key) => core.revisions.detail(key),
      get journal() {
        return core.revisions.journal;
      },
    },
    tls: listen.metricsTls,
    maxMetricRevisions,
    legacyMetrics: () => servesLegacyMetrics(core.configuration.current),
    configProblems: () => core.configuration.problems,
    addressability: () => core.scraper.addressability(),
    holderOf: (key) => core.shards.holderOf(key),
    peers: {
      ...identity,
      port: network.peerPort,
      resolver,
      ledger,
      leases: () => core.shards.leases,
    },
  });
  const metricsHost = listen.metricsHost ?? listen.host;
  const listening = Promise.all([
    stats.listen(listen.host, listen.statsPort),
    status.listen(metricsHost, listen.metricsPort),
  ]);

  async function moveMetrics({ values }: ClusterConfig): Promise<void> {
    const endpoint = values['metrics-endpoint'];
    if (!endpoint) return;
    const [, port] = await listening;
    const atStart = { host: metricsHost, port };
    const addresses = metricsAddresses(atStart, listen.metricsPortIsDefault ?? false, endpoint);
    if (isDeepStrictEqual(addresses[0], atStart)) return;
    await status.close();
    for (const address of addresses) {
      try {
        await status.listen(address.host, address.port);
        return log.info('moved the metrics port', { ...address });
      } catch (error) {
        log.error('cannot listen on metrics-endpoint', { ...address, error: messageOf(error) });
      }
    }
  }

  const core: Core = startCore(runtime, transports, identity, {
    ledger,
    apiRate,
    activatorLinked: () => stats.connections > 0,
    onConfigured: moveMetrics,
    onConfigChange: (config) => observability.configure(config),
  });

  async function stop(): Promise<void> {
    log.info('stopping');
    await core.stop();
    resolver.close();
    await Promise.all([
      stats.close(),
      status.close(),
      observability.close(),
      transports.api.close(),
    ]);
    await log.close();
  }

  const [statsPort, metricsPort] = await listening.catch(async (error: unknown) => {
    await stop();
    throw error;
  });
  log.info('listening', { podName, statsPort, metricsPort, shadow });
  return { statsPort, metricsPort, revisions: core.revisions, stop };
}
