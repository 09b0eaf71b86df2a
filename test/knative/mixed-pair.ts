// A stock replica and a tidegate replica hold one bucket each, and forward reports to each other.
import assert from 'node:assert/strict';
import { SYSTEM_NAMESPACE } from '../support/sandbox.ts';
import { ACTIVATORS, APP_NAMESPACE, AUTOSCALER_SERVICE, LEASES } from './cluster.ts';
import type { Cluster } from './cluster.ts';
import type { AutoscalerKind } from './images.ts';
import { Revision } from './revision.ts';

const KINDS = ['stock', 'tidegate'] as const;
const BUCKETS = { stock: 'autoscaler-bucket-00-of-02', tidegate: 'autoscaler-bucket-01-of-02' };
// Names that hash to those buckets. `writersOf` confirms it.
const NAMES = { stock: 'docs', tidegate: 'shop' };

const PATHS = {
  service: `/api/v1/namespaces/${SYSTEM_NAMESPACE}/services/autoscaler`,
  podAutoscalers: `/apis/autoscaling.internal.knative.dev/v1alpha1/namespaces/${APP_NAMESPACE}/podautoscalers`,
};

/** A Lease's times have microseconds. */
const renewTime = (): string => new Date().toISOString().replace('Z', '000Z');

/** A stock replica takes every free bucket, so both are reserved and then given out. */
async function startPair(cluster: Cluster): Promise<void> {
  for (const kind of KINDS) {
    await cluster.admin.create(LEASES, {
      metadata: { name: BUCKETS[kind] },
      spec: { holderIdentity: 'reserved', leaseDurationSeconds: 600, renewTime: renewTime() },
    });
  }
  await Promise.all(
    KINDS.map(async (kind) => {
      await cluster.deployAutoscaler(kind, `autoscaler-${kind}`);
      const pod = await cluster.step(`${kind} starts`, () => cluster.autoscalerPod(kind));
      const lease = `${LEASES}/${BUCKETS[kind]}`;
      const given = await cluster.admin.merge(lease, { spec: { holderIdentity: pod.identity } });
      await cluster.step(`${kind} renews ${BUCKETS[kind]}`, async () => {
        const { spec } = await cluster.admin.get(lease);
        return spec.holderIdentity === pod.identity && spec.renewTime !== given.spec.renewTime;
      });
    }),
  );
}

async function connectActivatorsTo(cluster: Cluster, kind: AutoscalerKind): Promise<void> {
  const { admin, proxy } = cluster;
  const pod = await cluster.autoscalerPod(kind);
  await admin.merge(PATHS.service, { spec: { selector: { replica: `autoscaler-${kind}` } } });
  await cluster.step(`the autoscaler's Service leads only to ${kind}`, () => {
    const hosts = proxy.endpoints(AUTOSCALER_SERVICE).map(({ host }) => host);
    return hosts.join() === pod?.ip;
  });
  proxy.disconnect(AUTOSCALER_SERVICE);
  await cluster.step(`the activators are connected to ${kind}`, () => {
    const hosts = proxy.connectedHosts(AUTOSCALER_SERVICE);
    return hosts.length === ACTIVATORS && hosts.every((host) => host === pod?.ip);
  });
}

/** The programs that wrote a PodAutoscaler's status, as the API server names them. */
async function writersOf(cluster: Cluster, name: string): Promise<string[]> {
  const { metadata } = await cluster.admin.get(`${PATHS.podAutoscalers}/${name}`);
  return metadata.managedFields
    .filter((entry: any) => entry.subresource === 'status')
    .map((entry: any) => entry.manager);
}

export async function mixedPair(cluster: Cluster): Promise<void> {
  await cluster.install({
    'config-autoscaler': { 'allow-zero-initial-scale': 'true', 'initial-scale': '0' },
    // A short retry period, so that the stock replica soon sees the Lease that it was given.
    'config-leader-election': { buckets: '2', 'retry-period': '2s' },
  });
  await startPair(cluster);
  await cluster.activatorIps();

  for (const [door, owner] of [KINDS, KINDS.toReversed()] as [AutoscalerKind, AutoscalerKind][]) {
    await connectActivatorsTo(cluster, door);
    // It starts at zero and is never scraped, so only a forwarded report can wake it.
    const app = new Revision(cluster, NAMES[owner]);
    await app.create({ 'target-burst-capacity': '-1' });
    await cluster.step(
      `a Revision of ${owner}'s is Ready at zero`,
      async () => (await app.condition('Ready')) === 'True' && app.hosts.length > 0,
    );
    assert.deepEqual(app.history, [0]);
    await app.request();
    assert.deepEqual(app.failures, []);
    app.raiseLoadTo(13);
    await cluster.step(
      `reports forwarded by ${door} wake it and scale it`,
      () => app.readyPods > 1,
    );
    await app.stopLoad();
    assert.deepEqual(app.failures, []);
    const manager = owner === 'stock' ? 'autoscaler' : 'tidegate';
    assert.deepEqual(await writersOf(cluster, app.name), [manager]);
  }
}
