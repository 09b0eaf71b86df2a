// Child processes that cannot outlive the test, free ports, and waiting on conditions.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

// A watcher reads our end of the child's stdin. However this process dies, the pipe closes, and the
// watcher ends the child's own process group. `exec` keeps the pid, so signals reach the program.
const TETHER = 'exec 3<&0; (read _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-';

export interface ChildOptions {
  /** The file that takes stdout and stderr. Without one they are pipes. */
  logFile?: string;
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

export function spawnTethered(command: string[], { logFile, ...options }: ChildOptions = {}) {
  const output = logFile ? fs.openSync(logFile, 'a') : 'pipe';
  const child = spawn('/bin/sh', ['-c', TETHER, 'sh', ...command], {
    ...options,
    detached: true,
    stdio: ['pipe', output, output],
  });
  if (typeof output === 'number') fs.closeSync(output);
  return child;
}

export const isRunning = (child: ChildProcess) =>
  child.exitCode === null && child.signalCode === null;

/** Resolves with the exit code, or null if a signal ended the child. */
export async function stopChild(child: ChildProcess, signal: NodeJS.Signals = 'SIGKILL') {
  if (isRunning(child)) {
    child.kill(signal);
    await once(child, 'exit');
  }
  return child.exitCode;
}

/**
 * A port for a program that cannot pick its own. It lies below the range that systems hand out for
 * port 0 and for outgoing connections, so it stays free while that program starts or restarts.
 */
export async function freePort(host = '127.0.0.1'): Promise<number> {
  for (;;) {
    // fetch refuses some ports, the highest of which is 10080.
    const port = 11_000 + Math.floor(Math.random() * 21_000);
    const server = net.createServer().listen(port, host);
    try {
      await once(server, 'listening');
      await once(server.close(), 'close');
      return port;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
  }
}

/** Polls until `read` gives something truthy, and returns it. The limit only ends a hung wait. */
export async function until<T>(what: string, read: () => T | Promise<T>, limitMs = 120_000) {
  const deadline = performance.now() + limitMs;
  for (;;) {
    const value = await read();
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`gave up waiting for ${what}`);
    await sleep(100);
  }
}
