// One tidegate under Knative's stock role, and a revision for each scenario, all at the same time.
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { CONTROL_PLANE_TOOLS } from '../support/control-plane.ts';
import { until } from '../support/processes.ts';
import { toolsFor } from '../support/tools.ts';
import { path } from '../support/mirror.ts';
import type { Subject } from './support/subject.ts';
import { SLOW, startKnative } from './support/suite.ts';
import { SYSTEM, World, type App } from './support/world.ts';

const tools = await toolsFor('the end-to-end tests', CONTROL_PLANE_TOOLS);

const ALL_TRUE = {
  Active: 'True',
  Ready: 'True',
  SKSReady: 'True',
  ScaleTargetInitialized: 'True',
};
const STOCK_POLICY = { 'tidegate.dev/policy': 'knative' };

describe.skipIf(!tools).concurrent('on a cluster with its own domain', SLOW, () => {
  let world: World;
  let tidegate: Subject;

  beforeAll(async () => {
    // DNS knows no other domain, so each scrape and each probe depends on this one.
    world = await new World(await startKnative(), { domain: 'corp.test' }).start();
    tidegate = await world.connect(await world.run());
  });
  afterEach(({ task }) => {
    if (task.result?.errors) console.error(world.logs());
  });
  afterAll(() => world?.stop().finally(() => world.plane.stop()));

  /** Waits until tidegate has measured that much load, so that a lack of action means something. */
  const seesLoad = (app: App, load: number) =>
    app.until(`a load of ${load} to be seen`, async () => {
      const seen = await tidegate.metric('kn_revision_concurrency_stable', app.label);
      return seen !== undefined && Math.abs(seen - load) < 1;
    });

  test.for(['adaptive', 'knative'])(
    '%s: starts, grows, shrinks, sleeps and wakes',
    async (policy) => {
      const name = `${policy}-00001`;
      const annotations = { 'tidegate.dev/policy': policy, metric: 'concurrency' };
      const app = await world.add(name, { demand: 3, annotations });
      await app.until('Serve', () => app.sks?.spec.mode === 'Serve' && app.metric?.status);
      await app.until('Ready', () => app.conditions['Ready'] === 'True');
      expect(app.conditions).toEqual(ALL_TRUE);
      const { apiVersion, kind, metadata, spec, status } = app.autoscaler;
      expect(status).toMatchObject({
        serviceName: name,
        metricsServiceName: `${name}-private`,
        observedGeneration: 1,
      });
      const owner = { apiVersion, kind, name, uid: metadata.uid };
      for (const owned of [app.sks, app.metric]) {
        expect(owned.metadata.labels).toEqual(metadata.labels);
        expect(owned.metadata.ownerReferences).toEqual([
          { ...owner, controller: true, blockOwnerDeletion: true },
        ]);
      }
      expect(app.metric.metadata.annotations).toEqual(metadata.annotations);
      expect(app.sks.metadata.annotations).not.toHaveProperty(['autoscaling.knative.dev/metric']);
      expect(app.sks.spec).toMatchObject({
        objectRef: spec.scaleTargetRef,
        protocolType: 'http1',
        numActivators: 2,
      });
      expect(app.metric.spec).toEqual({
        stableWindow: 6e9,
        panicWindow: 1e9,
        scrapeTarget: `${name}-private`,
      });
      await app.until('a ready Metric', () => app.metric.status.conditions[0].status === 'True');

      app.model.demand = 43;
      await app.settlesAt(5);
      app.model.demand = 13;
      await app.settlesAt(2);
      app.model.demand = 0;
      await app.settlesAt(0);
      expect(app.sks.spec.mode).toBe('Proxy');
      expect(app.conditions).toMatchObject({
        Active: 'False/NoTraffic',
        Ready: 'False/NoTraffic',
        ScaleTargetInitialized: 'True',
      });

      app.model.demand = 3;
      await app.until('to wake', () => app.conditions['Ready'] === 'True');
      expect(app.conditions).toEqual(ALL_TRUE);
      expect(app.autoscaler.status.conditions.map((c: any) => c.type)).toEqual(
        Object.keys(ALL_TRUE),
      );
    },
  );

  test('the last pod stays until requests really pass through the activator', async () => {
    const app = await world.add('stuck-00001', { demand: 3 });
    await app.until('Serve', () => !app.model.proxied);
    app.model.routingStuck = true;
    app.model.demand = 0;
    await app.until('Proxy to be asked for', () => app.conditions['Active'] === 'False/NoTraffic');
    // Revisions that start later and reach zero show that the waits alone have run out.
    for (const name of ['later-00001', 'later-00002']) {
      const later = await world.add(name, { annotations: STOCK_POLICY });
      await later.settlesAt(0);
    }
    expect(app.replicas).toBe(1);
    app.model.routingStuck = false;
    await app.settlesAt(0);
  });

  test('other classes are left alone', async () => {
    const annotations = { class: 'hpa.autoscaling.knative.dev', 'min-scale': '5' };
    const other = await world.add('hpa-00001', { replicas: 2, demand: 90, annotations });
    const ours = await world.add('kpa-00001', { demand: 23 });
    await ours.settlesAt(3);
    expect(other.counts).toEqual([2]);
    expect(world.writesOf('controller').filter(({ uri }) => uri.includes('hpa-00001'))).toEqual([]);
    expect([other.sks, other.metric, other.autoscaler.status]).toEqual(Array(3).fill(undefined));
  });

  test('initial scale 0 becomes ready without a pod, and wakes', async () => {
    const annotations = { 'initial-scale': '0' };
    const app = await world.add('lazy-00001', { replicas: 0, annotations });
    await app.until('a service name', () => app.autoscaler.status?.serviceName);
    // Without this condition in the same write, Knative would fail the Revision.
    expect(app.conditions).toMatchObject({ ScaleTargetInitialized: 'True' });
    await app.until('inactive', () => app.conditions['Active'] === 'False/NoTraffic');
    expect(app.counts).toEqual([0]);
    app.model.demand = 3;
    await app.settlesAt(1);
  });

  test('rps is sized by its own target', async () => {
    const annotations = { metric: 'rps', target: '20', 'target-utilization-percentage': '100' };
    const app = await world.add('rps-00001', { concurrency: 0, demand: 70, annotations });
    await app.settlesAt(4);
    expect(await tidegate.metric('kn_revision_rps_target_per_second', app.label)).toBe(20);
  });

  test('bounds hold, and an unreachable revision drops its minimum', async () => {
    const annotations = { minScale: '2', maxScale: '3' };
    const app = await world.add('bounded-00001', { demand: 90, annotations });
    await app.settlesAt(3);
    app.model.demand = 0;
    await app.settlesAt(2);
    expect(Math.max(...app.counts)).toBe(3);
    const at = path('podautoscalers', 'apps', 'bounded-00001');
    await world.plane.admin.merge(at, { spec: { reachability: 'Unreachable' } });
    await app.settlesAt(0);
    expect(app.autoscaler.status.observedGeneration).toBe(2);
  });

  test('a repeated burst finds its pods warm, where the stock policy has let them go', async () => {
    const adaptive = await world.add('bursts-00001', { demand: 3 });
    const stock = await world.add('bursts-00002', { demand: 3, annotations: STOCK_POLICY });
    const setDemand = (demand: number) => (adaptive.model.demand = stock.model.demand = demand);
    await Promise.all([adaptive.settlesAt(1), stock.settlesAt(1)]);
    setDemand(58);
    await Promise.all([adaptive.settlesAt(6), stock.settlesAt(6)]);
    // Each burst comes once the stock policy is back at one pod. The first gaps teach the backoff.
    let warm = false;
    for (let burst = 0; burst < 6 && !warm; burst++) {
      await seesLoad(adaptive, 58);
      const since = adaptive.counts.length - 1;
      setDemand(3);
      await Promise.all([seesLoad(adaptive, 3), stock.settlesAt(1)]);
      setDemand(58);
      await Promise.all([adaptive.settlesAt(6), stock.settlesAt(6)]);
      warm = adaptive.counts.slice(since).every((count) => count >= 6);
    }
    expect(warm).toBe(true);
    expect(await tidegate.metric('tidegate_warm_bursts_total')).toBeGreaterThan(0);
  });

  test('paused freezes the count and pinned sets it, both live', async () => {
    const app = await world.add('incident-00001', { demand: 13 });
    await app.settlesAt(2);
    await app.annotate({ 'tidegate.dev/paused': 'true' });
    const paused = () => tidegate.metric('tidegate_revisions', 'reason="paused"');
    await app.until('the pause', paused);
    const { counts } = app;
    app.model.demand = 33;
    await seesLoad(app, 33);
    expect(app.counts).toEqual(counts);
    await app.annotate({ 'tidegate.dev/paused': null, 'tidegate.dev/pinned-replicas': '7' });
    await app.settlesAt(7);
    await app.annotate({ 'tidegate.dev/pinned-replicas': null });
    await app.settlesAt(4);
  });

  test('a bad ConfigMap value is reported and costs only its own key', async () => {
    const { admin } = world.plane;
    const app = await world.add('config-00001', { concurrency: 0, demand: 30 });
    await app.settlesAt(1);
    const data = { 'stable-window': '1 minute', 'container-concurrency-target-default': '12' };
    await admin.merge(path('configmaps', SYSTEM, 'config-autoscaler'), { data });
    await app.settlesAt(3);
    expect(app.metric.spec.stableWindow).toBe(6e9);
    const event = await until('an Event', async () => {
      const { items } = await admin.get(path('events', SYSTEM));
      return items.find((item: any) => item.involvedObject.name === 'config-autoscaler');
    });
    expect(event.type).toBe('Warning');
    expect(event.message).toMatch(/stable-window.*1 minute/);
    expect(tidegate.output).toMatch(/stable-window.*1 minute/);
  });

  test('a PodAutoscaler made again under its name starts afresh', async () => {
    const { admin } = world.plane;
    const app = await world.add('again-00001', { demand: 23 });
    await app.settlesAt(3);
    const { apiVersion, kind, metadata, spec } = app.autoscaler;
    const { name, labels, annotations } = metadata;
    await admin.delete(path('podautoscalers', 'apps', name));
    const draft = { apiVersion, kind, metadata: { name, labels, annotations }, spec };
    const { uid } = (await admin.create(path('podautoscalers', 'apps'), draft)).metadata;
    await app.until('NotOwned', () => app.conditions['Active'] === 'False/NotOwned');

    // Now the garbage collector removes what the old one owned.
    await admin.delete(path('serverlessservices', 'apps', name));
    await admin.delete(path('metrics', 'apps', name));
    await app.until('Ready', () => app.conditions['Ready'] === 'True');
    await app.until('new objects', () =>
      [app.sks, app.metric].every((owned) => owned?.metadata.ownerReferences[0].uid === uid),
    );
    expect(app.counts).not.toContain(0);
    app.model.demand = 43;
    await app.settlesAt(5);
  });

  test('a terminating namespace is not hammered, and leaves nothing behind', async () => {
    const { admin } = world.plane;
    await admin.create('/api/v1/namespaces', { metadata: { name: 'doomed' } });
    const doomed = await world.add('doomed-00001', { namespace: 'doomed', demand: 3 });
    await doomed.until('Ready', () => doomed.conditions['Ready'] === 'True' && doomed.metric);
    await admin.delete('/api/v1/namespaces/doomed');
    await admin.delete(path('serverlessservices', 'doomed'));
    await admin.delete(path('metrics', 'doomed'));
    const refused = () =>
      world.writesOf('controller').filter((c) => c.status === 403 && c.uri.includes('/doomed/'));
    await until('a refused write', () => refused().length > 0);

    const bystander = await world.add('bystander-00001');
    await bystander.settlesAt(0);
    // Retries without a backoff would be hundreds by now.
    expect(refused().length).toBeLessThan(40);
    expect(await tidegate.metrics()).toContain(doomed.label);
    world.cluster.remove(doomed.model);
    await until('its series to go', async () => !(await tidegate.metrics()).includes(doomed.label));
  });
});
