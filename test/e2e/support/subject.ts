// The built bundle as a child process, seen only from outside.
import type { ChildProcess } from 'node:child_process';
import { resolve } from 'node:path';
import { nodeFlagsOf } from '../../support/bundle.ts';
import { freePort, isRunning, spawnTethered, stopChild, until } from '../../support/processes.ts';

export const BUNDLE = resolve(process.env['TIDEGATE_BUNDLE'] || 'dist/tidegate.js');

export interface Launch {
  name: string;
  /** Default: this Node and the bundle. */
  program?: string[];
  flags: string[];
  env: Record<string, string>;
  statsPort?: number;
  cwd?: string;
}

export class Subject {
  readonly name: string;
  readonly statsPort: number;
  readonly metricsPort: number;
  readonly child: ChildProcess;
  output = '';

  constructor(launch: Launch, statsPort: number, metricsPort: number) {
    const {
      name,
      program = [process.execPath, ...nodeFlagsOf(BUNDLE), BUNDLE],
      flags,
      env,
      cwd,
    } = launch;
    this.name = name;
    this.statsPort = statsPort;
    this.metricsPort = metricsPort;
    const listen = [
      '--host=127.0.0.1',
      `--stats-port=${statsPort}`,
      `--metrics-port=${metricsPort}`,
    ];
    this.child = spawnTethered([...program, 'run', ...listen, ...flags], {
      env: { POD_NAME: name, POD_IP: '127.0.0.1', SYSTEM_NAMESPACE: 'knative-serving', ...env },
      cwd,
    });
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream?.setEncoding('utf8').on('data', (text: string) => (this.output += text));
    }
  }

  static async start(launch: Launch) {
    return new Subject(launch, launch.statsPort ?? (await freePort()), await freePort());
  }

  get url() {
    return `http://127.0.0.1:${this.metricsPort}`;
  }

  /** The status that a kubelet's probe of port 8080 would get, or 0 for no answer. */
  probe(path: string) {
    const headers = { 'user-agent': 'kube-probe/1.34' };
    return fetch(`http://127.0.0.1:${this.statsPort}${path}`, { headers }).then(
      (response) => response.text().then(() => response.status),
      () => 0,
    );
  }

  async ready() {
    await until(`${this.name} to be ready`, async () => {
      if (!isRunning(this.child)) throw new Error(`${this.name} exited:\n${this.output}`);
      return (await this.probe('/readyz')) === 200;
    });
    return this;
  }

  async metrics() {
    return (await fetch(`${this.url}/metrics`)).text();
  }

  /** The sum of a metric's series whose labels contain the text, or undefined if there is none. */
  async metric(name: string, labels = '') {
    const values = (await this.metrics())
      .split('\n')
      .filter((line) => line.split(/[{ ]/)[0] === name && line.includes(labels))
      .map((line) => Number(line.split(' ').at(-1)));
    return values.length > 0 ? values.reduce((a, b) => a + b) : undefined;
  }

  /** Resolves with the exit code. */
  stop(signal: NodeJS.Signals = 'SIGTERM') {
    return stopChild(this.child, signal);
  }
}
