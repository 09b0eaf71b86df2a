// What a pod learns about itself from Knative's manifest, with fallbacks for a run outside one.
import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { hostname } from 'node:os';

export type Environment = Readonly<Record<string, string | undefined>>;

export interface PodEnvironment {
  readonly podName: string;
  readonly podIp: string;
  /** Knative's system namespace. */
  readonly namespace: string;
  readonly clusterDomain: string;
}

/** The first search entry of the form `svc.DOMAIN`. */
export function domainIn(resolvConf: string): string | undefined {
  const entries = resolvConf
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .flatMap(([keyword, ...rest]) => (keyword === 'search' ? rest : []));
  return entries
    .find((entry) => entry.startsWith('svc.'))
    ?.slice('svc.'.length)
    .replace(/\.$/, '');
}

function readOrEmpty(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch {
    return '';
  }
}

export function podEnvironment(env: Environment, resolvConf = '/etc/resolv.conf'): PodEnvironment {
  const podIp = env['POD_IP'] || '127.0.0.1';
  if (!isIP(podIp))
    throw new Error(`POD_IP: expected an IP address, found ${JSON.stringify(podIp)}`);
  return {
    // Two runs on one machine must not pass for the same Lease holder.
    podName: env['POD_NAME'] || `${hostname().replaceAll('_', '-')}-${process.pid}`,
    podIp,
    namespace: env['SYSTEM_NAMESPACE'] || 'knative-serving',
    clusterDomain: env['CLUSTER_DOMAIN'] || domainIn(readOrEmpty(resolvConf)) || 'cluster.local',
  };
}
