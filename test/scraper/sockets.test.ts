import { once } from 'node:events';
import http from 'node:http';
import net, { type AddressInfo, type Socket } from 'node:net';
import { networkInterfaces } from 'node:os';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { AddressLedger } from '../../src/cardinality/ledger.ts';
import { failure } from '../../src/scraper/failure.ts';
import { Scraper } from '../../src/scraper/scraper.ts';
import { QUEUE_PROXY } from '../../src/scraper/signals/queue-proxy.ts';
import type { Signal } from '../../src/scraper/signals/signal.ts';
import type { ScrapeConnection, ScrapeReply } from '../../src/scraper/transport.ts';
import { createScrapeTransport } from '../../src/scraper/undici-transport.ts';
import { virtualRuntime } from '../support/runtime.ts';
import { Revision, statBytes } from './network.ts';

const HOST = 'app-private.shop.svc.corp.test';
const hasIpv6 = Object.values(networkInterfaces()).some((nic) =>
  nic?.some(({ address }) => address === '::1'),
);
const eventually = (check: () => void) => vi.waitFor(check, { timeout: 30_000, interval: 2 });

async function serve(server: net.Server, ip = '127.0.0.1') {
  const sockets: Socket[] = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  await once(server.listen(0, ip), 'listening');
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return { port: (server.address() as AddressInfo).port, sockets };
}

function queueProxy(podName: () => string = () => 'pod') {
  const requests: http.IncomingMessage[] = [];
  const server = http.createServer((request, response) => {
    requests.push(request);
    response.setHeader('Content-Type', 'application/protobuf').end(statBytes(podName(), 6));
  });
  return Object.assign(server, { requests });
}

const raw = (answer: (socket: Socket) => void) =>
  net.createServer((socket) => socket.once('data', () => answer(socket)).resume());

const head = (status: number, length: number) =>
  `HTTP/1.1 ${status} X\r\nContent-Type: application/protobuf\r\nContent-Length: ${length}\r\n\r\n`;

function connect(port: number, ip = '127.0.0.1') {
  const connection = createScrapeTransport(port).connect(ip, QUEUE_PROXY.request);
  onTestFinished(() => connection.close());
  return connection;
}

const get = (connection: ScrapeConnection, passthrough = false) =>
  new Promise<ScrapeReply>((done) => connection.get({ host: HOST, passthrough }, done));

describe('the transport', () => {
  test('names the Service as Host, and keeps its connection', async () => {
    const server = queueProxy();
    const { port, sockets } = await serve(server);
    const connection = connect(port);
    for (const passthrough of [false, true, false]) {
      expect(await get(connection, passthrough)).toEqual({
        kind: 'response',
        status: 200,
        contentType: 'application/protobuf',
        body: Buffer.from(statBytes('pod', 6)),
      });
    }
    const plain = { host: HOST, accept: 'application/protobuf', connection: 'keep-alive' };
    const pinned = { ...plain, 'k-passthrough-lb': 'true', 'knative-direct-lb': 'true' };
    expect(server.requests.map(({ headers }) => headers)).toEqual([plain, pinned, plain]);
    expect(server.requests[0]).toMatchObject({ method: 'GET', url: '/metrics' });
    expect(sockets).toHaveLength(1);
  });

  test.runIf(hasIpv6)('dials an IPv6 address', async () => {
    const { port } = await serve(queueProxy(), '::1');
    expect(await get(connect(port, '::1'))).toMatchObject({ status: 200 });
  });

  test('connects again after the other side has closed', async () => {
    const { port, sockets } = await serve(queueProxy());
    const connection = connect(port);
    await get(connection);
    await once(sockets[0]!.end(), 'close');
    expect(await get(connection)).toMatchObject({ status: 200 });
  });

  test('joins a body that arrives in pieces', async () => {
    const chunks = 'Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n';
    const { port } = await serve(raw((socket) => socket.write(`HTTP/1.1 200 OK\r\n${chunks}`)));
    expect(await get(connect(port))).toMatchObject({ contentType: '', body: Buffer.from('abc') });
  });

  const broken: [string, string, (socket: Socket) => void][] = [
    ['a truncated body', 'reset', (socket) => socket.end(`${head(200, 50)}short`)],
    ['a reset', 'reset', (socket) => socket.resetAndDestroy()],
    ['a close without an answer', 'reset', (socket) => socket.end()],
    ['an oversized body', 'too-large', (s) => s.write(head(200, 1e9) + 'x'.repeat(5000))],
    ['oversized headers', 'too-large', (s) => s.write(`HTTP/1.1 200 X\r\nA: ${'x'.repeat(1e5)}`)],
    ['another protocol', 'not-http', (socket) => socket.write('SSH-2.0-OpenSSH\r\n')],
  ];
  test.each(broken)('reports %s as %s', async (_, cause, answer) => {
    const { port } = await serve(raw(answer));
    expect(await get(connect(port))).toEqual({ kind: 'error', cause });
  });

  test('keeps the status of an oversized error page', async () => {
    const { port } = await serve(raw((socket) => socket.write(head(403, 1e6) + 'x'.repeat(5000))));
    expect(await get(connect(port))).toMatchObject({ kind: 'response', status: 403 });
  });

  test('reports a closed port as refused', async () => {
    const server = queueProxy();
    const { port } = await serve(server);
    await once(server.close(), 'close');
    expect(await get(connect(port))).toEqual({ kind: 'error', cause: 'refused' });
  });

  test.each(['', 'localhost', '127.0.0.1/x'])('does not dial %j, which is no IP', async (ip) => {
    const { port, sockets } = await serve(queueProxy());
    expect(await get(connect(port, ip))).toEqual({ kind: 'error', cause: 'refused' });
    expect(sockets).toEqual([]);
  });

  test('closing ends the socket, and the request is never answered', async () => {
    const server = raw(() => connection.close());
    const { port, sockets } = await serve(server);
    const connection = connect(port);
    const done = vi.fn();
    connection.get({ host: HOST, passthrough: false }, done);
    await eventually(() => expect(sockets[0]?.closed).toBe(true));
    expect(done).not.toHaveBeenCalled();
  });
});

describe('the scraper on real sockets and virtual time', () => {
  function start(port: number, pods: string[]) {
    const runtime = virtualRuntime();
    const scraper = new Scraper(runtime, {
      transport: createScrapeTransport(port),
      resolver: { resolve: () => Promise.resolve('127.0.0.1'), forget: () => {} },
      ledger: new AddressLedger(runtime.metrics),
      clusterDomain: 'corp.test',
    });
    onTestFinished(() => scraper.stop());
    const app = new Revision('shop/app', () => runtime.clock.now());
    app.readyPods = pods.map((name) => ({ name, ip: '127.0.0.1', startedAt: 0 }));
    scraper.watch(app);
    return { ...runtime, scraper, app };
  }

  test('finds a sidecar that balances each request, and then opens no connection', async () => {
    const pods = ['a', 'b', 'c'];
    const sidecar = queueProxy(() => pods[sidecar.requests.length % 3]!);
    const { port, sockets } = await serve(sidecar);
    const { clock, metrics, scraper, app } = start(port, pods);
    async function run(rounds: number) {
      for (let i = 0; i < rounds; i++) {
        await clock.advance(50);
        await eventually(() => expect(metrics.value('tidegate_scrape_requests_in_flight')).toBe(0));
        await clock.advance(950);
      }
      return sockets.length;
    }
    const warm = await run(3);
    expect(await run(4)).toBe(warm);
    expect(app.takeTotals()).toEqual(Array(7).fill(18));
    expect(scraper.report(app.key)).toMatchObject({ route: 'service', verdict: 'not-addressable' });
    expect(new Set(sidecar.requests.map(({ headers }) => headers.host))).toEqual(new Set([HOST]));
  });

  test('another signal is asked on its own port and path, and read in its own way', async () => {
    let text = 'a 42';
    const asked = new Set<string>();
    const exporter = http.createServer(({ url, headers }, response) => {
      asked.add(`${headers.host}${url} ${headers.accept}`);
      response.end(text);
    });
    const signal: Signal = {
      request: {
        port: (await serve(exporter)).port,
        path: '/jobs',
        accept: 'text/plain',
        maxBytes: 8,
      },
      answerName: 'a job count',
      read(body) {
        const [, podName, jobs] = /^(\w+) (\d+)$/.exec(Buffer.from(body).toString()) ?? [];
        if (!podName) return failure('malformed');
        return {
          podName,
          concurrency: Number(jobs),
          proxiedConcurrency: 0,
          requests: 0,
          proxiedRequests: 0,
        };
      },
    };
    const { clock, metrics, scraper, app } = start((await serve(queueProxy(() => 'a'))).port, [
      'a',
    ]);
    async function nextRound() {
      await clock.advance(50);
      await eventually(() => expect(metrics.value('tidegate_scrape_requests_in_flight')).toBe(0));
      await clock.advance(950);
      return app.rounds.at(-1);
    }
    expect(await nextRound()).toMatchObject({ ok: true, traffic: { concurrency: 6 } });

    scraper.watch(Object.assign(app, { signal }));
    expect(await nextRound()).toMatchObject({ ok: true, traffic: { concurrency: 42 } });
    text = 'a many';
    expect(await nextRound()).toMatchObject({ cause: 'malformed' });
    text = 'a 1234567';
    expect(await nextRound()).toMatchObject({
      message: 'the answer is too large to be a job count',
    });
    expect([...asked]).toEqual([`${HOST}/jobs text/plain`]);
  });

  test('a body that drips in meets the deadline, and its socket is closed', async () => {
    const { port, sockets } = await serve(raw((socket) => socket.write(head(200, 100))));
    const { clock, metrics, app } = start(port, ['a']);
    await clock.advance(50);
    await eventually(() => expect(sockets[0]?.bytesWritten).toBeGreaterThan(0));
    for (let second = 0; second < 3; second++) {
      await new Promise((sent) => sockets[0]!.write('x', sent));
      await clock.advance(1000);
    }
    expect(metrics.value('tidegate_scrape_failures_total', 'timeout')).toBeGreaterThan(0);
    expect(app.rounds.at(-1)).toMatchObject({ ok: false, cause: 'timeout' });
    await eventually(() => expect(sockets[0]!.closed).toBe(true));
  });
});
