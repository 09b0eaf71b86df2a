import type { RevisionOptions } from '../../src/sandbox/cluster/cluster.ts';
import type { Revision } from '../../src/sandbox/cluster/revision.ts';
import type { Replica } from '../support/replica.ts';
import { QUICK, World } from '../support/world.ts';

export const DIRECT = { 'target-burst-capacity': '0' };
export const MINUTE = 60_000;
export const POLICIES = ['adaptive', 'knative'];

/** One replica, and one revision that has settled on `pods` and outlived its first window. */
export async function running(pods: number, options: RevisionOptions = {}, config = QUICK as {}) {
  const world = new World({ config });
  const replica = world.start();
  const shop = world.add('shop-00001', { demand: Math.max(0, pods * 7 - 2), ...options });
  await world.advance(3 * MINUTE);
  await world.until(() => world.settled(shop, pods));
  return { world, replica, shop };
}

export const statusOf = (revision: Revision): any => revision.autoscaler?.status;

export const conditionOf = (object: any, type: string) =>
  object?.status?.conditions?.find((condition: any) => condition.type === type);

export const reasonOf = (replica: Replica, revision: Revision) =>
  replica.core.revisions.detail(revision.key)?.reason;

export const eventsOf = (world: World, reason: string): any[] =>
  [...world.store.objects('events').values()].filter((event) => event['reason'] === reason);

export function setSpec(world: World, revision: Revision, spec: object) {
  world.store.update('podautoscalers', revision.key, (pa) => ({
    ...pa,
    spec: { ...pa.spec, ...spec },
  }));
}

export function restart(world: World, replica: Replica) {
  replica.crash();
  return world.start({ name: replica.name });
}
