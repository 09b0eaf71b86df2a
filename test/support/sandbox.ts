// Private network, mount and process namespaces, for runs that need pod addresses and cluster DNS.
// They have no route out, and every process in them ends with the run.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The sandbox's own address, where pods find the API server and DNS. */
export const NODE_IP = '10.1.0.1';
export const SERVICE_RANGE = '10.96.0.0/16';
export const SYSTEM_NAMESPACE = 'knative-serving';
export const SERVICE_ACCOUNT_DIR = '/run/secrets/kubernetes.io/serviceaccount';

const UNSHARE = ['--net', '--mount', '--pid', '--fork', '--kill-child', '--mount-proc'];
const RESOLV_CONF = `nameserver ${NODE_IP}
search ${SYSTEM_NAMESPACE}.svc.cluster.local svc.cluster.local cluster.local
options ndots:5
`;

function ip(...lines: string[]): void {
  for (const line of lines) execFileSync('ip', line.split(' '));
}

/** What this machine lacks for a sandbox, if anything. */
export function sandboxNeeds(): string | undefined {
  const { status } = spawnSync('unshare', [...UNSHARE, 'ip', 'link', 'set', 'lo', 'up']);
  return status === 0 ? undefined : 'Linux, root, and the programs `unshare` and `ip`';
}

/** Runs a script, which must call `setUpSandbox` first, in a new sandbox. */
export async function runInSandbox(
  script: URL,
  args: readonly string[],
): Promise<{ passed: boolean }> {
  const node = [process.execPath, '--import', import.meta.resolve('tsx'), fileURLToPath(script)];
  const child = spawn('unshare', [...UNSHARE, ...node, ...args], { stdio: 'inherit' });
  // While it waits for its child, unshare ignores both signals.
  const interrupt = (): void => {
    child.kill('SIGKILL');
    process.exit(130);
  };
  process.once('SIGINT', interrupt).once('SIGTERM', interrupt);
  const [code] = await once(child, 'exit');
  process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
  return { passed: code === 0 };
}

/** Lays out the sandbox's network. This process can listen on any address of `localRanges`. */
export function setUpSandbox(localRanges: readonly string[]): void {
  // Anywhere else, these steps would take over the machine's /run and its resolver.
  if (process.pid !== 1 || Object.keys(networkInterfaces()).length > 0) {
    throw new Error('This script runs only in a new sandbox: start it through its npm script.');
  }
  const resolver = realpathSync('/etc/resolv.conf');
  execFileSync('mount', ['-t', 'tmpfs', 'tmpfs', '/run']);
  if (resolver.startsWith('/run/')) {
    // systemd-resolved keeps the file there, so the link now points into our own /run.
    mkdirSync(dirname(resolver), { recursive: true });
    writeFileSync(resolver, RESOLV_CONF);
  } else {
    writeFileSync('/run/resolv.conf', RESOLV_CONF);
    execFileSync('mount', ['--bind', '/run/resolv.conf', resolver]);
  }
  mkdirSync(SERVICE_ACCOUNT_DIR, { recursive: true });
  // Temporary files, etcd's among them, then stay in memory and end with the run.
  process.env.TMPDIR = '/run';
  ip(
    'link set lo up',
    'link add br0 type bridge',
    // A bridge otherwise takes the lowest address among its ports, which changes as pods come and go.
    'link set br0 address 02:00:00:00:00:01',
    `addr add ${NODE_IP}/24 dev br0`,
    'link set br0 up',
    ...localRanges.map((range) => `route add local ${range} dev lo`),
  );
}

let podsNetworked = 0;

/** A network namespace on the sandbox's bridge. Addresses are not reused. */
export function addPodNetwork(): { netns: string; ip: string } {
  const host = 10 + podsNetworked++;
  if (host > 254) throw new Error('The sandbox has no pod address left');
  const [netns, address] = [`pod${host}`, `10.1.0.${host}`];
  ip(
    `netns add ${netns}`,
    `link add veth${host} type veth peer name eth0 netns ${netns}`,
    `link set veth${host} master br0 up`,
    `-n ${netns} link set lo up`,
    `-n ${netns} addr add ${address}/24 dev eth0`,
    `-n ${netns} link set eth0 up`,
    `-n ${netns} route add default via ${NODE_IP}`,
  );
  return { netns, ip: address };
}

/** Writes the three files by which a client in a pod finds its credentials. */
export function writeServiceAccount(
  dir: string,
  account: { ca: string; token: string; namespace: string },
): void {
  mkdirSync(dir, { recursive: true });
  writeFileSync(`${dir}/ca.crt`, account.ca);
  writeFileSync(`${dir}/token`, account.token);
  writeFileSync(`${dir}/namespace`, account.namespace);
}
