import fs from 'node:fs';
import type { RequestListener } from 'node:http';
import { createRequire } from 'node:module';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { loadKubeConfig } from '../../src/kube/credentials.ts';
import { DeadlineExceeded, TOO_LARGE } from '../../src/kube/lanes.ts';
import type { ApiRequest } from '../../src/kube/transport.ts';
import {
  createApiTransport,
  MAX_BODY_BYTES,
  MAX_LINE_BYTES,
} from '../../src/kube/undici-transport.ts';
import { listen } from '../../src/runtime/listen.ts';
import { until } from '../support/processes.ts';
import { settle, VirtualClock } from '../support/virtual-clock.ts';
import { kubeconfigText, serve } from './loopback.ts';

function clientOf(server: string) {
  const dir = fs.mkdtempSync(join(tmpdir(), 'tidegate-transport-'));
  const write = (name: string, content: string) => fs.writeFileSync(join(dir, name), content);
  write('token', 'one');
  write('ca', 'one');
  write(
    'config',
    kubeconfigText({ server, 'certificate-authority': 'ca' }, { tokenFile: 'token' }),
  );
  const clock = new VirtualClock();
  const transport = createApiTransport(loadKubeConfig({ kubeconfig: join(dir, 'config') }), clock);
  onTestFinished(async () => {
    await transport.close();
    fs.rmSync(dir, { recursive: true });
  });
  const send = (request: Partial<ApiRequest> = {}) =>
    transport.send({ lane: 'scale', method: 'GET', path: '/', signal: never(), ...request });
  return { transport, send, write, clock };
}

const never = () => new AbortController().signal;

async function setUp(listener: RequestListener, prefix = '') {
  const { port, seen } = await serve(listener);
  return { seen, ...clientOf(`http://127.0.0.1:${port}${prefix}`) };
}

test("sends a JSON Patch with the token, under the server's path prefix", async () => {
  const { send } = await setUp((request, response) => {
    const { url, headers } = request;
    const head = [url, headers['content-type'], headers.authorization];
    void text(request).then((body) => response.end([...head, body].join(' ')));
  }, '/k8s/clusters/c-1/');
  const { body } = await send({ method: 'PATCH', path: '/api/v1/x', body: '["é"]' });
  expect(body).toBe('/k8s/clusters/c-1/api/v1/x application/json-patch+json Bearer one ["é"]');
});

test('requests in a row share one connection, until a certificate changes', async () => {
  const { send, seen, write, clock } = await setUp((_, response) => response.end());
  for (let n = 0; n < 30; n++) await send();
  await clock.advance(60_000);
  await send();
  expect(seen.connections).toBe(1);
  write('ca', 'two');
  await clock.advance(60_000);
  await send();
  expect(seen.connections).toBe(2);
  await until('the old connection to close', () => seen.open === 1);
});

test('a 401 makes it read the token again', async () => {
  const { send, write, clock } = await setUp((request, response) =>
    response.writeHead(request.headers.authorization === 'Bearer two' ? 200 : 401).end(),
  );
  expect((await send()).status).toBe(401);
  write('token', 'two');
  await clock.advance(1000);
  expect((await send()).status).toBe(200);
});

test('lanes share no connection, and a request aborted beforehand is never sent', async () => {
  const paths: string[] = [];
  const { send, seen } = await setUp((request, response) => {
    paths.push(request.url!);
    response.end();
  });
  await send({ lane: 'status', path: '/status' });
  const abort = new AbortController();
  const aborted = send({ lane: 'scale', path: '/aborted', signal: abort.signal });
  abort.abort(new Error('gave up'));
  await expect(aborted).rejects.toThrow('gave up');
  await send({ lane: 'lease', path: '/lease' });
  expect([paths, seen.connections]).toEqual([['/status', '/lease'], 2]);
});

test('an abort during a stalled handshake settles at once and closes the socket', async () => {
  let state = 'waiting';
  const server = createServer((socket) => {
    socket.on('data', () => (state = 'greeted')).on('close', () => (state = 'closed'));
    socket.on('error', () => {});
  });
  onTestFinished(() => void server.close());
  const { send } = clientOf(`https://127.0.0.1:${await listen(server, '127.0.0.1', 0)}`);
  const abort = new AbortController();
  const outcome = send({ signal: abort.signal }).catch(() => 'rejected');
  await until('the handshake to begin', () => state === 'greeted');
  abort.abort();
  expect(await Promise.race([outcome, settle()])).toBe('rejected');
  // Sooner than the connect timeout would.
  await until('the socket to close', () => state === 'closed', 8000);
});

test("a missed deadline drops the lane's idle connections too", async () => {
  const abort = new AbortController();
  const { send, seen } = await setUp((request, response) => {
    if (request.url === '/hang') abort.abort(new DeadlineExceeded('late'));
    else response.end();
  });
  await Promise.all([send(), send(), send()]);
  await expect(send({ path: '/hang', signal: abort.signal })).rejects.toThrow('late');
  await send();
  await until('the old connections to close', () => seen.open === 1);
  expect(seen.connections).toBe(4);
});

test.each([
  ['3', 3000],
  ['Tue, 01 Jan 2030 00:00:05 GMT', 5000],
  ['soon', undefined],
])('reads Retry-After: %s', async (header, retryAfterMs) => {
  const { send } = await setUp((_, out) => out.writeHead(429, { 'retry-after': header }).end());
  expect(await send()).toEqual({ status: 429, body: '', retryAfterMs });
});

test('watch lines survive being cut inside a character, and the connection is kept', async () => {
  const bytes = Buffer.from('première\n\nдва\nunfinished');
  const { transport, seen } = await setUp((_, response) => {
    for (const byte of bytes) response.write(Buffer.of(byte));
    response.end();
  });
  const lines: string[] = [];
  for (let n = 0; n < 2; n++) await transport.stream('/', (line) => lines.push(line), never());
  expect(lines).toEqual(['première', 'два', 'première', 'два']);
  expect(seen.connections).toBe(1);
});

test('a flood of events leaves turns of the event loop to others', async () => {
  const total = 20_000;
  const { transport } = await setUp((_, out) => out.end(`${'x'.repeat(999)}\n`.repeat(total)));
  let [inTurn, most, lines] = [0, 0, 0];
  const onLine = () => {
    if (inTurn++ === 0) setImmediate(() => (inTurn = 0));
    most = Math.max(most, inTurn);
    lines++;
  };
  await transport.stream('/', onLine, never());
  expect(lines).toBe(total);
  expect(most).toBeLessThan(500);
});

test('a refused watch returns its body, and a cut one rejects', async () => {
  const { transport } = await setUp((request, response) => {
    if (request.url === '/refused') response.writeHead(403).end('no\n');
    else response.write('one\n', () => response.destroy());
  });
  const watch = (path: string) => transport.stream(path, () => {}, never());
  expect(await watch('/refused')).toMatchObject({ status: 403, body: 'no\n' });
  await expect(watch('/cut')).rejects.toThrow(/closed|reset/i);
});

test('bodies and lines have a size limit', async () => {
  const { transport, send } = await setUp((request, response) =>
    response.end(Buffer.alloc(1 + (request.url === '/' ? MAX_BODY_BYTES : MAX_LINE_BYTES), 'x')),
  );
  await expect(send()).rejects.toThrow(TOO_LARGE);
  await expect(transport.stream('/watch', () => {}, never())).rejects.toThrow(TOO_LARGE);
});

test('closing ends open watches and refuses new requests', async () => {
  const { transport, send, seen } = await setUp((_, response) => response.write('hello\n'));
  const watch = transport.stream('/', () => void transport.close(), never());
  await expect(watch).rejects.toThrow(/destroyed/);
  await expect(send()).rejects.toThrow('the transport is closed');
  await until('the connection to close', () => seen.open === 0);
});

test('an idle connection is kept for a minute, and closed before the server would', async () => {
  const { port, seen, server } = await serve((_, response) => response.end());
  // Like the API server, send no Keep-Alive header.
  server.keepAliveTimeout = 0;
  const { send } = clientOf(`http://127.0.0.1:${port}`);
  await send();
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  for (const idleMs of [60_000, 89_000]) {
    await send({ method: 'PUT', body: '{}' });
    await settle();
    vi.advanceTimersByTime(idleMs);
    expect(seen.connections).toBe(1);
  }
  vi.useRealTimers();
  await until('the connection to close', () => seen.open === 0, 3000);
});

test('a watch that gets no headers fails after 15 s', async () => {
  // undici times headers with a clock of its own, which it lets tests advance.
  const timers = createRequire(import.meta.url)('undici/lib/util/timers.js');
  const { transport } = await setUp(() => {
    timers.tick(0);
    timers.tick(16_000);
  });
  await expect(transport.stream('/', () => {}, never())).rejects.toThrow('Headers Timeout');
});
