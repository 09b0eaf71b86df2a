// Revisions and pods come and go. Does the controller end as it started?
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import type { Mesh } from '../src/sandbox/cluster/network.ts';
import { positiveInteger } from '../test/support/arguments.ts';
import { table } from './embedded/table.ts';
import { bundleOption, mebibytes, meshOption, Testbed } from './embedded/testbed.ts';

const MAX_HEAP_GROWTH = 0.1;
/** Longer than the controller keeps an idle connection to the API server. */
const REST_LIMIT_MS = 100_000;

const options = new Command('npm run bench:soak --')
  .description('Churns revisions and pods, and checks heap, sockets and series for leaks.')
  .option('--revisions <count>', 'after the warm-up', positiveInteger, 10_000)
  .option('--pods <count>', 'for each revision, each with a new address', positiveInteger, 10)
  .option('--wave <count>', 'revisions alive at a time', positiveInteger, 250)
  .option('--warm <count>', 'waves before the first reading', positiveInteger, 4)
  .addOption(meshOption())
  .addOption(bundleOption())
  .parse()
  .opts<{
    revisions: number;
    pods: number;
    wave: number;
    warm: number;
    mesh: Mesh;
    bundle: string;
  }>();

let serial = 0;

/** Each revision is adopted, scraped and exported before it goes. */
async function wave(testbed: Testbed, size: number) {
  const { cluster } = testbed;
  const apps = Array.from({ length: size }, () =>
    cluster.add(`app${serial++}-00001`, {
      // Namespaces come and go too.
      namespace: `team${Math.floor(serial / 50)}`,
      replicas: options.pods,
      running: true,
      demand: options.pods * 7 - 3,
      annotations: { 'target-burst-capacity': '0', 'initial-scale': `${options.pods}` },
    }),
  );
  const unscraped = new Set(apps);
  cluster.network.fault = ({ revision }) => void unscraped.delete(revision);
  await testbed.until(
    'a wave to be scraped',
    () => unscraped.size === 0 && apps.every((app) => app.condition('Ready') === 'True'),
  );
  // A few more rounds, in which routes are tested and more pods are dialled.
  await sleep(2000);
  const { length: series } = await testbed.series();
  const sockets = testbed.openSockets();
  for (const app of apps) cluster.remove(app);
  return { series, sockets };
}

/** Waits until the last wave is gone and the idle connections have closed, and takes a reading. */
async function rest(testbed: Testbed, idleApiSockets: number) {
  const { cluster } = testbed;
  await testbed.until('the last pods to go', () => cluster.store.objects('pods').size === 0);
  const deadline = performance.now() + REST_LIMIT_MS;
  const busy = () => testbed.openSockets().pods > 0 || testbed.openSockets().api > idleApiSockets;
  do await sleep(3000);
  while (busy() && performance.now() < deadline);
  const { length: series } = await testbed.series();
  const { heapUsed, rss } = await testbed.read({ collect: true });
  return { heapUsed, rss, series, sockets: testbed.openSockets() };
}

async function soak(testbed: Testbed) {
  const { cluster } = testbed;
  await testbed.boot();
  await testbed.until('the Lease', () => cluster.store.objects('endpointslices').size > 0);
  const idleApiSockets = testbed.openSockets().api;
  for (let i = 0; i < options.warm; i++) await wave(testbed, options.wave);
  const start = await rest(testbed, idleApiSockets);

  const podsBefore = cluster.podsStarted;
  let busy;
  for (let done = 0; done < options.revisions; done += options.wave) {
    busy = await wave(testbed, Math.min(options.wave, options.revisions - done));
    console.error(`${Math.min(options.revisions, done + options.wave)} revisions`);
  }
  const end = await rest(testbed, start.sockets.api);
  return { start, busy: busy!, end, pods: cluster.podsStarted - podsBefore };
}

const { start, busy, end, pods } = await Testbed.run(options, soak);
const counts = ({ sockets, series }: typeof busy) => ({
  'Sockets to pods': sockets.pods,
  'Sockets to the API server': sockets.api,
  Series: series,
});
const memory = ({ heapUsed, rss }: typeof start) => ({
  'Heap after GC (MiB)': mebibytes(heapUsed),
  'RSS (MiB)': mebibytes(rss),
});
const growth = end.heapUsed / start.heapUsed - 1;
console.log(`${options.revisions} revisions and ${pods} pods, mesh ${options.mesh}\n`);
console.log(
  table([
    { When: 'warm start', ...counts(start), ...memory(start) },
    { When: 'in the last wave', ...counts(busy) },
    { When: 'end', ...counts(end), ...memory(end) },
  ]),
);
console.log(`\nThe heap changed by ${(growth * 100).toFixed(1)} %.`);

const leaks = Object.entries({
  heap: growth > MAX_HEAP_GROWTH,
  sockets: end.sockets.pods > 0 || end.sockets.api > start.sockets.api,
  series: end.series > start.series,
}).flatMap(([what, leaked]) => (leaked ? [what] : []));
if (leaks.length > 0) {
  console.error(`Not back at the start: ${leaks.join(', ')}`);
  process.exitCode = 1;
}
