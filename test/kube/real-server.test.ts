// The transport, the informer and the election against a real kube-apiserver.
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { KubeApi } from '../../src/kube/api.ts';
import { loadKubeConfig } from '../../src/kube/credentials.ts';
import { Informer } from '../../src/kube/informer.ts';
import { CONFIG_MAPS, pathOf, type Resource } from '../../src/kube/resources.ts';
import { createApiTransport } from '../../src/kube/undici-transport.ts';
import type { ConfigMapView } from '../../src/kube/views.ts';
import { systemClock } from '../../src/runtime/clock.ts';
import { LEASES } from '../../src/sharding/lease.ts';
import { Shards } from '../../src/sharding/shards.ts';
import {
  CONTROL_PLANE_TOOLS,
  startControlPlane,
  type ControlPlane,
} from '../support/control-plane.ts';
import { until } from '../support/processes.ts';
import { runtimeOn } from '../support/runtime.ts';
import { toolsFor } from '../support/tools.ts';

const tools = await toolsFor('the informer and Leases on a real API server', CONTROL_PLANE_TOOLS);

describe.skipIf(!tools)('on a real API server', { timeout: 240_000 }, () => {
  let plane: ControlPlane;
  beforeAll(async () => {
    plane = await startControlPlane({ crds: false, users: ['nobody'] });
  }, 240_000);
  afterAll(() => plane?.stop());

  const makeNamespace = (name: string) =>
    plane.admin.create('/api/v1/namespaces', { metadata: { name } });

  /** A client that lives until `stop`, or the end of the test. */
  function client(user = 'admin') {
    const runtime = runtimeOn(systemClock);
    const kubeconfig = plane.kubeconfig({ token: plane.tokenOf(user) });
    const transport = createApiTransport(loadKubeConfig({ kubeconfig }));
    const life = new AbortController();
    let running: Promise<void> | undefined;
    const stop = async () => {
      life.abort();
      await running;
      await transport.close();
    };
    onTestFinished(stop);
    const run = (work: (signal: AbortSignal) => Promise<void>) =>
      void (running = work(life.signal));
    return { runtime, api: new KubeApi(runtime, transport), run, stop };
  }

  function follow(
    namespace: string,
    user?: string,
    resource: Resource<ConfigMapView> = CONFIG_MAPS,
  ) {
    const { runtime, api, run } = client(user);
    const changes: string[] = [];
    const informer = new Informer(runtime, api, {
      resource,
      namespace,
      labelSelector: 'app in (web)',
      onChange: (next, last) => changes.push(next ? `+${next.name}` : `-${last?.name}`),
    });
    run((signal) => informer.run(signal));
    return { ...runtime, informer, changes };
  }

  function replica(namespace: string, podName: string, podIp: string, buckets = 1) {
    const { runtime, api, run, stop } = client();
    const shards = new Shards(runtime, {
      api,
      dialPeer: async () => undefined,
      resolver: { resolve: async () => undefined, forget() {} },
      ledger: { note() {} },
      identity: { podName, podIp, namespace, clusterDomain: 'cluster.local' },
      onChange() {},
      deliver() {},
    });
    // Far longer than any wait here, so that only a release can explain a takeover.
    const times = { leaseDurationMs: 600_000, renewDeadlineMs: 400_000, retryPeriodMs: 500 };
    run((signal) => shards.run({ buckets, ...times }, signal));
    const held = () => runtime.metrics.value('tidegate_buckets_held');
    return { ...runtime, shards, stop, held };
  }

  test('a missing right and a missing CRD are each named once', async () => {
    const absent = { ...CONFIG_MAPS, apiVersion: 'absent.example/v1', plural: 'things' };
    const followers = [follow('default', 'nobody'), follow('default', 'admin', absent)];
    await until('three tries', () =>
      followers.every(({ metrics }) => metrics.value('tidegate_informer_events_total', 'list') > 3),
    );
    expect(followers.map(({ log }) => log.lines.map(({ fields }) => fields))).toMatchObject([
      [{ verb: 'list', resource: 'configmaps' }],
      [{ resource: 'things.absent.example' }],
    ]);
  });

  test('the Lease and the bucket Service pass from holder to holder', async () => {
    await makeNamespace('handover');
    const name = 'autoscaler-bucket-00-of-01';
    const slicePath = `/apis/discovery.k8s.io/v1/namespaces/handover/endpointslices/${name}`;
    let last: ReturnType<typeof replica> | undefined;
    for (const [index, ip] of ['10.1.0.10', '10.1.0.11', 'fd00::12'].entries()) {
      const next = replica('handover', `pod-${index}`, ip);
      if (last) {
        await until('the holder to be seen', () => next.shards.holderOf('shop/web'));
        expect(next.held()).toBe(0);
        await last.stop();
      }
      await until('the slice to follow', async () => {
        const slice = await plane.admin.find(slicePath);
        return slice?.endpoints[0].addresses[0] === ip;
      });
      const { spec } = await plane.admin.get(pathOf(LEASES, 'handover', name));
      expect(spec).toMatchObject({ holderIdentity: `pod-${index}_${ip}`, leaseTransitions: index });
      expect(next.log.lines.filter(({ level }) => level !== 'info')).toEqual([]);
      last = next;
    }
  });

  test('buckets spread, loopback addresses do no harm, and presence is removed', async () => {
    await makeNamespace('spread');
    const a = replica('spread', 'a', '127.0.0.1', 4);
    await until('the first replica to hold all', () => a.held() === 4);
    const b = replica('spread', 'b', '127.0.0.2', 4);
    await until('an even spread', () => a.held() === 2 && b.held() === 2);
    expect(
      a.log.lines.filter(({ fields }) => /loopback/.test(String(fields['cause']))),
    ).toHaveLength(4);
    await Promise.all([a.stop(), b.stop()]);
    const { items } = await plane.admin.get(pathOf(LEASES, 'spread'));
    expect(items.map((raw: unknown) => LEASES.view(raw).spec.holderIdentity)).toEqual([
      '',
      '',
      '',
      '',
    ]);
  });

  test('an informer lists in pages, watches, and outlives a restart of the server', async () => {
    await makeNamespace('informer');
    const path = (name?: string) => pathOf(CONFIG_MAPS, 'informer', name);
    const create = (name: string, app = 'web') =>
      plane.admin.create(path(), { metadata: { name, labels: { app } } });
    for (let n = 0; n < 260; n++) await create(`map-${n}`);
    await create('other', 'other');
    const { informer, changes } = follow('informer');
    await until('the list', () => informer.synced);
    expect(changes.splice(0)).toHaveLength(260);

    await plane.admin.merge(path('map-0'), { metadata: { annotations: { unused: 'x' } } });
    await plane.admin.merge(path('map-1'), { data: { key: 'value' } });
    await until('the event', () => changes.length > 0);
    expect(changes.splice(0)).toEqual(['+map-1']);

    await plane.stopApiServer();
    await until('the cache to count as stale', () => !informer.live);
    await plane.startApiServer();
    await plane.admin.delete(path('map-2'));
    await until('the cache to catch up', () => informer.live && changes.length > 0);
    expect(changes).toEqual(['-map-2']);
  });
});
