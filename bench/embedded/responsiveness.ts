import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocket } from 'ws';
import { LOOPBACK } from '../../src/sandbox/cluster/addresses.ts';

const PAUSE_MS = 50;

async function slowest(ask: () => Promise<unknown>, done: () => boolean) {
  let slowestMs = 0;
  while (!done()) {
    const start = performance.now();
    await ask();
    slowestMs = Math.max(slowestMs, performance.now() - start);
    await sleep(PAUSE_MS);
  }
  return slowestMs;
}

async function probe(port: number) {
  const headers = { 'user-agent': 'kube-probe/1.34' };
  const request = get({ host: LOOPBACK, port, headers, agent: false });
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  response.resume();
  if (response.statusCode !== 200) throw new Error(`the probe got ${response.statusCode}`);
}

/** The slowest pong and the slowest kubelet probe on the stats port, while `work` runs. */
export async function timeAnswers(port: number, work: Promise<unknown>) {
  let done = false;
  const socket = new WebSocket(`ws://${LOOPBACK}:${port}`);
  const ping = () => {
    socket.ping();
    return once(socket, 'pong');
  };
  const [pongMs, probeMs] = await Promise.all([
    once(socket, 'open').then(() => slowest(ping, () => done)),
    slowest(
      () => probe(port),
      () => done,
    ),
    work.finally(() => (done = true)),
  ]);
  socket.terminate();
  return { pongMs, probeMs };
}
