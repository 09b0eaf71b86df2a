import { expect, onTestFinished, test } from 'vitest';
import { WebSocketServer } from 'ws';
import { createPeerDialer } from '../../src/sharding/ws-dialer.ts';
import { HELD, NOT_HELD, report, startServer } from '../workloads/knative/activator/support.ts';
import { serve } from '../kube/loopback.ts';
import { until } from '../support/processes.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

function dial(port: number, host = HELD) {
  const clock = new VirtualClock();
  const abort = new AbortController();
  const state = { closed: false };
  const onClose = () => void (state.closed = true);
  const link = createPeerDialer(
    port,
    clock,
  )({ ip: '127.0.0.1', host, signal: abort.signal, onClose });
  onTestFinished(async () => (await link)?.close());
  return { link, clock, abort, state };
}

test('Stats reach the holder with their stamp, until it shuts down', async () => {
  const { port, received, second, server } = await startServer();
  const { link, state, clock, abort } = dial(port);
  const open = (await link)!;
  // The signal only limits the handshake.
  abort.abort();
  const messages = [report({ timestamp: second - 3 })];
  expect(open.send(messages)).toBe(true);
  await until('the Stat', () => received.length > 0);
  expect(received).toEqual(messages);
  await server.close();
  await until('the link to close', () => state.closed);
  expect([open.send(messages), clock.pendingTimers]).toEqual([false, 0]);
});

test("names the bucket's Service as Host, so the wrong listener gives no link", async () => {
  const { port } = await startServer();
  expect(await dial(port, NOT_HELD).link).toBeUndefined();
});

test('an abort ends a stalled handshake', async () => {
  const { port, seen } = await serve(() => attempt.abort.abort());
  const attempt = dial(port);
  expect(await attempt.link).toBeUndefined();
  await until('the connection to close', () => seen.open === 0);
});

test('a peer that stops reading is sent no more, and is cut after a missed pong', async () => {
  const { port, server } = await serve(() => {});
  new WebSocketServer({ server }).on('connection', (socket) => {
    socket.pause();
    onTestFinished(() => socket.terminate());
  });
  const { link, clock, state } = dial(port);
  const open = (await link)!;
  const batch = Array(10).fill(report({}, 'x'.repeat(100_000)));
  const accepted = Array.from({ length: 64 }, () => open.send(batch));
  expect([accepted[0], accepted.at(-1)]).toEqual([true, false]);
  await clock.advance(10_000);
  await until('the link to close', () => state.closed);
});

test('a peer that sends a large message is cut', async () => {
  const { port, server } = await serve(() => {});
  new WebSocketServer({ server }).on('connection', (socket) => socket.send(Buffer.alloc(2048)));
  const { link, state } = dial(port);
  expect(await link).toBeDefined();
  await until('the link to close', () => state.closed, 5000);
});
