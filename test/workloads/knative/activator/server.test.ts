import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { WebSocket } from 'ws';
import { STATS_LIMITS } from '../../../../src/workloads/knative/activator/server.ts';
import { encodeStatMessages } from '../../../../src/protocol/wire.ts';
import { until } from '../../../support/processes.ts';
import { closeCode, HELD, NOT_HELD, report, roundTrip, startServer } from './support.ts';

async function statusOf(port: number, path: string, headers: Record<string, string> = {}) {
  const request = get({ host: '127.0.0.1', port, path, headers, agent: false });
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  return response.resume().statusCode;
}

describe('probes', () => {
  test('the stock probe passes on any path before the caches fill, unless wedged', async () => {
    const { port, health } = await startServer();
    const kubelet = { 'user-agent': 'kube-probe/1.34' };
    const statuses = () =>
      Promise.all([
        statusOf(port, '/', kubelet),
        statusOf(port, '/any', { 'k-kubelet-probe': 'autoscaler' }),
        statusOf(port, '/healthz'),
        statusOf(port, '/readyz', kubelet),
        statusOf(port, '/'),
      ]);
    expect(await statuses()).toEqual([200, 200, 200, 503, 400]);
    health.ready = true;
    expect(await statuses()).toEqual([200, 200, 200, 200, 400]);
    health.alive = false;
    expect(await statuses()).toEqual([503, 503, 503, 503, 400]);
  });
});

describe('the WebSocket', () => {
  test('stamps are judged by the time of day, so a corrected clock needs no restart', async () => {
    const { connect, received, clock, second } = await startServer();
    Object.assign(clock, { wall: () => clock.now() + 100_000 });
    const socket = await connect();
    socket.send(encodeStatMessages([report({ timestamp: second + 100 })]));
    await roundTrip(socket);
    expect(received).toEqual([report({ timestamp: second + 100 })]);
  });

  test('bad input is dropped and counted, and the link stays open', async () => {
    const { connect, received, metrics, second } = await startServer();
    const socket = await connect();
    socket.send('text');
    socket.send(Buffer.from([0x0a, 0xff]));
    socket.send(encodeStatMessages([report({}, 'bomb')]));
    socket.send(encodeStatMessages([report({ concurrency: NaN }), report()]));
    await roundTrip(socket);
    expect(received).toEqual([report({ timestamp: second })]);
    for (const reason of ['text', 'undecodable', 'bad-number']) {
      expect(metrics.value('tidegate_stats_dropped_total', reason)).toBe(1);
    }
  });

  test('wake-ups that arrive together are delivered in one turn of the event loop', async () => {
    const { connect, received } = await startServer();
    const socket = await connect();
    (socket as any)._socket.cork();
    for (let n = 0; n < 50; n++) socket.send(encodeStatMessages([report({}, `app${n}`)]));
    (socket as any)._socket.uncork();
    while (received.length === 0) await nextTurn();
    expect(received).toHaveLength(50);
  });

  test('a report on 5,000 revisions with long names is within every limit', async () => {
    const { connect, received, log } = await startServer();
    const socket = await connect();
    socket.send(encodeStatMessages(Array(5000).fill(report({}, 'x'.repeat(63)))));
    await roundTrip(socket);
    expect([received.length, log.lines]).toEqual([5000, []]);
  });

  test('the wrong door gets a 200 and no upgrade', async () => {
    const { connect, port, faults } = await startServer();
    await expect(connect({ headers: { host: `${NOT_HELD}:8080` } })).rejects.toThrow('200');
    expect(await statusOf(port, '/', { host: NOT_HELD })).toBe(200);
    await connect({ headers: { host: `${HELD}:8080` } });
    await connect({ headers: { host: 'autoscaler.knative-serving.svc.cluster.local:8080' } });
    expect(faults('wrong-door')).toBe(1);
  });

  test('a web page from elsewhere is refused', async () => {
    const { connect } = await startServer();
    await expect(connect({ origin: 'https://elsewhere.invalid' })).rejects.toThrow('403');
  });

  test('closing says 1012, and does not wait long for a peer that ignores it', async () => {
    const { connect, server, clock } = await startServer();
    const [polite, deaf] = [await connect(), await connect()];
    deaf.pause();
    const closing = server.close();
    expect(await closeCode(polite)).toBe(1012);
    await clock.advance(1000);
    await closing;
    await until('the links to go', () => server.connections === 0);
    expect(clock.pendingTimers).toBe(0);
  });

  test('a silent peer is pinged, and cut if it does not answer', async () => {
    const { connect, server, clock, faults } = await startServer();
    const [alive, dead] = [await connect(), await connect({ autoPong: false })];
    const pinged = once(alive, 'ping');
    await clock.advance(30_000);
    await pinged;
    await roundTrip(alive);
    await clock.advance(15_000);
    await closeCode(dead);
    await until('one link to be left', () => server.connections === 1);
    expect(faults('dead')).toBe(1);
  });
});

describe('limits', () => {
  test('an oversized message closes only its own link', async () => {
    const { connect, faults } = await startServer();
    const [big, other] = [await connect(), await connect()];
    big.send(Buffer.alloc(STATS_LIMITS.messageBytes + 1));
    expect(await closeCode(big)).toBe(1009);
    await roundTrip(other);
    expect(faults('too-large')).toBe(1);
  });

  test('a broken frame closes the link', async () => {
    const { connect, faults } = await startServer();
    const socket = await connect();
    socket.send('unmasked', { mask: false });
    expect([await closeCode(socket), faults('protocol')]).toEqual([1002, 1]);
  });

  test('a peer that pings but never reads is cut before its pongs pile up', async () => {
    const { connect, faults } = await startServer();
    const socket = await connect();
    // Filling the kernel's buffers with pongs would take many seconds.
    const unsent = vi.spyOn(WebSocket.prototype, 'bufferedAmount', 'get').mockReturnValue(65_537);
    onTestFinished(() => unsent.mockRestore());
    socket.ping();
    expect([await closeCode(socket), faults('not-reading')]).toEqual([1006, 1]);
  });

  test('past the limit on links, probes are still answered', async () => {
    const { connect, port, faults } = await startServer({ links: 2 });
    await Promise.all([connect(), connect()]);
    await expect(connect()).rejects.toThrow('503');
    expect([await statusOf(port, '/healthz'), faults('too-many')]).toEqual([200, 1]);
  });

  test.each(['bytes', 'frames', 'stats'])('too many %s a second wait their turn', async (kind) => {
    const perSecond = { ...STATS_LIMITS.perSecond, [kind]: kind === 'bytes' ? 100 : 2 };
    const { connect, received, clock, faults } = await startServer({ perSecond });
    const [flooder, other] = [await connect(), await connect()];
    const send = () => flooder.send(encodeStatMessages([report()]));
    for (let n = 0; n < 3; n++) send();
    await until('three Stats', () => received.length === 3);
    send();
    await roundTrip(other);
    await roundTrip(other);
    expect([received.length, faults('throttled')]).toEqual([3, 1]);
    await clock.advance(1000);
    await until('the fourth Stat', () => received.length === 4);
  });

  test('when unfinished messages fill the buffer, the largest is cut', async () => {
    const { connect, faults } = await startServer({ bufferedBytes: 10_000 });
    const [large, small] = [await connect(), await connect()];
    large.send(Buffer.alloc(8000), { fin: false });
    await roundTrip(large);
    small.send(Buffer.alloc(3000), { fin: false });
    await closeCode(large);
    // Neither pings nor finished messages count against the buffer.
    for (let n = 0; n < 100; n++) {
      small.ping(Buffer.alloc(120));
      await once(small, 'pong');
    }
    small.send(Buffer.alloc(0));
    for (let n = 0; n < 10; n++) {
      small.send(Buffer.alloc(1000));
      await roundTrip(small);
    }
    expect(faults('buffer-full')).toBe(1);
  });
});
