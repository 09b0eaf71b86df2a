// The measurements. Each returns figures, and checks that the autoscaler did the work.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Revision } from '../../src/sandbox/cluster/revision.ts';
import type { Rig } from './rig.ts';

export type Figures = Record<string, number>;
export type Scenario = (rig: Rig, revisions: number) => Promise<Figures>;

/** With no burst capacity a revision leaves the activator, and its pods are scraped. */
const DIRECT = { 'target-burst-capacity': '0' };
// Longer than the default stable window, so that windows are full and start-up panic is over.
const WARM_UP_MS = 65_000;
// About three checks of pods behind the activator.
const STEADY_SECONDS = 30;
const STEADY_PODS = 3;

const servedByOnePod = (app: Revision): boolean =>
  app.replicas === 1 && app.ready.length === 1 && app.condition('Ready') === 'True' && !app.proxied;

export function quantile(values: readonly number[], q: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted[Math.min(sorted.length - 1, Math.floor(q * sorted.length))] ?? NaN;
}

/** Revisions serve, go to zero, and are then woken one at a time. */
export const wake: Scenario = async (rig, revisions) => {
  await rig.install({
    'config-autoscaler': { 'stable-window': '6s', 'scale-to-zero-grace-period': '6s' },
  });
  await rig.boot();
  const apps = await rig.add(revisions, { demand: 5, annotations: DIRECT });
  await rig.need('all are served directly', 120, () => apps.every(servedByOnePod));
  for (const app of apps) app.demand = 0;
  await rig.need('all reach zero', 180, () => apps.every((app) => app.replicas === 0));
  rig.check('writes stop at zero', await rig.quiet(60));

  const waitsMs: number[] = [];
  for (const app of apps) {
    const startMs = performance.now();
    app.demand = 1;
    await rig.need('a request wakes it', 30, () => servedByOnePod(app));
    waitsMs.push(rig.msToReach(app, 1, startMs));
    // Lets its last writes pass, and refills a client-side rate limit, before the next wake.
    await sleep(700);
  }
  return {
    medianMs: quantile(waitsMs, 0.5),
    fastestMs: Math.min(...waitsMs),
    slowestMs: Math.max(...waitsMs),
  };
};

/** Many revisions at zero get their first request in the same instant. */
export const wakeStorm: Scenario = async (rig, revisions) => {
  await rig.install({
    'config-autoscaler': { 'allow-zero-initial-scale': 'true', 'initial-scale': '0' },
  });
  const apps = await rig.add(revisions, { replicas: 0 });
  const timeWakes = async (wakeAll: () => unknown): Promise<number[]> => {
    const startMs = performance.now();
    await wakeAll();
    await rig.need('all wake', 300, () => apps.every((app) => app.replicas > 0));
    return apps.map((app) => rig.msToReach(app, 1, startMs) / 1000);
  };
  // The same patches without an autoscaler. The first round only opens the connections.
  await rig.scale(apps, 0);
  const direct = await timeWakes(() => rig.scale(apps, 1));
  await rig.need('their pods start', 300, () => apps.every((app) => app.ready.length > 0));
  await rig.scale(apps, 0);
  await rig.need('their pods end', 300, () => apps.every((app) => app.pods.length === 0));
  await sleep(3000);
  await rig.mirror.flush();

  await rig.boot();
  await rig.need('all are inactive', 600, () =>
    apps.every((app) => app.condition('Active') === 'False'),
  );
  rig.check('writes stop at zero', await rig.quiet(300));

  const waits = await timeWakes(() => apps.forEach((app) => (app.demand = 1)));
  return {
    p50Seconds: quantile(waits, 0.5),
    p99Seconds: quantile(waits, 0.99),
    directP99Seconds: quantile(direct, 0.99),
  };
};

/** Load steps from one pod's worth to a hundred, on default settings, in one revision at a time. */
export const spike: Scenario = async (rig, revisions) => {
  await rig.install();
  await rig.boot();
  const apps = await rig.add(revisions, { demand: 5, annotations: DIRECT });
  await rig.need('all are served directly', 60, () => apps.every(servedByOnePod));
  const first: number[] = [];
  const full: number[] = [];
  for (const app of apps) {
    // Fills the panic window, and meets the two-second decisions at another phase each time.
    await sleep(7700);
    const startMs = performance.now();
    app.demand = 697;
    await rig.need('the spike gets 90 pods', 150, () => app.ready.length >= 90);
    first.push(rig.msToReach(app, 2, startMs) / 1000);
    full.push(rig.msToReach(app, 90, startMs) / 1000);
  }
  return {
    firstStepSeconds: quantile(first, 0.5),
    to90PodsSeconds: quantile(full, 0.5),
    peakPods: Math.max(...apps.flatMap((app) => rig.history(app).map(({ replicas }) => replicas))),
  };
};

interface SteadyLoad {
  readonly mesh?: 'none' | 'strict';
  /** Each pod's load lies up to this share above or below its mean, anew each second. */
  readonly noise?: number;
  /** The activator stays in the path, as with Knative's default burst capacity. */
  readonly proxied?: boolean;
  /** The revisions are Ready before it starts. Knative's autoscaler adopts three in a second. */
  readonly adopted?: boolean;
}

/** The cost of holding many busy revisions steady. */
export const steady =
  ({ mesh = 'none', noise = 0, proxied = false, adopted = false }: SteadyLoad): Scenario =>
  async (rig, revisions) => {
    const { proxy, subject } = rig;
    const { network } = rig.cluster;
    network.mesh = mesh;
    const mode = mesh === 'strict' ? 'enabled' : 'auto';
    await rig.install({ 'config-network': { 'mesh-compatibility-mode': mode } });
    const apps = await rig.add(revisions, {
      replicas: STEADY_PODS,
      demand: STEADY_PODS * 7 - 3,
      annotations: { ...(proxied ? {} : DIRECT), 'initial-scale': `${STEADY_PODS}` },
    });
    await rig.need('pods start', 300, () => apps.every((app) => app.ready.length === STEADY_PODS));
    await rig.mirror.flush();
    const adoption = (): Promise<number> =>
      rig.need('all are Ready', 1500, () =>
        apps.every((app) => app.condition('Ready') === 'True' && app.proxied === proxied),
      );
    if (adopted) await rig.prepare(() => adoption().then(() => rig.quiet(120)));
    await rig.boot();
    // Knative's autoscaler reroutes revisions that it takes over, and needs ten minutes to undo that.
    const adoptSeconds = adopted ? 0 : await adoption();
    for (const app of apps) app.noise = noise;
    await sleep(WARM_UP_MS);
    await rig.quiet(adopted ? 15 : 120); // One that never settles is measured as it is.

    const read = () => ({
      ...subject.usage(),
      scrapes: network.counts.scrapes,
      ...rig.counts,
      writes: proxy.writes,
    });
    const before = read();
    await sleep(STEADY_SECONDS * 1000);
    const after = read();
    const rate = (key: keyof typeof after): number => (after[key] - before[key]) / STEADY_SECONDS;
    const held = apps.every((app) => app.replicas === STEADY_PODS);
    rig.check('all hold their scale', held);
    rig.check('nothing is written while nothing changes', after.writes === before.writes);
    return {
      adoptSeconds,
      milliCores: rate('cpuMs'),
      rssMiB: after.rssMiB,
      scrapesPerSecond: rate('scrapes'),
      connectionsPerSecond: rate('connections'),
      lookupsPerSecond: rate('lookups'),
      writes: after.writes - before.writes,
    };
  };
