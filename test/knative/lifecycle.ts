// Under tidegate, a Revision becomes Ready, goes to zero, and is woken by a request.
import assert from 'node:assert/strict';
import type { Cluster } from './cluster.ts';
import { Revision } from './revision.ts';

export async function lifecycle(cluster: Cluster): Promise<void> {
  await cluster.install({
    'config-autoscaler': { 'stable-window': '6s', 'scale-to-zero-grace-period': '6s' },
  });
  await cluster.deployAutoscaler('tidegate');
  const activators = await cluster.activatorIps();

  // With no burst capacity it leaves the activator, which must be put back before zero.
  const app = new Revision(cluster, 'hello');
  await app.create({ 'target-burst-capacity': '0' });
  const hasCondition = async (type: 'Ready' | 'Active', status: string): Promise<boolean> =>
    (await app.condition(type)) === status;
  await cluster.step('the Revision is Ready', () => hasCondition('Ready', 'True'));
  await cluster.step('it is scaled to zero', () => app.replicas === 0);
  assert.deepEqual(app.hosts.toSorted(), activators, 'at zero its Service leads to the activators');
  await cluster.step('it has no ready pod', () => app.readyPods === 0);
  await cluster.step('it is inactive', () => hasCondition('Active', 'False'));
  assert.ok(await hasCondition('Ready', 'True'), 'at zero it stays Ready');

  await app.request();
  assert.deepEqual(app.failures, []);
  assert.equal(app.proxied, true, 'the request came through the activator');
  assert.deepEqual(app.history, [1, 0, 1]);
  await cluster.step('one request woke it and was answered', () => hasCondition('Active', 'True'));

  app.raiseLoadTo(6);
  await cluster.step('its pod is reached without the activator', () => app.proxied === false);
  app.raiseLoadTo(20);
  await cluster.step("queue-proxy's figures bring it to 3 pods", () => app.readyPods >= 3);
  await app.stopLoad();
  assert.deepEqual(app.failures, []);
}
