import { setMaxListeners } from 'node:events';
import { expect, test } from 'vitest';
import { AddressLedger } from '../../src/cardinality/ledger.ts';
import { Configuration } from '../../src/controller/configuration.ts';
import { Controller } from '../../src/controller/controller.ts';
import { Events } from '../../src/controller/events.ts';
import type { WorkloadKind } from '../../src/controller/kind.ts';
import { PodIndex } from '../../src/controller/pods.ts';
import { KubeApi } from '../../src/kube/api.ts';
import { Informer } from '../../src/kube/informer.ts';
import { DEPLOYMENTS, PODS } from '../../src/kube/resources.ts';
import { podView } from '../../src/kube/views.ts';
import { CLUSTER_DOMAIN, SYSTEM_NAMESPACE } from '../../src/sandbox/cluster/cluster.ts';
import { Scraper } from '../../src/scraper/scraper.ts';
import { memoryScrapes } from '../support/memory-network.ts';
import { runtimeOn } from '../support/runtime.ts';
import { VirtualProcess } from '../support/virtual-process.ts';
import { QUICK, World } from '../support/world.ts';
import { DIRECT, MINUTE, running } from './support.ts';

/** A kind that knows one Deployment and its pods, and no activator. */
function plainKind(runtime, api, revision, mark): WorkloadKind {
  const index = new PodIndex();
  const key = revision.deploymentKey;
  const deployments = new Informer(runtime, api, {
    resource: DEPLOYMENTS,
    onChange: () => mark(key),
  });
  const pods = new Informer(runtime, api, {
    resource: { ...PODS, view: (raw) => podView(raw, 'serving.knative.dev/revision') },
    onChange(next, previous) {
      index.update(next, previous);
      mark(key);
    },
  });
  const input = { annotations: {}, containerConcurrency: 10, reachability: '', generation: 1 };
  return {
    resource: DEPLOYMENTS,
    informers: [deployments, pods],
    deployments,
    pods,
    live: true,
    writeKinds: [],
    keys: () => [key],
    find: () => {
      const deployment = deployments.get(key)!;
      const service = `${revision.name}-private`;
      return {
        subject: { ...deployment, ...input },
        deployment,
        pods: index.get(revision.key),
        service,
      };
    },
    adopt: () => ({
      view: (counts) => ({
        fleet: { ...counts, proxied: false, activatorLinked: false },
        blocked: undefined,
        initialized: true,
        activation: undefined,
      }),
      record: () => [],
      describe: () => ({ service: '', configuration: '', want: undefined, mode: 'Serve' }),
      close: () => {},
    }),
    stop: async () => {},
  };
}

test('a second kind of workload is scaled, and keeps one pod as nothing could wake it', async () => {
  const world = new World({ config: QUICK });
  const shop = world.add('shop-00001', { running: true, demand: 33, annotations: DIRECT });
  const process = new VirtualProcess(world.clock);
  const runtime = runtimeOn(process, 1);
  const api = new KubeApi(runtime, world.api.transport('plain', process));
  const { signal } = new AbortController();
  setMaxListeners(0, signal);
  const kind = plainKind(runtime, api, shop, (key) => controller.mark(key));
  const configuration = new Configuration(runtime, api, {
    namespace: SYSTEM_NAMESPACE,
    mapNames: {},
    onChange: () => {},
  });
  const controller: Controller = new Controller(runtime, {
    kinds: [kind],
    api,
    configuration,
    scraper: new Scraper(runtime, {
      transport: memoryScrapes(world.network, process, () => {}),
      resolver: { resolve: async (host) => world.network.resolve(host), forget: () => {} },
      ledger: new AddressLedger(runtime.metrics),
      clusterDomain: CLUSTER_DOMAIN,
    }),
    events: new Events(runtime, api, 'plain', () => signal),
    shadow: false,
    owns: () => true,
    writeSignal: () => signal,
  });
  for (const informer of [...configuration.informers, ...kind.informers]) void informer.run(signal);
  await world.advance(1000);
  controller.start();

  shop.demand = 68;
  await world.advance(MINUTE);
  expect(shop.replicas).toBe(10);
  shop.demand = 0;
  await world.advance(2 * MINUTE);
  expect([shop.replicas, controller.detail(shop.deploymentKey)?.reason]).toEqual([
    1,
    'zero-disabled',
  ]);
  const written = new Set(world.writesSince(0).map(({ resource }) => resource));
  expect([...written].toSorted()).toEqual(['deployments', 'events']);
});

const report = (name: string, podName: string, concurrency: number) => ({
  namespace: 'apps',
  name,
  stat: {
    podName,
    concurrency,
    requests: concurrency,
    proxiedConcurrency: 0,
    proxiedRequests: 0,
    uptimeSeconds: 0,
    timestamp: 0,
  },
});

test('one decision lies between a request at zero and its scale write', async () => {
  const { world, replica, shop } = await running(0);
  const decisions = () => replica.runtime.metrics.value('tidegate_decisions_total');
  const before = decisions();
  let untilWrite;
  world.store.subscribe('deployments', () => (untilWrite ??= decisions() - before));
  replica.receive([report(shop.name, 'activator-0', 1)]);
  await world.until(() => shop.replicas === 1, 100, 1);
  expect(untilWrite).toBe(1);
});

test('reports that wait for a reconcile have a limit', async () => {
  const { world, replica, shop } = await running(1);
  replica.receive(Array.from({ length: 300 }, (_, i) => report(shop.name, `activator-${i}`, 0)));
  await world.advance(300);
  expect(replica.runtime.metrics.value('tidegate_stats_unused_total', 'queue-full')).toBe(44);
});

test.each(['timers', 'input'] as const)(
  'a slow write outlasts a stall that leaves its plan overdue, %s first',
  async (first) => {
    const annotations = { ...DIRECT, 'max-scale': '2' };
    const { world, replica, shop } = await running(1, { annotations });
    world.api.fault = (call) => (call.subresource === 'scale' ? { delayMs: 15_000 } : undefined);
    shop.demand = 30;
    await world.advance(9000);
    replica.pause(4000, first);
    expect(await world.until(() => shop.replicas === 2)).toBeLessThan(8000);
  },
);

test('a wait ends on time although no sample or watch event comes', async () => {
  const { world } = await running(0);
  world.cluster.podStartMs = 1e9;
  const [early, late] = ['21s', '24s'].map((deadline) =>
    world.add(`app${deadline}-00001`, {
      annotations: { 'serving.knative.dev/progress-deadline': deadline },
    }),
  );
  await world.until(() => early!.condition('Active') === 'False');
  const gapMs = await world.until(() => late!.condition('Active') === 'False');
  expect(Math.abs(gapMs - 3000)).toBeLessThanOrEqual(1000);
});
