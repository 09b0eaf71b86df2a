import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ApiServer } from '../../src/sandbox/api/server.ts';
import { KubeApi } from '../../src/kube/api.ts';
import { Informer } from '../../src/kube/informer.ts';
import { TOO_LARGE } from '../../src/kube/lanes.ts';
import { DEPLOYMENTS } from '../../src/kube/resources.ts';
import type { ApiTransport } from '../../src/kube/transport.ts';
import { deploymentView } from '../../src/kube/views.ts';
import { MemoryApi } from '../support/memory-api.ts';
import { virtualRuntime } from '../support/runtime.ts';

function setUp(tamper: (real: ApiTransport) => Partial<ApiTransport> = () => ({})) {
  const runtime = virtualRuntime();
  const server = new ApiServer(runtime.clock);
  const api = new MemoryApi(server, runtime.clock);
  const real = api.transport();
  const changes: string[] = [];
  const informer = new Informer(runtime, new KubeApi(runtime, { ...real, ...tamper(real) }), {
    resource: {
      ...DEPLOYMENTS,
      view(raw) {
        if (deploymentView(raw).replicas < 0) throw new Error('unreadable');
        return deploymentView(raw);
      },
    },
    labelSelector: 'app',
    onChange(next, previous) {
      changes.push(
        `${(next ?? previous)?.name} ${previous?.replicas ?? '-'}>${next?.replicas ?? '-'}`,
      );
      if (next?.name === 'bomb') throw new Error('a bug');
    },
  });
  const put = (name: string, replicas = 1, spec = {}) => {
    const metadata = { namespace: 'n', name, labels: { app: 'x' } };
    const draft = { metadata, spec: { replicas, ...spec } };
    const { store } = server;
    return (
      store.update('deployments', `n/${name}`, () => draft) ?? store.create('deployments', draft)
    );
  };
  const life = new AbortController();
  return {
    ...runtime,
    server,
    api,
    informer,
    changes,
    put,
    life,
    remove: (name: string) => server.store.delete('deployments', `n/${name}`),
    start: () => informer.run(life.signal),
    watch: () => [...api.watches][0]!,
    count: (event: string) => runtime.metrics.value('tidegate_informer_events_total', event),
  };
}

async function started(...names: string[]) {
  const t = setUp();
  for (const name of names) t.put(name);
  void t.start();
  await t.clock.advance(2000);
  t.changes.length = 0;
  return t;
}

describe('listing', () => {
  test('goes page by page with its selector, and is synced only at the end', async () => {
    const t = setUp();
    for (let n = 0; n < 600; n++) t.put(`d${n}`);
    t.server.store.create('deployments', { metadata: { namespace: 'n', name: 'unlabelled' } });
    void t.start();
    await t.clock.advance(3);
    expect([t.changes.length, t.informer.synced, t.informer.live]).toEqual([250, false, false]);
    await t.clock.advance(10);
    expect([t.changes.length, t.informer.synced, t.informer.live]).toEqual([600, true, true]);
  });

  test('starts over when the continue token expires, dropping what went meanwhile', async () => {
    const t = setUp();
    for (let n = 0; n < 300; n++) t.put(`d${n}`);
    void t.start();
    await t.clock.advance(1);
    t.remove('d0');
    t.server.compact();
    await t.clock.advance(1000);
    expect([t.count('list'), t.changes.length, t.changes.at(-1)]).toEqual([2, 301, 'd0 1>-']);
  });

  test('yields to the event loop while it reports a mass deletion', async () => {
    const names = Array.from({ length: 1500 }, (_, n) => `d${n}`);
    const t = await started(...names);
    t.watch().silence();
    for (const name of names) t.remove(name);
    t.server.compact();
    const seen = new Set<number>();
    const after = t.clock.after.bind(t.clock);
    t.clock.after = (delayMs, run) => after(delayMs, () => (seen.add(t.changes.length), run()));
    await t.clock.advance(70_000);
    expect([...seen]).toEqual([0, 1000, 1500]);
  });

  const REFUSALS = [
    { status: 429 },
    { status: 500 },
    { status: 503 },
    { reset: 'before' as const },
    { delayMs: 1e9 },
  ];

  test.each(REFUSALS.flatMap((fault) => [2, 5].map((every) => ({ fault, every }))))(
    'keeps its place when one page in $every meets $fault',
    async ({ fault, every }) => {
      const t = setUp();
      for (let n = 0; n < 2500; n++) t.put(`d${n}`);
      let pages = 0;
      t.api.fault = ({ method }) => (method === 'GET' && ++pages % every === 0 ? fault : undefined);
      void t.start();
      const retries = every === 2 ? 9 : 2;
      // Each retry costs the first backoff only, besides a 429's pause or a hung page's deadline.
      await t.clock.advance(retries * ('delayMs' in fault ? 5300 : 1100));
      expect([t.informer.synced, t.changes.length]).toEqual([true, 2500]);
      expect([t.count('list'), t.count('page-retried')]).toEqual([1, retries]);
    },
  );

  test('gives a page that is much slower than the one before it the time it needs', async () => {
    const t = setUp();
    for (let n = 0; n < 600; n++) t.put(`d${n}`);
    t.api.fault = ({ path }) => (path.includes('continue=') ? { delayMs: 15_000 } : undefined);
    void t.start();
    await t.clock.advance(50_000);
    expect([t.informer.synced, t.count('list'), t.count('page-retried')]).toEqual([true, 1, 2]);
  });

  test('gives up a token that is refused for longer than any token lasts', async () => {
    const t = setUp();
    for (let n = 0; n < 300; n++) t.put(`d${n}`);
    t.api.fault = ({ path }) => (path.includes('continue=0-') ? { status: 400 } : undefined);
    void t.start();
    await t.clock.advance(8 * 60_000);
    expect(t.count('list')).toBe(1);
    await t.clock.advance(9 * 60_000);
    expect([t.informer.synced, t.count('list')]).toEqual([true, 2]);
  });

  test('asks for smaller pages when one is too large', async () => {
    const t = setUp((real) => ({
      send: (request) =>
        request.path.includes('limit=250')
          ? Promise.reject(new Error(TOO_LARGE))
          : real.send(request),
    }));
    void t.start();
    await t.clock.advance(1000);
    expect(t.informer.synced).toBe(true);
  });

  test('does not take just any answer for an empty list', async () => {
    const t = setUp(() => ({ send: async () => ({ status: 200, body: '{"kind":"Status"}' }) }));
    void t.start();
    await t.clock.advance(1000);
    expect(t.informer.synced).toBe(false);
  });
});

describe('watching', () => {
  test('reports changes of meaning only', async () => {
    const t = await started('a', 'b');
    t.put('a', 1, { paused: true });
    t.put('b', 2);
    t.remove('a');
    await t.clock.advance(10);
    expect(t.changes).toEqual(['b 1>2', 'a 1>-']);
  });

  test('a quiet hour needs no second list, and never looks stale', async () => {
    const t = await started('a');
    for (let n = 0; n < 3600; n++) {
      // Bookmarks keep the position ahead of this.
      if (n % 600 === 0) t.server.compact();
      await t.clock.advance(1000);
      expect(t.informer.live).toBe(true);
    }
    expect([t.count('list'), t.log.lines]).toEqual([1, []]);
  });

  test('after a 410 it reports what was deleted or replaced, and nothing else', async () => {
    const t = await started('same', 'gone', 'replaced');
    t.watch().silence();
    t.remove('gone');
    t.remove('replaced');
    t.put('replaced');
    t.server.compact();
    t.watch().cut();
    await t.clock.advance(2000);
    expect([t.changes, t.count('expired')]).toEqual([['replaced 1>1', 'gone 1>-'], 1]);
  });

  test('one cut connection is resumed without a list, and without looking stale', async () => {
    const t = await started('a');
    t.watch().cut();
    for (let n = 0; n < 100; n++) {
      await t.clock.advance(100);
      expect(t.informer.live).toBe(true);
    }
    t.put('a', 2);
    await t.clock.advance(10);
    expect([t.changes, t.count('list')]).toEqual([['a 1>2'], 1]);
  });

  test('a silent watch is noticed within a minute', async () => {
    const t = await started('a');
    t.watch().silence();
    t.put('a', 2);
    await t.clock.advance(55_000);
    expect([t.changes, t.count('silent'), t.count('list')]).toEqual([['a 1>2'], 1, 1]);
  });

  test('is confirmed by short watches while it is asked, and makes none otherwise', async () => {
    const t = await started('a');
    t.put('a', 2);
    await t.clock.advance(10_000);
    expect([t.count('check'), t.clock.now() - t.informer.confirm()]).toEqual([0, 11_998]);
    for (let n = 0; n < 20; n++) {
      await t.clock.advance(1100);
      expect(t.clock.now() - t.informer.confirm()).toBeLessThan(2100);
    }
    await t.clock.advance(5000);
    const checks = t.count('check');
    await t.clock.advance(60_000);
    expect([checks, t.count('check')]).toEqual([13, 13]);
  });

  test('a check delivers what a late watch holds back, which then undoes nothing', async () => {
    const t = await started('a');
    t.watch().lagMs = 5000;
    t.put('b');
    t.remove('b');
    t.informer.confirm();
    await t.clock.advance(10);
    expect(t.changes).toEqual(['b ->1', 'b 1>-']);
    await t.clock.advance(10_000);
    expect(t.changes).toHaveLength(2);
  });

  test.each([{ status: 429 }, { status: 410 }, { delayMs: 1e9 }])(
    'checks that meet %o confirm nothing, back off, and leave the long watch alone',
    async (fault) => {
      const t = await started('a');
      t.api.fault = () => fault;
      const confirmedAt = t.informer.confirm();
      for (let n = 0; n < 25; n++) {
        await t.clock.advance(1000);
        expect([t.informer.confirm(), t.informer.live]).toEqual([confirmedAt, true]);
      }
      expect(t.count('check-failed')).toBeGreaterThan(1);
      expect(t.count('check')).toBeLessThan(11);
    },
  );

  test('is not live while new watches hang, and is again once one works', async () => {
    const t = await started('a');
    t.api.fault = () => ({ delayMs: 3_600_000 });
    t.watch().cut();
    await t.clock.advance(5100);
    for (let n = 0; n < 200; n++) {
      expect(t.informer.live).toBe(false);
      await t.clock.advance(1000);
    }
    t.api.fault = () => undefined;
    await t.clock.advance(70_000);
    expect(t.informer.live).toBe(true);
  });

  test.each([
    ['are refused', { status: 500, body: '' }],
    ['end at once', { status: 200, body: '' }],
    ['always find their version too old', { status: 410, body: '' }],
  ])('backs off with jitter when watches %s', async (_, response) => {
    const times: number[] = [];
    const t = setUp(() => ({ stream: async () => (times.push(t.clock.now()), response) }));
    void t.start();
    await t.clock.advance(120_000);
    const gaps = times.slice(1).map((at, n) => at - times[n]!);
    expect(gaps.length).toBeLessThan(30);
    expect(Math.max(...gaps)).toBeLessThan(10_010);
    expect(new Set(gaps.slice(-5)).size).toBe(5);
  });

  test('waits as long as Retry-After asks', async () => {
    const t = await started();
    t.api.fault = () => ({ status: 429, retryAfterMs: 20_000 });
    t.watch().cut();
    t.api.calls.length = 0;
    await t.clock.advance(20_000);
    expect(t.api.calls).toHaveLength(1);
  });

  test('a malformed object keeps its last view, and a throwing handler stops nothing', async () => {
    const t = await started('a');
    t.put('a', -1);
    t.put('bomb');
    t.put('b');
    await t.clock.advance(10);
    expect([t.changes, t.informer.get('n/a')?.replicas]).toEqual([['bomb ->1', 'b ->1'], 1]);
    expect([t.count('malformed'), t.count('handler-threw')]).toEqual([1, 1]);
  });

  test('an unreadable event may have been a deletion, so it lists again', async () => {
    const t = setUp((real) => ({
      stream: (path, onLine, signal) => real.stream(path, (line) => onLine(line.slice(9)), signal),
    }));
    t.put('a');
    void t.start();
    await t.clock.advance(10);
    t.remove('a');
    await t.clock.advance(1000);
    expect(t.changes).toEqual(['a ->1', 'a 1>-']);
  });

  test('ends when aborted, leaving no timer', async () => {
    const t = setUp();
    const running = t.start();
    await t.clock.advance(10);
    t.life.abort();
    await running;
    expect([t.informer.live, t.clock.pendingTimers]).toEqual([false, 0]);
  });
});

describe('answers to our own requests', () => {
  test('are not undone by a watch that lags', async () => {
    const t = await started('a');
    t.watch().lagMs = 1000;
    t.put('a', 2);
    t.informer.applyResponse(deploymentView(t.put('a', 3)));
    await t.clock.advance(2000);
    expect(t.changes).toEqual(['a 1>3']);
  });

  test('do not bring a deleted object back', async () => {
    const t = await started('a');
    const late = deploymentView(t.put('a', 2));
    t.remove('a');
    await t.clock.advance(10);
    t.informer.applyResponse(late);
    expect(t.informer.get('n/a')).toBeUndefined();
  });

  test('are not undone by a list that began earlier', async () => {
    const t = setUp();
    t.put('a');
    t.api.fault = () => ({ replyDelayMs: 1000 });
    void t.start();
    await t.clock.advance(10);
    t.informer.applyResponse(deploymentView(t.put('a', 2)));
    t.informer.applyResponse(deploymentView(t.put('b', 2)));
    await t.clock.advance(2000);
    expect(t.changes).toEqual(['a ->2', 'b ->2']);
  });
});

test('after any mix of writes, late answers and faults, the cache equals the server', async () => {
  const action = fc.constantFrom(
    'put',
    'put',
    'remove',
    'absorb',
    'cut',
    'compact',
    'lag',
    'mute',
    'check',
  );
  const step = fc.tuple(action, fc.constantFrom('a', 'b', 'c'), fc.constantFrom(0, 1, 300, 3000));
  const converges = fc.asyncProperty(fc.array(step, { minLength: 20 }), async (steps) => {
    const t = setUp();
    const answers: unknown[] = [];
    t.api.fault = () => ({ replyDelayMs: t.random() * 500 });
    void t.start();
    for (const [index, [what, name, waitMs]] of steps.entries()) {
      if (what === 'put') answers.push(t.put(name, index));
      if (what === 'remove') t.remove(name);
      if (what === 'absorb' && answers[0]) t.informer.applyResponse(deploymentView(answers.pop()));
      if (what === 'check') t.informer.confirm();
      if (what === 'compact') t.server.compact();
      for (const watch of t.api.watches) {
        if (what === 'cut') watch.cut();
        if (what === 'mute') watch.silence();
        if (what === 'lag') watch.lagMs = 2000;
      }
      await t.clock.advance(waitMs);
    }
    await t.clock.advance(90_000);
    const truth = [...t.server.store.objects('deployments').values()].map(deploymentView);
    expect(new Set(t.informer.values())).toEqual(new Set(truth));
  });
  await fc.assert(converges, { seed: 1, numRuns: 80 });
});
