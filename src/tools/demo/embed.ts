import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startApp, type App } from '../../app.ts';
import { loadKubeConfig, type KubeConfig } from '../../kube/credentials.ts';
import { LOOPBACK } from '../../sandbox/cluster/addresses.ts';
import { CLUSTER_DOMAIN, SYSTEM_NAMESPACE } from '../../sandbox/cluster/cluster.ts';
import type { ServedCluster } from '../../sandbox/sockets/serve.ts';

export type Endpoints = Pick<
  ServedCluster,
  'kubeconfig' | 'dnsServer' | 'scrapePort' | 'probePort'
>;

function load(text: string): KubeConfig {
  const folder = mkdtempSync(join(tmpdir(), 'tidegate-'));
  try {
    const kubeconfig = join(folder, 'kubeconfig');
    writeFileSync(kubeconfig, text);
    return loadKubeConfig({ kubeconfig });
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Starts the real controller, on free loopback ports, as the embedded cluster's only replica. */
export function startEmbedded(cluster: Endpoints, logFd: number): Promise<App> {
  const { dnsServer, scrapePort, probePort } = cluster;
  return startApp({
    kubeConfig: load(cluster.kubeconfig),
    identity: {
      podName: 'autoscaler-0',
      podIp: LOOPBACK,
      namespace: SYSTEM_NAMESPACE,
      clusterDomain: CLUSTER_DOMAIN,
      shadow: false,
    },
    listen: { host: LOOPBACK, statsPort: 0, metricsPort: 0 },
    // There is no peer to dial.
    network: {
      dnsServer,
      scrapePort,
      probePorts: { http1: probePort, h2c: probePort },
      peerPort: 0,
    },
    logFd,
  });
}
