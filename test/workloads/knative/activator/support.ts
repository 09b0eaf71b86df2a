import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import { WebSocket, type ClientOptions } from 'ws';
import { STATS_LIMITS, StatsServer } from '../../../../src/workloads/knative/activator/server.ts';
import type { Stat, StatMessage } from '../../../../src/protocol/stat.ts';
import { virtualRuntime } from '../../../support/runtime.ts';

export const HELD = 'autoscaler-bucket-00-of-02.knative-serving.svc.cluster.local';
export const NOT_HELD = 'autoscaler-bucket-01-of-02.knative-serving.svc.cluster.local';

export const report = (stat: Partial<Stat> = {}, name = 'web'): StatMessage => ({
  namespace: 'shop',
  name,
  stat: {
    podName: 'activator-0',
    concurrency: 1,
    proxiedConcurrency: 0,
    requests: 1,
    proxiedRequests: 0,
    uptimeSeconds: 0,
    timestamp: 0,
    ...stat,
  },
});

/** A StatsServer on loopback, with its timers on a virtual clock. */
export async function startServer(limits: Partial<typeof STATS_LIMITS> = {}) {
  const runtime = virtualRuntime();
  const health = { alive: true, ready: false };
  const received: StatMessage[] = [];
  const server = new StatsServer(runtime, {
    health: { alive: () => health.alive, ready: () => health.ready },
    holdsBucket: (name) => HELD.startsWith(`${name}.`),
    onStats(messages) {
      if (messages[0]?.name === 'bomb') throw new Error('a bug');
      received.push(...messages);
    },
    limits: { ...STATS_LIMITS, ...limits },
  });
  const port = await server.listen('127.0.0.1', 0);
  onTestFinished(async () => {
    await Promise.all([server.close(), runtime.clock.advance(1000)]);
  });
  async function connect(options: ClientOptions = {}) {
    const socket = new WebSocket(`ws://127.0.0.1:${port}/`, options);
    onTestFinished(() => socket.terminate());
    await once(socket, 'open');
    return socket.on('error', () => {});
  }
  const faults = (why: string) => runtime.metrics.value('tidegate_stats_link_faults_total', why);
  const second = Math.floor(runtime.clock.now() / 1000);
  return { ...runtime, server, port, health, received, connect, faults, second };
}

/** Resolves once the server has dealt with everything sent before. */
export async function roundTrip(socket: WebSocket) {
  socket.ping();
  await once(socket, 'pong');
}

export const closeCode = (socket: WebSocket) =>
  new Promise<number>((resolve) => socket.once('close', resolve));
