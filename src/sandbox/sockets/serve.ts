import { systemClock, type Clock } from '../../runtime/clock.ts';
import { LOOPBACK } from '../cluster/addresses.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { serveApi } from './api.ts';
import { serveDns } from './dns.ts';
import { servePublicServices, serveQueueProxies } from './services.ts';

export interface ServedCluster {
  /** The text of a kubeconfig file for its API server. */
  readonly kubeconfig: string;
  readonly dnsServer: string;
  readonly scrapePort: number;
  readonly probePort: number;
  openSockets(): { api: number; pods: number };
  close(): Promise<void>;
}

/** Real time for a cluster. Its timers never keep the process alive, so it needs no stopping. */
export const backgroundClock: Clock = {
  now: () => systemClock.now(),
  after(delayMs, run) {
    const timeout = setTimeout(run, Math.max(0, Math.ceil(delayMs))).unref();
    return { cancel: () => clearTimeout(timeout) };
  },
};

const kubeconfigFor = (server: string): string =>
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    // Kubernetes clients take a plain-HTTP server only with this flag.
    clusters: [{ name: 'embedded', cluster: { server, 'insecure-skip-tls-verify': true } }],
    users: [{ name: 'embedded', user: {} }],
    contexts: [{ name: 'embedded', context: { cluster: 'embedded', user: 'embedded' } }],
    'current-context': 'embedded',
  });

/** Puts the cluster on free ports. Pods with addresses of their own need the host `0.0.0.0`. */
export async function serveCluster(cluster: Cluster, podHost = LOOPBACK): Promise<ServedCluster> {
  const servers = await Promise.all([
    serveApi(cluster.api),
    serveQueueProxies(cluster.network, podHost),
    servePublicServices(cluster.network, podHost),
    serveDns(cluster.network),
  ]);
  const [api, pods, services, dns] = servers;
  return {
    kubeconfig: kubeconfigFor(`http://${LOOPBACK}:${api.port}`),
    dnsServer: `${LOOPBACK}:${dns.port}`,
    scrapePort: pods.port,
    probePort: services.port,
    openSockets: () => ({
      api: api.openSockets(),
      pods: pods.openSockets() + services.openSockets(),
    }),
    async close() {
      await Promise.all(servers.map((server) => server.close()));
    },
  };
}
