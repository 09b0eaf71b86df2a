// No number of readers may shut out /metrics or the health checks.
import { EventEmitter, once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { connect, type Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { MetricRegistry } from '../../src/cardinality/registry.ts';
import {
  ConnectionLimit,
  MAX_CONNECTIONS,
  type ConnectionUse,
} from '../../src/status/connections.ts';
import { MAX_WAITING, ReaderQueue } from '../../src/status/reader-queue.ts';
import { until } from '../support/processes.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { many, serve } from './fixtures.ts';

const REFUSED = 'tidegate_status_refused_total';
const CROWD = MAX_CONNECTIONS + 50;
const requestFor = (path: string) => `GET ${path} HTTP/1.1\r\nHost: test\r\n\r\n`;

async function open(port: number): Promise<Socket> {
  const socket = connect(port, '127.0.0.1').on('error', () => {});
  onTestFinished(() => void socket.destroy());
  await once(socket, 'connect');
  return socket;
}

/** Connections that each send `text` and then read nothing. */
async function crowd(port: number, text: string): Promise<void> {
  for (let i = 0; i < CROWD; i++) (await open(port)).write(text);
}

async function statusLine(socket: Socket, path: string): Promise<string> {
  socket.write(requestFor(path));
  const [data] = await once(socket, 'data');
  return String(data).split('\r')[0]!;
}

describe('on real sockets', () => {
  test.each([
    ['silent', ''],
    ['halfway through a request', 'GET /api/status HTTP/1.1\r\nHo'],
    ['halfway through a body', 'GET / HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\n\r\n'],
    ['kept alive after the API', requestFor('/api/status')],
    ['kept alive after a health check', requestFor('/healthz')],
    ['not reading the page', requestFor('/')],
    ['not reading the list', requestFor('/api/revisions')],
  ])('a crowd that is %s is bounded, counted and shuts nobody out', async (_, text) => {
    const { port, metrics } = await serve(many(300));
    await crowd(port, text);
    const closed = () => metrics.value(REFUSED, 'connections');
    await until('the excess to be closed', () => closed() === CROWD - MAX_CONNECTIONS);
    for (const path of ['/metrics', '/healthz', '/readyz', '/api/status']) {
      expect(await statusLine(await open(port), path)).toBe('HTTP/1.1 200 OK');
    }
  });

  test('readers close neither a monitor nor a connection that has yet to ask', async () => {
    const { port } = await serve([]);
    const [monitor, late] = [await open(port), await open(port)];
    await statusLine(monitor, '/healthz');
    for (let i = 0; i < CROWD; i++) await statusLine(await open(port), '/api/status');
    expect(await statusLine(monitor, '/metrics')).toBe('HTTP/1.1 200 OK');
    expect(await statusLine(late, '/metrics')).toBe('HTTP/1.1 200 OK');
  });

  test.each(['', requestFor('/'), requestFor('/healthz')])(
    'a slow scrape outlasts a crowd that sends %j',
    async (text) => {
      const finish = new EventEmitter();
      const registry = new MetricRegistry(new VirtualClock());
      registry.render = async function* () {
        yield 'first ';
        await once(finish, 'now');
        yield 'last';
      };
      const { port, url, metrics } = await serve([], { registry });
      const [response] = await once(get(`${url}/metrics`, { agent: false }), 'response');
      await crowd(port, text);
      await until('connections to be closed', () => metrics.value(REFUSED, 'connections'));
      finish.emit('now');
      expect((await (response as IncomingMessage).toArray()).join('')).toBe('first last');
    },
  );

  test('pipelined requests past the queue are refused and counted', async () => {
    const { port, metrics } = await serve([]);
    (await open(port)).write(requestFor('/api/status').repeat(MAX_WAITING + 3));
    await until('the refusals', () => metrics.value(REFUSED, 'api-busy') === 3);
    expect(await statusLine(await open(port), '/metrics')).toBe('HTTP/1.1 200 OK');
  });
});

describe('the connection that is closed', () => {
  function limited() {
    const closed: string[] = [];
    const limit = new ConnectionLimit(() => {});
    const add = (name: string, use: ConnectionUse, remoteAddress = 'a') => {
      const destroy = () => closed.push(name);
      const connection = Object.assign(new EventEmitter(), { remoteAddress, destroy });
      limit.add(connection);
      limit.setUse(connection, use);
      return connection;
    };
    const fill = (count: number, use: ConnectionUse) =>
      Array.from({ length: count }, (_, i) => add(`${use} ${i}`, use));
    return { closed, limit, add, fill };
  }

  test('is none while there is room', () => {
    const { closed, add, fill } = limited();
    fill(MAX_CONNECTIONS, 'reader')[5]!.emit('close');
    add('next', 'new');
    expect(closed).toEqual([]);
  });

  test('is the least recently used of the commonest use', () => {
    const { closed, limit, add, fill } = limited();
    fill(MAX_CONNECTIONS / 2 - 1, 'new');
    limit.setUse(fill(MAX_CONNECTIONS / 2 + 1, 'reader')[0]!, 'reader');
    add('next', 'new');
    expect(closed).toEqual(['reader 1']);
  });

  test('is from the address with the most', () => {
    const { closed, add, fill } = limited();
    add('prometheus', 'new', 'b');
    fill(3 * MAX_CONNECTIONS, 'new');
    expect(closed).toHaveLength(2 * MAX_CONNECTIONS + 1);
    expect(closed).not.toContain('prometheus');
  });
});

test('readers are answered one a turn, in order, and not once they have gone', async () => {
  const queue = new ReaderQueue();
  const answered: number[] = [];
  for (const id of [0, 1, 2]) {
    queue.add({ socket: { destroyed: id === 1 }, answer: () => answered.push(id) });
  }
  await nextTurn();
  expect(answered).toEqual([0]);
  await nextTurn();
  expect(answered).toEqual([0, 2]);
});
