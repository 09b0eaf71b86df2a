import { expect, test } from 'vitest';
import { Cluster, type RevisionOptions } from '../../src/sandbox/cluster/cluster.ts';
import { conditionOf } from '../../src/sandbox/cluster/manifests.ts';
import { heavyTail, hotPod } from '../../src/sandbox/cluster/shares.ts';
import { seededRandom } from '../../src/runtime/random.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

const round = (value: number) => Math.round(value * 1000) / 1000;
const SERVICE = { host: 'shop-00001-private.apps' };

/** One revision behind activators with those phases. A report is [ms, activator, concurrency, requests]. */
function setUp(options: RevisionOptions = {}, phases = [0]) {
  const clock = new VirtualClock();
  const start = clock.now();
  const cluster = new Cluster({ clock, random: seededRandom(1), activators: 0 });
  const names = phases.map((phaseMs) => cluster.activator.add(phaseMs).name);
  const reports: number[][] = [];
  cluster.activator.link = (messages) => {
    for (const { stat } of messages) {
      const from = names.indexOf(stat.podName);
      reports.push([clock.now() - start, from, round(stat.concurrency), round(stat.requests)]);
    }
  };
  const shop = cluster.add('shop-00001', { running: true, concurrency: 0, ...options });
  const loads = () => shop.pods.map((pod) => round(shop.statOf(pod).concurrency));
  const serve = () => {
    const metadata = { namespace: 'apps', name: shop.name };
    cluster.store.create('serverlessservices', { metadata, spec: { mode: 'Serve' } });
    return clock.advance(3000);
  };
  return { clock, cluster, shop, reports, loads, serve };
}

test('an activator sends a placeholder, subtracts it from a partial period, and closes with a zero', async () => {
  const { clock, shop, reports } = setUp({ demand: 10 }, [400]);
  await clock.advance(1900);
  shop.demand = 0;
  await clock.advance(10_000);
  expect(reports).toEqual([
    [0, 0, 1, 1],
    [400, 0, 9, 3],
    [1400, 0, 10, 10],
    [2400, 0, 5, 5],
    [3400, 0, 0, 0],
  ]);
  expect(clock.pendingTimers).toBe(0);
});

test('short requests go to the activators in turn, and each is reported once', async () => {
  const { clock, shop, reports } = setUp({}, [200, 700]);
  shop.request(10);
  await clock.advance(100);
  shop.request(10);
  await clock.advance(5000);
  expect(reports).toEqual([
    [0, 0, 1, 1],
    [100, 1, 1, 1],
    [200, 0, 0, 0],
    [700, 1, 0, 0],
    [1200, 0, 0, 0],
    [1700, 1, 0, 0],
  ]);
});

test('a single request waits at the activator for a pod, and then takes its time', async () => {
  const { clock, shop, reports, loads } = setUp({ running: false });
  shop.request(120_000);
  await clock.advance(120_500);
  expect([reports.at(-1), loads()]).toEqual([[120_000, 0, 1, 0], [1]]);
  await clock.advance(3000);
  expect([reports.at(-1), loads()]).toEqual([[123_000, 0, 0, 0], [0]]);
});

test('a revision made again continues the reports under its name, without its waiting requests', async () => {
  const { clock, cluster, shop, reports } = setUp({ replicas: 0, demand: 4 });
  shop.request(10);
  await clock.advance(1000);
  cluster.remove(shop);
  cluster.add(shop.name, { demand: 4 });
  await clock.advance(1000);
  expect(reports.slice(2)).toEqual([[2000, 0, 4, 4]]);
});

test('a crashed activator sends no closing zero, and its clients move to the other', async () => {
  const { clock, cluster, reports } = setUp({ demand: 10 }, [0, 500]);
  await clock.advance(2000);
  cluster.activator.crash();
  await clock.advance(2000);
  expect(reports.slice(-4)).toEqual([
    [1500, 1, 5, 5],
    [2000, 0, 5, 5],
    [3000, 0, 10, 10],
    [4000, 0, 10, 10],
  ]);
  expect(() => cluster.activator.crash()).toThrow(/last activator/);
});

test('late reports keep their order when the lag ends', async () => {
  const { clock, cluster, shop, reports } = setUp();
  cluster.activator.lagMs = 2500;
  shop.demand = 10;
  await clock.advance(1500);
  cluster.activator.lagMs = 0;
  await clock.advance(2500);
  expect(reports.map(([at, , concurrency]) => [at, concurrency])).toEqual([
    [2500, 1],
    [3500, 9],
    [3500, 10],
    [3500, 10],
    [4000, 10],
  ]);
});

test('each queue-proxy refreshes its Stat once a second, on its own phase', async () => {
  const { clock, loads } = setUp({ replicas: 2, demand: 20 });
  const seen = [];
  for (let i = 0; i < 4; i++) {
    await clock.advance(500);
    seen.push(loads());
  }
  expect(seen).toEqual([
    [0, 2.36],
    [6.18, 2.36],
    [6.18, 10],
    [10, 10],
  ]);
});

test.each([
  [10, 600],
  [120_000, 0.05],
])('six requests in flight that take %d ms arrive at %d a second', async (requestMs, rate) => {
  const { clock, shop, reports } = setUp({ demand: 6, requestMs });
  await clock.advance(3000);
  expect(reports.at(-1)).toEqual([3000, 0, 6, rate]);
  expect(shop.statOf(shop.ready[0]!).requests).toBeCloseTo(rate);
});

test.each([
  ['a hot pod', hotPod(0.5), [44, 11, 11]],
  ['a heavy tail', heavyTail(), [36, 18, 12]],
])('%s divides the same demand unevenly', async (_, share, expected) => {
  const { loads, serve } = setUp({ replicas: 3, demand: 66, share });
  await serve();
  expect(loads()).toEqual(expected);
});

test('noise changes each period, within its bound and around the true load', async () => {
  const { clock, shop, loads, serve } = setUp({ demand: 10 });
  shop.noise = 0.5;
  await serve();
  const seen: number[] = [];
  for (; seen.length < 200; await clock.advance(1000)) seen.push(...loads());
  expect([Math.round(Math.min(...seen)), Math.round(Math.max(...seen))]).toEqual([5, 15]);
  expect(seen.reduce((sum, load) => sum + load) / seen.length).toBeCloseTo(10, 0);
});

test('an unready pod keeps its requests, answers only at its IP, and is removed first', async () => {
  const { clock, cluster, shop, loads, serve } = setUp({ replicas: 2, demand: 20 });
  await serve();
  const pod = shop.pods[0]!;
  const pinned = { ip: shop.privateIp, pinned: { pod, revision: shop } };
  shop.setReady(pod, false);
  shop.demand = 14;
  await clock.advance(3000);
  expect(loads()).toEqual([10, 4]);
  expect(shop.statOf(pod).requests).toBe(0);
  expect(conditionOf(cluster.store.get('pods', `apps/${pod.name}`), 'Ready')).toMatchObject({
    status: 'False',
    lastTransitionTime: '2030-01-01T00:00:03Z',
  });
  expect(cluster.network.scrape({ ip: pod.ip }, SERVICE).kind).toBe('stat');
  expect(cluster.network.scrape(pinned, SERVICE).kind).toBe('reset');

  cluster.store.update('deployments', shop.deploymentKey, (d) => ({ ...d, spec: { replicas: 1 } }));
  await clock.advance(3000);
  expect([pod.state, loads()]).toEqual(['gone', [14]]);
});

test('a silent pod hangs its scrapes, and the others answer', () => {
  const { cluster, shop } = setUp({ replicas: 2 });
  shop.pods[0]!.silent = true;
  const answers = shop.pods.map(({ ip }) => cluster.network.scrape({ ip }, SERVICE).kind);
  expect(answers).toEqual(['hang', 'stat']);
});
