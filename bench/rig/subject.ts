// The autoscaler being measured, run as in a pod: its own network, and in-cluster credentials.
import { spawn } from 'node:child_process';
import type { ChildProcess } from 'node:child_process';
import { openSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { stopChild } from '../../test/support/processes.ts';
import { addPodNetwork, NODE_IP, SYSTEM_NAMESPACE } from '../../test/support/sandbox.ts';
import { PROXY_PORT } from './api-proxy.ts';

export const BUNDLE = fileURLToPath(new URL('../../dist/tidegate.js', import.meta.url));
// Linux reports CPU time in hundredths of a second.
const MS_PER_TICK = 10;

export class Subject {
  readonly #command: readonly string[];
  readonly #logFile: string;
  #process: ChildProcess | undefined;

  constructor(command: readonly string[], logFile: string) {
    this.#command = command;
    this.#logFile = logFile;
  }

  /** Returns its address. */
  start(): string {
    const { netns, ip } = addPodNetwork();
    const log = openSync(this.#logFile, 'a');
    const env = {
      PATH: process.env.PATH,
      KUBERNETES_SERVICE_HOST: NODE_IP,
      KUBERNETES_SERVICE_PORT: `${PROXY_PORT}`,
      POD_NAME: 'autoscaler-0',
      POD_IP: ip,
      SYSTEM_NAMESPACE,
      CONFIG_LOGGING_NAME: 'config-logging',
      CONFIG_OBSERVABILITY_NAME: 'config-observability',
    };
    // `ip netns exec` becomes the command, so the process id is the autoscaler's.
    this.#process = spawn('ip', ['netns', 'exec', netns, ...this.#command], {
      env,
      stdio: ['ignore', log, log],
    });
    return ip;
  }

  async stop(): Promise<void> {
    if (this.#process) await stopChild(this.#process, 'SIGTERM');
  }

  get exited(): boolean {
    return (this.#process?.exitCode ?? this.#process?.signalCode ?? null) !== null;
  }

  usage(): { cpuMs: number; rssMiB: number } {
    const read = (file: string): string =>
      readFileSync(`/proc/${this.#process?.pid}/${file}`, 'utf8');
    const stat = read('stat');
    const [user, system] = stat
      .slice(stat.lastIndexOf(') ') + 2)
      .split(' ')
      .slice(11);
    return {
      cpuMs: (Number(user) + Number(system)) * MS_PER_TICK,
      rssMiB: Number(/VmRSS:\s+(\d+)/.exec(read('status'))?.[1]) / 1024,
    };
  }
}
