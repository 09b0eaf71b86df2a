// The embedded cluster in this process, and the built controller in a process of its own.
import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Option } from 'commander';
import { LOOPBACK, LOOPBACK_ONLY, LOOPBACK_RANGE } from '../../src/sandbox/cluster/addresses.ts';
import {
  Cluster,
  SYSTEM_NAMESPACE,
  type ClusterOptions,
} from '../../src/sandbox/cluster/cluster.ts';
import type { Mesh } from '../../src/sandbox/cluster/network.ts';
import { linkActivator } from '../../src/sandbox/sockets/activator.ts';
import {
  backgroundClock,
  serveCluster,
  type ServedCluster,
} from '../../src/sandbox/sockets/serve.ts';
import { nodeFlagsOf } from '../../test/support/bundle.ts';
import { freePort, isRunning, stopChild, until } from '../../test/support/processes.ts';
import { FULL_SIZE_POD } from '../pod-spec.ts';

export interface Reading {
  atMs: number;
  cpuMs: number;
  rss: number;
  heapUsed: number;
  /** Since the reading before. */
  delayP99Ms: number;
}

export interface TestbedOptions extends Pick<ClusterOptions, 'config'> {
  bundle: string;
  mesh: Mesh;
  /** Confines all of the controller's threads to one core, in place of a limit of 1 CPU. */
  oneCore?: boolean;
}

/** Elsewhere all pods share one address, which works only behind a sidecar. */
const OWN_ADDRESSES = process.platform === 'linux';

export const bundleOption = () =>
  new Option('--bundle <file>', 'the built controller').default('dist/tidegate.js');

export const meshOption = () =>
  new Option('--mesh <mode>', "the controller's sidecar")
    .choices([...(OWN_ADDRESSES ? ['none'] : []), 'registry-only', 'strict', 'passthrough'])
    .default(OWN_ADDRESSES ? 'none' : 'strict');

export const mebibytes = (bytes: number) => bytes / 2 ** 20;

export class Testbed {
  readonly cluster: Cluster;
  served!: ServedCluster;
  statsPort = 0;
  #sockets = { api: 0, pods: 0 };
  #metricsPort = 0;
  #bundle: string;
  #oneCore: boolean;
  #folder = fs.mkdtempSync(join(tmpdir(), 'tidegate-bench-'));
  #child: ChildProcess | undefined;
  #link = new AbortController();

  /** Runs `work`, and then takes everything down. After a failure, the log is kept. */
  static async run<T>(options: TestbedOptions, work: (testbed: Testbed) => Promise<T>) {
    if (!fs.existsSync(options.bundle)) throw new Error(`no ${options.bundle}: npm run build`);
    const testbed = new Testbed(options);
    testbed.served = await serveCluster(testbed.cluster, OWN_ADDRESSES ? '0.0.0.0' : LOOPBACK);
    testbed.#countSockets();
    try {
      const result = await work(testbed);
      fs.rmSync(testbed.#folder, { recursive: true });
      return result;
    } catch (error) {
      console.error(`The controller's log is in ${testbed.#folder}`);
      throw error;
    } finally {
      await testbed.#close();
    }
  }

  private constructor({ bundle, mesh, config = {}, oneCore = false }: TestbedOptions) {
    this.#bundle = bundle;
    this.#oneCore = oneCore;
    this.cluster = new Cluster({
      clock: backgroundClock,
      random: Math.random,
      addresses: OWN_ADDRESSES ? LOOPBACK_RANGE : LOOPBACK_ONLY,
      podSpec: FULL_SIZE_POD,
      config,
    });
    this.cluster.network.mesh = mesh;
  }

  /** Starts the controller, and waits until it has let the activator in. */
  async boot() {
    const { kubeConfig, dnsServer, scrapePort, probePort } = this.served;
    fs.writeFileSync(join(this.#folder, 'kubeconfig'), kubeConfig.exportConfig());
    this.statsPort = await freePort();
    do this.#metricsPort = await freePort();
    while (this.#metricsPort === this.statsPort);
    const flags = {
      kubeconfig: join(this.#folder, 'kubeconfig'),
      host: LOOPBACK,
      'stats-port': this.statsPort,
      'metrics-port': this.#metricsPort,
      'scrape-port': scrapePort,
      'probe-port': probePort,
      'probe-h2c-port': probePort,
      'dns-server': dnsServer,
    };
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    const log = fs.openSync(join(this.#folder, 'log'), 'w');
    this.#child = fork(this.#bundle, ['run', ...args], {
      execPath: this.#oneCore ? 'taskset' : process.execPath,
      execArgv: [
        ...(this.#oneCore ? ['--cpu-list', '0', process.execPath] : []),
        ...nodeFlagsOf(this.#bundle),
        '--expose-gc',
        `--import=${new URL('gauge.mjs', import.meta.url).href}`,
      ],
      env: {
        ...process.env,
        MALLOC_ARENA_MAX: '1',
        POD_NAME: 'autoscaler-0',
        POD_IP: LOOPBACK,
        SYSTEM_NAMESPACE,
      },
      stdio: ['ignore', log, log, 'ipc'],
    });
    fs.closeSync(log);
    void linkActivator(this.cluster, this.statsPort, this.#link.signal);
    await this.until('the activator to connect', () => this.cluster.activator.link);
  }

  /** Like `until`, but it fails as soon as the controller has exited. */
  until<T>(what: string, read: () => T | Promise<T>, limitMs?: number) {
    const readIfRunning = () => {
      if (!isRunning(this.#child!)) throw new Error(`the controller exited before ${what}`);
      return read();
    };
    return until(what, readIfRunning, limitMs);
  }

  async read({ collect = false } = {}): Promise<Reading> {
    const child = this.#child!;
    child.send({ collect });
    const [reading] = await once(child, 'message', { signal: AbortSignal.timeout(60_000) });
    return reading;
  }

  async get(path: string) {
    const response = await fetch(`http://${LOOPBACK}:${this.#metricsPort}${path}`);
    return { ok: response.ok, text: await response.text() };
  }

  async series() {
    const { text } = await this.get('/metrics');
    return text.split('\n').filter((line) => line && !line.startsWith('#'));
  }

  /** The controller's open connections. `pods` includes those to Services. */
  openSockets() {
    return { ...this.#sockets };
  }

  #countSockets() {
    for (const [name, server] of Object.entries(this.served.servers)) {
      const kind = name === 'api' ? 'api' : 'pods';
      server.on('connection', (socket) => {
        this.#sockets[kind]++;
        socket.once('close', () => this.#sockets[kind]--);
      });
    }
  }

  async #close() {
    this.#link.abort();
    if (this.#child) await stopChild(this.#child);
    // Stops its traffic, which would otherwise go on through the next case.
    for (const revision of this.cluster.revisions.values()) revision.demand = 0;
    await this.served.close();
  }
}
