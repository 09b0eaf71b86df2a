import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { MetricRegistry } from '../../src/cardinality/registry.ts';
import type { Explained, Listing } from '../../src/status/answers.ts';
import { STALL_CHECK_MS } from '../../src/status/scrape-queue.ts';
import { MAX_STREAMS, STREAM_DEADLINE_MS } from '../../src/status/server.ts';
import { until } from '../support/processes.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { many, NOW, revision, serve } from './fixtures.ts';

const REFUSED = 'tidegate_status_refused_total';
const statusOf = async (url: string, init?: RequestInit) => (await fetch(url, init)).status;
const jsonOf = async (url: string) => (await fetch(url)).json();

/** A /metrics without an end: only back-pressure can stop it. */
class EndlessRegistry extends MetricRegistry {
  chunks = 0;
  open = 0;

  override async *render() {
    this.open++;
    try {
      for (; ; this.chunks++) yield '#'.repeat(2 ** 16);
    } finally {
      this.open--;
    }
  }
}

async function stalledReaders() {
  const registry = new EndlessRegistry(new VirtualClock());
  const served = await serve([], { registry });
  const readers = await Promise.all(
    Array.from({ length: MAX_STREAMS }, async () => {
      const [response] = await once(get(`${served.url}/metrics`, { agent: false }), 'response');
      return (response as IncomingMessage).on('error', () => {});
    }),
  );
  onTestFinished(() => readers.forEach((reader) => reader.destroy()));
  return { ...served, registry, readers };
}

test.each(['gzip', 'identity'])('/metrics is served in the encoding %s', async (encoding) => {
  const { url } = await serve([revision('shop/cart-1')]);
  const response = await fetch(`${url}/metrics`, { headers: { 'accept-encoding': encoding } });
  expect(response.headers.get('content-type')).toContain('text/plain; version=0.0.4');
  expect(response.headers.get('content-encoding') ?? 'identity').toBe(encoding);
  const text = await response.text();
  expect(text).toContain('kn_revision_name="cart-1"');
  expect(text).toMatch(/^process_open_fds [1-9]/m);
});

test('liveness is answered while the caches fill', async () => {
  const { url } = await serve([], { health: { alive: () => true, ready: () => false } });
  expect([await statusOf(`${url}/healthz`), await statusOf(`${url}/readyz`)]).toEqual([200, 503]);
});

test('other methods and paths are refused', async () => {
  const { url } = await serve([]);
  expect(await statusOf(`${url}/api/revisions`, { method: 'POST', body: '{}' })).toBe(405);
  expect(await statusOf(`${url}/package.json`)).toBe(404);
  expect(await statusOf(`${url}/api/revision`)).toBe(400);
  expect(await statusOf(`${url}/api/revision?key=%E0%A4%A`)).toBe(404);
});

test.each([0, 1, 250, 251, 5000])('the list of %i revisions is whole', async (count) => {
  const revisions = many(count);
  const listing = (await jsonOf(`${(await serve(revisions)).url}/api/revisions`)) as Listing;
  expect(listing).toMatchObject({ podName: 'autoscaler-a', now: NOW, shadow: false, ready: true });
  expect(listing.revisions.map(({ name }) => name)).toEqual(revisions.map(({ name }) => name));
});

test("a revision's settings keep their released names", async () => {
  const { url } = await serve([revision('shop/cart-00001')]);
  const answer = (await jsonOf(`${url}/api/revision?key=shop/cart-00001`)) as Explained;
  const released = `activationScale activatorCapacity algorithm containerConcurrency
    enableScaleToZero gracePeriodMs initialScale maxHoldMs maxScale
    maxScaleDownRate maxScaleLimit maxScaleUpRate metric minScale
    panicThreshold panicWindowMs paused policy progressDeadlineMs reachable
    retentionMs scaleDownDelayMs scrapeRoute scraped sparePods
    stableWindowMs target targetBurstCapacity total`.split(/\s+/);
  expect(Object.keys(answer.revision.settings)).toEqual(expect.arrayContaining(released));
  expect(answer.revision.settings.total).toBe(100);
});

test('the overview gives the series budget', async () => {
  const { url } = await serve(many(7), { maxMetricRevisions: () => 5 });
  expect(await jsonOf(`${url}/api/status`)).toMatchObject({
    series: { limit: 5, own: 5, overflow: 2 },
  });
});

test("another replica's revision is refused with that replica's name", async () => {
  const holderOf = (key: string) => (key === 'a/theirs' ? 'autoscaler-b' : 'autoscaler-a');
  const { url } = await serve([], { holderOf });
  expect(await jsonOf(`${url}/api/revision?key=a/theirs`)).toHaveProperty('holder', 'autoscaler-b');
  expect(await jsonOf(`${url}/api/revision?key=a/ours`)).not.toHaveProperty('holder');
});

test('stalled readers stop the rendering, and give way to a scrape that waits', async () => {
  const { url, clock, registry, metrics } = await stalledReaders();
  let chunks = -1;
  await until('rendering to pause', () => chunks === (chunks = registry.chunks));
  // The list is read to its end, or its deadline could still be among the timers counted below.
  expect(await jsonOf(`${url}/api/revisions`)).toHaveProperty('revisions', []);
  expect(await statusOf(`${url}/healthz`)).toBe(200);

  const timers = clock.pendingTimers;
  const scrape = statusOf(`${url}/metrics`, { method: 'HEAD' });
  await until('the scrape to wait', () => clock.pendingTimers > timers);
  // A socket that was still draining during one check is caught by the next.
  const start = clock.now();
  await until('a reader to be cut off', async () => {
    await clock.advance(STALL_CHECK_MS);
    return metrics.value(REFUSED, 'slow-reader') > 0;
  });
  expect(clock.now() - start).toBeLessThan(STREAM_DEADLINE_MS);
  expect(await scrape).toBe(200);
});

test('scrapes that arrive together are all answered', async () => {
  const { url } = await serve(many(300));
  const scrapes = Array.from({ length: 3 * MAX_STREAMS }, async () => {
    return (await fetch(`${url}/metrics`)).text();
  });
  for (const text of await Promise.all(scrapes)) expect(text).toContain('app-299-00001');
});

test('stalled readers are cut off at the deadline', async () => {
  const { url, clock, registry, metrics, log } = await stalledReaders();
  await clock.advance(STREAM_DEADLINE_MS - 1);
  expect(metrics.value(REFUSED, 'slow-reader')).toBe(0);
  await clock.advance(1);
  expect(metrics.value(REFUSED, 'slow-reader')).toBe(MAX_STREAMS);
  await until('the renderings to end', () => registry.open === 0);
  await until(
    'a free place',
    async () => (await statusOf(`${url}/metrics`, { method: 'HEAD' })) === 200,
  );
  expect(log.lines).toEqual([]);
});

test('readers that hang up end their renderings, and are not logged', async () => {
  const { readers, registry, log } = await stalledReaders();
  for (const reader of readers) reader.destroy();
  await until('the renderings to end', () => registry.open === 0);
  expect(log.lines).toEqual([]);
});

test('requests queued on a connection that closes give their places back', async () => {
  const registry = new EndlessRegistry(new VirtualClock());
  const { port, url } = await serve([], { registry });
  const socket = connect(port, '127.0.0.1');
  socket.write('GET /metrics HTTP/1.1\r\nHost: test\r\n\r\n'.repeat(MAX_STREAMS));
  await until('the renderings to start', () => registry.open === MAX_STREAMS);
  socket.destroy();
  await until('the renderings to end', () => registry.open === 0);
  expect(await statusOf(`${url}/metrics`, { method: 'HEAD' })).toBe(200);
});

test('a fault in a source is a 500 and a log line, and holds no place', async () => {
  const { url, log } = await serve([], { maxMetricRevisions: () => JSON.parse('{') });
  for (let i = 0; i <= MAX_STREAMS; i++) expect(await statusOf(`${url}/metrics`)).toBe(500);
  expect(log.lines[0]).toMatchObject({ message: 'a status request failed' });
});

test.each(['gzip', 'identity'])(
  'a %s body that fails midway is not passed off as whole',
  async (encoding) => {
    const broken = revision('a/b');
    Object.defineProperty(broken, 'want', { get: () => JSON.parse('{') });
    const { url, log } = await serve([broken]);
    const reading = fetch(`${url}/metrics`, { headers: { 'accept-encoding': encoding } });
    await expect(reading.then((response) => response.text())).rejects.toThrow();
    expect(log.lines).toHaveLength(1);
  },
);

test('the server can move to another port', async () => {
  const { server } = await serve([]);
  await server.close();
  const port = await server.listen('127.0.0.1', 0);
  const text = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  expect(text.match(/^process_open_fds /gm)).toHaveLength(1);
});

test('closing ends open responses and leaves no timer', async () => {
  const { server, clock } = await stalledReaders();
  await server.close();
  await expect.poll(() => clock.pendingTimers, { timeout: 30_000 }).toBe(0);
});
