import type { IncomingMessage, RequestListener } from 'node:http';
import { expect, test } from 'vitest';
import {
  createProbe,
  type ProbeTarget,
} from '../../../../src/workloads/knative/activator/probe.ts';
import { serve } from '../../../kube/loopback.ts';
import { until } from '../../../support/processes.ts';

const NAME = 'web.shop.svc.example.internal';

async function setUp(listener: RequestListener, resolve?: () => Promise<string | undefined>) {
  const http1 = await serve(listener);
  const h2c = await serve((_, response) => response.end('the h2c port'));
  const forgotten: string[] = [];
  const probe = createProbe({
    resolver: {
      resolve: resolve ?? (async (name) => (name === NAME ? '127.0.0.1' : undefined)),
      forget: (name) => void forgotten.push(name),
    },
    ledger: { note() {} },
    clusterDomain: 'example.internal',
    ports: { http1: http1.port, h2c: h2c.port },
  });
  const abort = new AbortController();
  const ask = (target: Partial<ProbeTarget> = {}) =>
    probe({ service: 'web', namespace: 'shop', protocol: 'http1', ...target }, abort.signal);
  return { ...http1, forgotten, abort, ask };
}

const failure = (text: string) => ({ passed: false, message: expect.stringContaining(text) });

test('asks the Service by name, on a new connection each time', async () => {
  let asked: IncomingMessage | undefined;
  const { ask, port, seen } = await setUp((request, response) => {
    asked = request;
    response.end('activator');
  });
  expect([await ask(), await ask()]).toEqual([{ passed: true }, { passed: true }]);
  expect([asked?.url, seen.connections]).toEqual(['/healthz', 2]);
  expect(asked?.headers).toMatchObject({
    host: `${NAME}:${port}`,
    'k-network-probe': 'activator',
    'user-agent': 'Knative-Autoscaling-Probe',
  });
  expect(await ask({ protocol: 'h2c' })).toEqual(failure('the h2c port'));
});

test.each([
  [200, 'queue'],
  [200, 'activator\n'],
  [503, 'activator'],
])('%i %j fails, and is quoted', async (status, body) => {
  const { ask } = await setUp((_, response) => response.writeHead(status).end(body));
  expect(await ask()).toEqual(failure(`answered ${status} ${JSON.stringify(body)}`));
});

test('an endless body is cut short', async () => {
  const { ask, seen } = await setUp((_, response) => response.write('x'.repeat(10_000)));
  expect(await ask()).toEqual(failure(`"${'x'.repeat(100)}"`));
  await until('the connection to close', () => seen.open === 0);
});

test('a broken connection fails, and the name is looked up afresh', async () => {
  const { ask, forgotten } = await setUp((_, out) => out.write('activator', () => out.destroy()));
  expect([await ask(), forgotten]).toEqual([failure('unreachable'), [NAME]]);
});

test('a Service without a name or an address fails', async () => {
  const { ask } = await setUp(() => {});
  expect(await ask({ service: '' })).toEqual(failure('no public Service'));
  expect(await ask({ service: 'other' })).toEqual(failure('does not resolve'));
});

test('the signal ends a hanging request, and a hanging lookup', async () => {
  const request = await setUp(() => request.abort.abort());
  expect(await request.ask()).toEqual(failure('in time'));
  await until('the connection to close', () => request.seen.open === 0);
  const lookup = await setUp(
    () => {},
    () => new Promise(() => lookup.abort.abort()),
  );
  expect(await lookup.ask()).toEqual(failure('in time'));
});
