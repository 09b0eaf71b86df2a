import { expect, test } from 'vitest';
import { MAX_WAITING, type RateLimit } from '../../src/kube/scheduler.ts';
import { KubeApi, type ApiCall } from '../../src/kube/api.ts';
import type { ApiRequest, ApiResponse, Lane } from '../../src/kube/transport.ts';
import { virtualRuntime } from '../support/runtime.ts';

const OK = { status: 200, body: '{}' };
const refusal = (status: number, message: string) => ({
  status,
  body: JSON.stringify({ message }),
});

/** A request that `answer` leaves unanswered hangs until it is aborted. */
function setUp(answer: (request: ApiRequest) => ApiResponse | undefined, rate?: RateLimit) {
  const runtime = virtualRuntime();
  const start = runtime.clock.now();
  const sent: string[] = [];
  const send = (request: ApiRequest) =>
    new Promise<ApiResponse>((resolve, reject) => {
      sent.push(`${request.lane}@${runtime.clock.now() - start}`);
      request.signal.addEventListener('abort', () => reject(request.signal.reason));
      const response = answer(request);
      if (response) resolve(response);
    });
  const api = new KubeApi(runtime, { send, stream: async () => OK, close: async () => {} }, rate);
  const call = (lane: Lane, more: Partial<ApiCall> = {}) =>
    api.call({ lane, method: 'GET', path: '/api/v1/pods', ...more });
  return { ...runtime, sent, call };
}

test.each([
  ['status', 65],
  ['read', 60],
] as const)('a %s request is given up after %i s', async (lane, seconds) => {
  const { call, clock, metrics } = setUp(() => undefined);
  const result = call(lane);
  await clock.advance(seconds * 1000 - 1);
  expect(metrics.value('tidegate_api_failures_total', 'timeout')).toBe(0);
  await clock.advance(1);
  expect(await result).toEqual({ ok: false, status: 0, message: `no answer within ${seconds} s` });
  expect(metrics.value('tidegate_api_failures_total', 'timeout')).toBe(1);
});

test.each([
  ['scale', [0, 11, 22, 33, 44, 55]],
  ['lease', [0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60]],
] as const)('a %s request stays open for 65 s, beside one copy at a time', async (lane, times) => {
  const requests: ApiRequest[] = [];
  const { call, clock, sent } = setUp((request) => void requests.push(request));
  const result = call(lane);
  await clock.advance(64_999);
  expect(sent).toEqual(times.map((seconds) => `${lane}@${seconds * 1000}`));
  expect(requests.filter(({ signal }) => !signal.aborted)).toEqual([requests[0], requests.at(-1)]);
  await clock.advance(1);
  expect(await result).toEqual({ ok: false, status: 0, message: 'no answer within 65 s' });
  expect([requests.every(({ signal }) => signal.aborted), clock.pendingTimers]).toEqual([true, 0]);
});

test('a request on a dead connection is answered through its copy', async () => {
  const { call, clock } = setUp(({ newConnection }) => (newConnection ? OK : undefined));
  const result = call('scale');
  await clock.advance(11_000);
  expect(await result).toEqual({ ok: true, object: {}, resentAt: clock.now() });
});

test.each([
  [409, true],
  [429, false],
  [503, false],
])('a %i in answer to a copy ends the request: %s', async (status, ends) => {
  const { call, clock } = setUp((r) => (r.newConnection ? refusal(status, 'no') : undefined));
  let ended = false;
  void call('scale').then(() => (ended = true));
  await clock.advance(30_000);
  expect(ended).toBe(ends);
});

test('an unanswered request that is no longer wanted is aborted instead of copied', async () => {
  const { call, clock, sent } = setUp(() => undefined);
  const result = call('scale', { guard: () => sent.length === 0 });
  await clock.advance(11_000);
  expect(await result).toEqual({ ok: false, status: 0, message: 'no longer wanted' });
  expect(sent).toHaveLength(1);
});

test('copies have a limit', async () => {
  const { call, clock, metrics } = setUp(() => undefined);
  for (let n = 0; n < 32; n++) void call('scale');
  await clock.advance(11_000);
  const resends = (outcome: string) => metrics.value('tidegate_api_resends_total', outcome);
  expect([resends('sent'), resends('skipped')]).toEqual([8, 24]);
});

test('scaling does not wait behind 1,000 status writes (knative/serving#16088)', async () => {
  const { call, metrics } = setUp(({ lane }) => (lane === 'scale' ? OK : undefined));
  for (let n = 0; n < 1000; n++) void call('status');
  expect(await call('scale')).toEqual({ ok: true, object: {} });
  expect(metrics.value('tidegate_api_waiting', 'status')).toBe(992);
});

test.each([
  ['status', 3000, 3000],
  ['status', undefined, 1000],
  ['status', 3_600_000, 60_000],
  ['lease', 30_000, 2000],
] as const)(
  'a 429 in the %s lane asking for %s ms pauses it for %i',
  async (lane, asked, pause) => {
    const { call, clock, sent } = setUp(() => ({ status: 429, body: '', retryAfterMs: asked }));
    expect(await call(lane)).toMatchObject({ status: 429, retryAfterMs: asked });
    void call(lane);
    void call('scale');
    await clock.advance(60_000);
    expect(sent).toEqual([`${lane}@0`, 'scale@0', `${lane}@${pause}`]);
  },
);

test('a rate limit serves scaling first and leaves Leases alone', async () => {
  const { call, clock, sent } = setUp(() => OK, { qps: 10, burst: 2 });
  for (const lane of ['status', 'status', 'status', 'scale', 'lease'] as const) void call(lane);
  await clock.advance(1000);
  expect(sent).toEqual(['status@0', 'status@0', 'lease@0', 'scale@100', 'status@200']);
});

test('a rate limit starves no lane for longer than it takes to serve what came before', async () => {
  const { call, clock, sent } = setUp(() => OK, { qps: 1, burst: 1 });
  void call('scale');
  void call('status');
  for (let second = 0; second < 20; second++) {
    void call('scale');
    await clock.advance(1000);
  }
  expect(sent).toContain('status@11000');
});

test('the guard is asked after the wait, and an aborted call leaves the queue', async () => {
  const { call, clock, sent } = setUp(() => ({ status: 429, body: '' }));
  await call('scale');
  const abort = new AbortController();
  const aborted = call('scale', { signal: abort.signal });
  abort.abort();
  expect(await aborted).toMatchObject({ ok: false, unsent: true });
  expect(clock.pendingTimers).toBe(0);
  let wanted = true;
  const guarded = call('scale', { guard: () => wanted });
  wanted = false;
  await clock.advance(1000);
  expect(await guarded).toMatchObject({ ok: false, unsent: true });
  expect(sent).toHaveLength(1);
});

test('an abort in flight frees the place, and is no failure of the server', async () => {
  const { call, sent, metrics } = setUp(() => undefined);
  for (let n = 0; n < 10; n++) {
    const abort = new AbortController();
    const result = call('lease', { signal: abort.signal });
    abort.abort();
    expect(await result).toEqual({ ok: false, status: 0, message: 'aborted' });
  }
  expect([sent.length, metrics.value('tidegate_api_failures_total', 'unreachable')]).toEqual([
    10, 0,
  ]);
});

test('the queue of a lane has a limit', async () => {
  const { call, metrics } = setUp(() => undefined);
  for (let n = 0; n < MAX_WAITING + 8; n++) void call('status');
  expect(await call('status')).toMatchObject({ ok: false, unsent: true });
  expect(metrics.value('tidegate_api_failures_total', 'queue-full')).toBe(1);
});

test("a proxy's page is no answer, and is cut short in the message", async () => {
  let status = 200;
  const { call } = setUp(() => ({ status, body: '<html>'.repeat(1000) }));
  expect(await call('read')).toMatchObject({ ok: false, message: 'the answer is not JSON' });
  status = 502;
  expect(await call('read')).toMatchObject({ message: expect.stringMatching(/^HTTP 502 .{491}$/) });
});

test('a missing right is named once, and again only after it has worked', async () => {
  let response = refusal(403, 'cannot patch');
  const { call, log } = setUp(() => response);
  const patch = (n: number) =>
    call('scale', { method: 'PATCH', path: `/apis/apps/v1/namespaces/n${n}/deployments/d/scale` });
  for (let n = 0; n < 5; n++) await patch(n);
  expect(log.lines.map(({ fields }) => fields)).toEqual([
    { verb: 'patch', resource: 'deployments.apps/scale', cause: 'cannot patch' },
  ]);
  for (response of [OK, refusal(403, 'cannot patch')]) await patch(0);
  expect(log.lines.map(({ level }) => level)).toEqual(['warn', 'info', 'warn']);
});

test('a missing CRD is named once; a missing object or a dying namespace is not', async () => {
  let response = refusal(404, 'not found');
  const { call, log } = setUp(() => response);
  const base = '/apis/autoscaling.internal.knative.dev/v1alpha1';
  for (let n = 0; n < 3; n++) await call('read', { path: `${base}/metrics?limit=250` });
  await call('read', { path: `${base}/namespaces/shop/podautoscalers/web` });
  response = refusal(403, 'unable to create new content because it is being terminated');
  await call('scale', { method: 'POST', path: `${base}/namespaces/shop/metrics` });
  expect(log.lines.map(({ fields }) => fields)).toEqual([
    { resource: 'metrics.autoscaling.internal.knative.dev' },
  ]);
});
