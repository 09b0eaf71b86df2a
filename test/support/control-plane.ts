// A real etcd and kube-apiserver with RBAC on. They need no root and listen on one address only.
import type { ChildProcess } from 'node:child_process';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { AdminClient, ApiError } from './admin-client.ts';
import { knativeCrds } from './crds.ts';
import { freePort, isRunning, spawnTethered, stopChild, until } from './processes.ts';
import { getTool } from './tools.ts';

export const CONTROL_PLANE_TOOLS = ['etcd', 'kube-apiserver'] as const;

export interface ControlPlaneOptions {
  /** The one address that the API server binds and advertises. Default 127.0.0.1. */
  host?: string;
  /** Default: a free one. */
  port?: number;
  /** Users besides `admin`. They have no rights until a test binds a role to them. */
  users?: string[];
  /** Whether to install Knative's three CRDs. Default true. */
  crds?: boolean;
  /** Whether to record everyone's calls but the admin's, for `calls()`. */
  audit?: boolean;
  /** More flags for kube-apiserver. */
  flags?: string[];
}

export interface Call {
  user: string;
  verb: string;
  uri: string;
  status: number;
}

const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'None', userGroups: ['system:masters'] }, { level: 'Metadata' }],
};

export async function startControlPlane(options: ControlPlaneOptions = {}) {
  const host = options.host ?? '127.0.0.1';
  const plane = new ControlPlane(host, options.port ?? (await freePort(host)), options);
  await plane.start().catch(async (error: unknown) => {
    await plane.stop();
    throw error;
  });
  return plane;
}

export class ControlPlane {
  readonly host: string;
  readonly port: number;
  readonly url: string;
  /** A temporary folder, removed by `stop`. */
  readonly dir = fs.mkdtempSync(join(tmpdir(), 'tidegate-plane-'));
  /** The server's certificate with its CA, and its key. */
  readonly caFile = join(this.dir, 'apiserver.crt');
  readonly keyFile = join(this.dir, 'apiserver.key');
  admin!: AdminClient;
  readonly #options: ControlPlaneOptions;
  readonly #tokens = new Map<string, string>();
  #etcdUrl = '';
  #etcd?: ChildProcess;
  #apiServer?: ChildProcess;

  constructor(host: string, port: number, options: ControlPlaneOptions) {
    this.host = host;
    this.port = port;
    this.url = `https://${host.includes(':') ? `[${host}]` : host}:${port}`;
    this.#options = options;
  }

  async start() {
    for (const user of ['admin', ...(this.#options.users ?? [])]) {
      this.#tokens.set(user, randomUUID());
    }
    const rows = [...this.#tokens].map(
      ([user, token]) => `${token},${user},${user}${user === 'admin' ? ',system:masters' : ''}\n`,
    );
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    this.#write('tokens.csv', rows.join(''));
    this.#write('signing.key', privateKey.export({ type: 'sec1', format: 'pem' }));
    this.#write('audit-policy.json', JSON.stringify(AUDIT_POLICY));

    this.#etcdUrl = `http://127.0.0.1:${await freePort()}`;
    this.#etcd = await this.#run('etcd', [
      `--data-dir=${join(this.dir, 'etcd')}`,
      `--listen-client-urls=${this.#etcdUrl}`,
      `--advertise-client-urls=${this.#etcdUrl}`,
      '--listen-peer-urls=http://127.0.0.1:0',
      '--unsafe-no-fsync',
    ]);
    await this.startApiServer();
    if (this.#options.crds ?? true) await this.installCrds();
  }

  /** Starts the API server again after `stopApiServer`, with the same port, data and tokens. */
  async startApiServer() {
    const file = (name: string) => join(this.dir, name);
    const audit = [
      `--audit-policy-file=${file('audit-policy.json')}`,
      `--audit-log-path=${file('audit.log')}`,
    ];
    const child = await this.#run('kube-apiserver', [
      `--etcd-servers=${this.#etcdUrl}`,
      `--bind-address=${this.host}`,
      `--advertise-address=${this.host}`,
      `--secure-port=${this.port}`,
      // The reconciler of the `kubernetes` Service refuses a loopback address.
      '--endpoint-reconciler-type=none',
      `--cert-dir=${this.dir}`,
      `--token-auth-file=${file('tokens.csv')}`,
      `--service-account-key-file=${file('signing.key')}`,
      `--service-account-signing-key-file=${file('signing.key')}`,
      '--service-account-issuer=tidegate-test',
      '--service-cluster-ip-range=10.96.0.0/16',
      '--authorization-mode=RBAC',
      // No controller makes each namespace's default ServiceAccount here.
      '--disable-admission-plugins=ServiceAccount',
      ...(this.#options.audit ? audit : []),
      ...(this.#options.flags ?? []),
    ]);
    this.#apiServer = child;
    await until('kube-apiserver to be ready', async () => {
      this.#throwIfEnded('etcd', this.#etcd);
      this.#throwIfEnded('kube-apiserver', child);
      // The server writes its self-signed certificate first and its key second.
      if (!fs.existsSync(this.keyFile)) return false;
      this.admin ??= new AdminClient(this.url, this.ca, this.tokenOf('admin'));
      return this.admin.get('/readyz').catch(() => false);
    });
  }

  async stopApiServer() {
    if (this.#apiServer) await stopChild(this.#apiServer);
  }

  async installCrds(crds = knativeCrds()) {
    for (const crd of crds) {
      await this.admin.create('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', crd);
    }
    for (const { spec } of crds) {
      const path = `/apis/${spec.group}/${spec.versions[0]?.name}/${spec.names.plural}`;
      await until(`${path} to be served`, () => this.admin.get(path).catch(() => false));
    }
  }

  get ca() {
    return fs.readFileSync(this.caFile, 'utf8');
  }

  /** The token of `admin`, or of one of the `users`. */
  tokenOf(user: string) {
    const token = this.#tokens.get(user);
    if (!token) throw new Error(`start the control plane with users: ['${user}']`);
    return token;
  }

  /** A fresh token for a ServiceAccount, which is created if it does not exist. */
  async serviceAccountToken(namespace: string, name: string): Promise<string> {
    const accounts = `/api/v1/namespaces/${namespace}/serviceaccounts`;
    await this.admin.create(accounts, { metadata: { name } }).catch((error: unknown) => {
      if (!(error instanceof ApiError && error.status === 409)) throw error;
    });
    const { status } = await this.admin.create(`${accounts}/${name}/token`, { spec: {} });
    return status.token;
  }

  /** Writes a kubeconfig and returns its path. `user` is its `user:` entry. Default: the admin. */
  kubeconfig(user: object = { token: this.tokenOf('admin') }) {
    const cluster = { server: this.url, 'certificate-authority-data': btoa(this.ca) };
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'test',
      clusters: [{ name: 'test', cluster }],
      users: [{ name: 'test', user }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    };
    return this.#write(`kubeconfig-${randomUUID()}`, JSON.stringify(config));
  }

  /** What the API server recorded so far, refused calls included. Needs `audit: true`. */
  calls(): Call[] {
    const lines = fs.readFileSync(join(this.dir, 'audit.log'), 'utf8').split('\n').slice(0, -1);
    return lines.map((line) => {
      const { user, verb, requestURI, responseStatus } = JSON.parse(line);
      return { user: user.username ?? '', verb, uri: requestURI, status: responseStatus?.code };
    });
  }

  async stop() {
    this.admin?.close();
    await this.stopApiServer();
    if (this.#etcd) await stopChild(this.#etcd);
    fs.rmSync(this.dir, { recursive: true, force: true });
  }

  async #run(tool: (typeof CONTROL_PLANE_TOOLS)[number], flags: string[]) {
    const logFile = join(this.dir, `${tool}.log`);
    return spawnTethered([await getTool(tool), ...flags], { logFile, env: {} });
  }

  #throwIfEnded(tool: string, child: ChildProcess | undefined) {
    if (child && isRunning(child)) return;
    const log = fs.readFileSync(join(this.dir, `${tool}.log`), 'utf8');
    throw new Error(`${tool} ended while starting:\n${log.slice(-2000)}`);
  }

  #write(name: string, content: string | Buffer) {
    const path = join(this.dir, name);
    fs.writeFileSync(path, content, { mode: 0o600 });
    return path;
  }
}
