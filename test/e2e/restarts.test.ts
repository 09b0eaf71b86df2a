// tidegate, its peer or the API server goes away and comes back.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { WebSocket } from 'ws';
import { CONTROL_PLANE_TOOLS } from '../support/control-plane.ts';
import { freePort, isRunning, until } from '../support/processes.ts';
import { toolsFor } from '../support/tools.ts';
import { path } from '../support/mirror.ts';
import { SLOW, useControlPlane } from './support/suite.ts';
import { SYSTEM, type World } from './support/world.ts';

const tools = await toolsFor('the end-to-end tests', CONTROL_PLANE_TOOLS);

async function leaseHolder({ plane }: World): Promise<string> {
  const lease = await plane.admin.find(path('leases', SYSTEM, 'autoscaler-bucket-00-of-01'));
  return lease?.spec.holderIdentity ?? '';
}

describe.skipIf(!tools)('restarts', SLOW, () => {
  const newWorld = useControlPlane();

  test('taking over a steady cluster writes nothing', async () => {
    const world = await newWorld();
    const first = await world.connect(await world.run());
    const busy = await world.add('busy-00001', { replicas: 3, demand: 23 });
    const asleep = await world.add('asleep-00001');
    await Promise.all([busy.settlesAt(3), asleep.settlesAt(0)]);
    await asleep.until('its route to be reported', () => asleep.conditions['SKSReady'] !== 'True');
    // A late report can put the activator back in the path for one stable window.
    await busy.until('to be served directly', () => !busy.model.proxied);
    await sleep(2000); // For the status writes that follow a change of route.
    expect(await first.stop()).toBe(0);
    expect(await leaseHolder(world)).toBe('');

    // The bucket's Service follows the Lease to the new pod.
    const writes = () => world.writesOf('controller').filter(({ uri }) => !uri.includes(SYSTEM));
    const before = writes().length;
    const second = await world.connect(await world.run());
    await until('the hold after a takeover to end', () =>
      second.metric('tidegate_revisions', 'reason="follows-load"'),
    );
    expect(writes().slice(before)).toEqual([]);
    asleep.model.demand = 3;
    await asleep.settlesAt(1);
  });

  test('after a restart between two learned bursts, the next finds its pods warm', async () => {
    const world = await newWorld();
    const first = await world.connect(await world.run());
    const annotations = {
      'tidegate.dev/warm-budget-percentage': '2000',
      'tidegate.dev/max-hold': '5m',
    };
    const app = await world.add('learned-00001', { annotations });
    const burst = async (pods: number) => {
      app.model.demand = 43;
      await app.settlesAt(pods);
      // A burst that ends as its pods turn ready is never measured on all of them.
      await sleep(6000);
      app.model.demand = 0;
    };
    await burst(5);
    // The gap that is learned: about four windows.
    await app.settlesAt(0);
    await sleep(8000);
    await burst(5);
    const from = app.counts.length;
    await app.until(
      'what was learned to be stored',
      () => app.metric?.metadata.annotations?.['tidegate.dev/learned'],
    );
    await first.stop();

    const second = await world.connect(await world.run());
    await until('the restored backoff', () =>
      second.metric('tidegate_revisions', 'reason="backoff"'),
    );
    // Outlasts the takeover hold, and fills the new window: a burst is load above its mean.
    await sleep(7000);
    app.model.demand = 43;
    await until('a warm burst', () => second.metric('tidegate_warm_bursts_total'));
    expect(app.counts.slice(from).filter((count) => count < 5)).toEqual([]);
  });

  test('a standby forwards reports, and takes over on SIGTERM', async () => {
    const world = await newWorld();
    // The replicas share an address, so each is told the other's port.
    const ports = [await freePort(), await freePort()];
    const replica = (own: number) =>
      world.run({ statsPort: ports[own], flags: [`--peer-port=${ports[1 - own]}`] });
    const leader = await replica(0);
    await until('a leader', async () => (await leaseHolder(world)) === 'autoscaler-0_127.0.0.1');
    const standby = await world.connect(await replica(1));

    // With the activator always in the path nothing is scraped: only forwarding can wake this one.
    const annotations = { 'initial-scale': '0', 'target-burst-capacity': '-1' };
    const app = await world.add('shared-00001', { replicas: 0, annotations });
    await app.until('inactive', () => app.conditions['Active'] === 'False/NoTraffic');
    app.model.demand = 23;
    await app.settlesAt(3);
    expect(await standby.metrics()).not.toContain(app.label);

    const socket = new WebSocket(`ws://127.0.0.1:${leader.statsPort}`);
    await once(socket, 'open');
    const before = app.counts.length;
    const [[closeCode], exitCode] = await Promise.all([once(socket, 'close'), leader.stop()]);
    expect({ closeCode, exitCode }).toEqual({ closeCode: 1012, exitCode: 0 });
    expect(await leaseHolder(world)).not.toContain('autoscaler-0');
    await until('a new leader', async () => (await leaseHolder(world)).startsWith('autoscaler-1_'));
    app.model.demand = 43;
    await app.settlesAt(5);
    expect(app.counts.slice(before).filter((count) => count < 3)).toEqual([]);
  });

  test('it outlives the API server, stays healthy, and catches up', async () => {
    const world = await newWorld();
    const tidegate = await world.connect(await world.run());
    const app = await world.add('steady-00001', { replicas: 3, demand: 23 });
    await app.settlesAt(3);
    const before = app.counts.length;

    await world.plane.stopApiServer();
    app.model.demand = 43;
    try {
      await until(
        'failed calls',
        async () => (await tidegate.metric('tidegate_api_failures_total'))! > 9,
      );
      expect([await tidegate.probe('/'), await tidegate.probe('/healthz')]).toEqual([200, 200]);
    } finally {
      await world.plane.startApiServer();
    }
    const later = await world.add('later-00001', { demand: 13 });
    await Promise.all([app.settlesAt(5), later.settlesAt(2)]);
    expect(app.counts.slice(before).filter((count) => count < 3)).toEqual([]);
    expect(isRunning(tidegate.child)).toBe(true);
  });
});
