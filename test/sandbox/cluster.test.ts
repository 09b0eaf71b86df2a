import { expect, test } from 'vitest';
import { Cluster } from '../../src/sandbox/cluster/cluster.ts';
import type { Answer } from '../../src/sandbox/cluster/network.ts';
import { decodeStat } from '../../src/protocol/wire.ts';
import { seededRandom } from '../../src/runtime/random.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

function setUp() {
  const clock = new VirtualClock();
  return { clock, cluster: new Cluster({ clock, random: seededRandom(1) }) };
}

const SERVICE = { host: 'shop-00001-private.apps' };
const statOf = (answer: Answer) => (answer.kind === 'stat' ? decodeStat(answer.body) : undefined);

test('pods start after a delay, and traffic leaves the activator in Serve mode', async () => {
  const { clock, cluster } = setUp();
  const shop = cluster.add('shop-00001', { replicas: 2, demand: 30 });
  const sample = () => statOf(cluster.network.scrape({ ip: shop.privateIp }, SERVICE));
  await clock.advance(900);
  expect(sample()).toBeUndefined();
  await clock.advance(2000);
  // The activator queues what exceeds the container concurrency of 10.
  expect(sample()).toMatchObject({ concurrency: 10, proxiedConcurrency: 10 });
  expect(cluster.network.probe('shop-00001.apps')).toBe(true);

  const metadata = { namespace: 'apps', name: shop.name };
  cluster.store.create('serverlessservices', { metadata, spec: { mode: 'Serve' } });
  await clock.advance(2000);
  expect(sample()).toMatchObject({ concurrency: 15, proxiedConcurrency: 0 });
  expect(cluster.network.probe('shop-00001.apps')).toBe(false);

  cluster.remove(shop);
  await clock.advance(2000);
  expect([cluster.store.objects('pods').size, cluster.podAt.size]).toEqual([0, 0]);
});

test('kube-proxy picks a pod per connection, and a sidecar per request', () => {
  const { cluster } = setUp();
  const connection = { ip: cluster.add('shop-00001', { replicas: 3, running: true }).privateIp };
  const answer = () => statOf(cluster.network.scrape(connection, SERVICE))?.podName;
  expect(new Set(Array.from({ length: 30 }, answer)).size).toBe(1);
  cluster.network.mesh = 'strict';
  expect(new Set(Array.from({ length: 30 }, answer)).size).toBe(3);
  expect([...cluster.network.sidecarAddresses]).toEqual([]);
});

test.each([
  ['registry-only', { status: 502 }],
  ['strict', { status: 503 }],
  ['passthrough', { kind: 'stat' }],
] as const)('a %s sidecar remembers a pod address used as Host', (mesh, answer) => {
  const { cluster } = setUp();
  cluster.network.mesh = mesh;
  const { ip } = cluster.add('shop-00001', { running: true }).ready[0]!;
  expect(cluster.network.scrape({ ip }, { host: ip })).toMatchObject(answer);
  expect([...cluster.network.sidecarAddresses]).toEqual([ip]);
});
