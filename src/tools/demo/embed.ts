import { startApp, type App } from '../../app.ts';
import { LOOPBACK } from '../../sandbox/cluster/addresses.ts';
import { CLUSTER_DOMAIN, SYSTEM_NAMESPACE } from '../../sandbox/cluster/cluster.ts';
import type { ServedCluster } from '../../sandbox/sockets/serve.ts';

/** Starts the real controller, on free loopback ports, as the sandbox's only replica. */
export function startEmbedded(cluster: ServedCluster, logFd: number): Promise<App> {
  const { kubeConfig, dnsServer, scrapePort, probePort } = cluster;
  const probePorts = { http1: probePort, h2c: probePort };
  return startApp({
    kubeConfig,
    identity: {
      podName: 'autoscaler-0',
      podIp: LOOPBACK,
      namespace: SYSTEM_NAMESPACE,
      clusterDomain: CLUSTER_DOMAIN,
      shadow: false,
    },
    listen: { host: LOOPBACK, statsPort: 0, metricsPort: 0 },
    // The peer port is unused, because there is no other replica.
    network: { dnsServer, scrapePort, probePorts, peerPort: 0 },
    logFd,
  });
}
