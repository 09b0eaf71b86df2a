import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import { parse } from 'yaml';
import { hostPort } from '../runtime/address.ts';
import { messageOf } from '../runtime/log.ts';
import { decodeText } from '../runtime/text-file.ts';

export type { KubeConfig };

/** No kubeconfig or service account names a cluster. */
export class NoCredentials extends Error {}

export interface CredentialSource {
  readonly kubeconfig?: string | undefined;
  readonly context?: string | undefined;
}

/** Where credentials are looked for. Tests point it at a folder of their own. */
export interface CredentialLocations {
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly home: string;
  readonly serviceAccountDir: string;
}

const defaultLocations = (): CredentialLocations => ({
  env: process.env,
  home: homedir(),
  serviceAccountDir: '/var/run/secrets/kubernetes.io/serviceaccount',
});

/** `--kubeconfig`, else KUBECONFIG, else the pod's service account, else ~/.kube/config. */
export function loadKubeConfig(
  source: CredentialSource,
  locations = defaultLocations(),
): KubeConfig {
  const config = find(source, locations);
  if (source.context !== undefined) config.setCurrentContext(source.context);
  check(config);
  return config;
}

function find(source: CredentialSource, locations: CredentialLocations): KubeConfig {
  if (source.kubeconfig !== undefined) return merge([source.kubeconfig]);
  const listed = (locations.env['KUBECONFIG'] ?? '').split(delimiter).filter(Boolean);
  if (listed.length > 0) {
    // As in kubectl, the list may name files that are not there.
    const present = listed.filter((file) => existsSync(file));
    if (present.length > 0) return merge(present);
    throw new NoCredentials(`KUBECONFIG names no file that exists: ${listed.join(', ')}`);
  }
  // `--context` implies a kubeconfig, so it rules out the service account.
  const inPod = source.context === undefined ? serviceAccount(locations) : undefined;
  if (inPod) return inPod;
  const defaultFile = join(locations.home, '.kube', 'config');
  if (existsSync(defaultFile)) return merge([defaultFile]);
  throw new NoCredentials(
    `no Kubernetes credentials: no --kubeconfig, KUBECONFIG, service account or ${defaultFile}`,
  );
}

const tokenFrom = (tokenFile: string): object => ({ name: 'tokenFile', config: { tokenFile } });

function serviceAccount({ env, serviceAccountDir }: CredentialLocations): KubeConfig | undefined {
  const host = env['KUBERNETES_SERVICE_HOST'];
  const token = join(serviceAccountDir, 'token');
  if (!host || !existsSync(token)) return undefined;
  const port = Number(env['KUBERNETES_SERVICE_PORT'] || 443);
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      name: 'in-cluster',
      server: `https://${hostPort(host, port)}`,
      caFile: join(serviceAccountDir, 'ca.crt'),
      skipTLSVerify: false,
    },
    { name: 'service-account', authProvider: tokenFrom(token) },
  );
  return config;
}

/** The first file to define a name wins, as in kubectl. The library's merge refuses repeats. */
function merge(files: readonly string[]): KubeConfig {
  const parts = files.map(read);
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: parts.flatMap((part) => part.clusters),
    users: parts.flatMap((part) => part.users),
    contexts: parts.flatMap((part) => part.contexts),
    currentContext: parts.find((part) => part.currentContext)?.currentContext ?? '',
  });
  return config;
}

interface RawConfig {
  readonly users?: readonly { readonly user?: { readonly tokenFile?: string } }[];
}

function read(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    const raw = (parse(decodeText(readFileSync(file))) ?? {}) as RawConfig;
    config.loadFromString(JSON.stringify(raw));
    config.makePathsAbsolute(dirname(resolve(file)));
    // The library does not know `tokenFile`, which is how a kubeconfig follows a rotated token.
    config.users = config.users.map((user, index) => {
      const tokenFile = raw.users?.[index]?.user?.tokenFile;
      if (!tokenFile) return user;
      const authProvider = tokenFrom(resolve(dirname(file), tokenFile));
      return { ...user, token: undefined, authProvider };
    });
  } catch (error) {
    // Later lines of a YAML error quote the file, which holds secrets.
    throw new Error(`cannot read the kubeconfig ${file}: ${messageOf(error).split('\n')[0]}`);
  }
  return config;
}

function check(config: KubeConfig): void {
  const context = config.getCurrentContext();
  if (!context) throw new NoCredentials('the kubeconfig has no current context: pass --context');
  const named = JSON.stringify(context);
  if (!config.getContextObject(context)) throw new Error(`the kubeconfig has no context ${named}`);
  const cluster = config.getCurrentCluster();
  if (!cluster) throw new Error(`the cluster of context ${named} is not in the kubeconfig`);
  if (!/^https?:\/\//.test(cluster.server) || !URL.canParse(cluster.server)) {
    throw new Error(`expected an http(s) URL as server, found ${JSON.stringify(cluster.server)}`);
  }
  if (cluster.proxyUrl) {
    throw new Error('proxy-url is not supported: run `kubectl proxy` and use it as the server');
  }
}
