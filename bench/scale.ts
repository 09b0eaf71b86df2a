// How the controller's cost grows: the built bundle against the embedded cluster.
import { cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Argument, Command } from 'commander';
import type { Cluster } from '../src/sandbox/cluster/cluster.ts';
import type { Mesh } from '../src/sandbox/cluster/network.ts';
import { positiveInteger } from '../test/support/arguments.ts';
import { timeAnswers } from './embedded/responsiveness.ts';
import { table } from './embedded/table.ts';
import { bundleOption, mebibytes, meshOption, Testbed } from './embedded/testbed.ts';

interface Case {
  revisions: number;
  pods: number;
  /** Measures the first list and the time after it. The case is past capacity, so never settles. */
  cold?: boolean;
  /** Each pod's load lies up to half above or below its share, anew each second. */
  noisy?: boolean;
  /** The activator stays in the path, as with Knative's default burst capacity. */
  proxied?: boolean;
  /** Times wake-ups and new revisions under this load, without waiting for it to be adopted. */
  overloaded?: boolean;
}

const CASES: Record<string, Case> = {
  'busy-100': { revisions: 100, pods: 3 },
  'busy-1000': { revisions: 1000, pods: 3 },
  'busy-3000': { revisions: 3000, pods: 3 },
  'noisy-1000': { revisions: 1000, pods: 3, noisy: true },
  'noisy-3000': { revisions: 3000, pods: 3, noisy: true },
  'noisy-5000': { revisions: 5000, pods: 3, noisy: true },
  'noisy-10000': { revisions: 10_000, pods: 3, noisy: true, overloaded: true },
  'proxied-1000': { revisions: 1000, pods: 3, noisy: true, proxied: true },
  'proxied-5000': { revisions: 5000, pods: 3, noisy: true, proxied: true },
  'proxied-10000': { revisions: 10_000, pods: 3, noisy: true, proxied: true },
  'proxied-20000': { revisions: 20_000, pods: 3, noisy: true, proxied: true, overloaded: true },
  'idle-10000': { revisions: 10_000, pods: 0 },
  'wide-5000': { revisions: 1, pods: 5000 },
  'cold-list': { revisions: 5000, pods: 10, cold: true },
};

const ADOPTION_LIMIT_MS = 600_000;
const REACTIONS = 10;

const program = new Command('npm run bench:scale --')
  .description('Measures the built controller against the embedded cluster.')
  .addArgument(new Argument('[cases...]', 'default: all').choices(Object.keys(CASES)))
  .option('--warm <seconds>', 'from adoption to measuring', positiveInteger, 65)
  .option('--seconds <seconds>', 'how long to measure', positiveInteger, 30)
  .option('--shrink <factor>', 'divide each size, for a trial', positiveInteger, 1)
  .option('--one-core', 'confine the controller to one core (Linux)')
  .addOption(meshOption())
  .addOption(bundleOption())
  .parse();
const options = program.opts<{
  warm: number;
  seconds: number;
  shrink: number;
  oneCore?: boolean;
  mesh: Mesh;
  bundle: string;
}>();

function shrunk(size: Case): Case {
  const divided = (count: number) => Math.ceil(count / options.shrink);
  return size.revisions > 1
    ? { ...size, revisions: divided(size.revisions) }
    : { ...size, pods: divided(size.pods) };
}

function populate(cluster: Cluster, { revisions, pods, noisy, proxied }: Case) {
  return Array.from({ length: revisions }, (_, i) => {
    const app = cluster.add(`app${i}-00001`, {
      replicas: pods,
      running: true,
      // A pod aims for seven requests.
      demand: Math.max(0, pods * 7 - 3),
      annotations: { 'target-burst-capacity': proxied ? '211' : '0', 'initial-scale': `${pods}` },
    });
    app.noise = noisy ? 0.5 : 0;
    return app;
  });
}

/** The slowest of several new revisions to be marked Ready, and of as many wake-ups. */
async function timeReactions(testbed: Testbed) {
  const { cluster } = testbed;
  const seconds = async (what: string, done: () => boolean) => {
    const start = performance.now();
    await testbed.until(what, done, ADOPTION_LIMIT_MS);
    return (performance.now() - start) / 1000;
  };
  const [ready, wake] = [[] as number[], [] as number[]];
  for (let i = 0; i < REACTIONS; i++) {
    const idle = cluster.add(`idle${i}-00001`, {
      replicas: 0,
      annotations: { 'initial-scale': '0' },
    });
    const fresh = cluster.add(`new${i}-00001`, { replicas: 1, running: true });
    ready.push(await seconds('a new revision', () => fresh.condition('Ready') === 'True'));
    await seconds('a revision at zero', () => idle.condition('Active') === 'False');
    idle.demand = 1;
    wake.push(await seconds('a wake-up', () => idle.replicas > 0));
  }
  return { 'Slowest wake (s)': Math.max(...wake), 'Slowest Ready (s)': Math.max(...ready) };
}

/** The cost of the time that `work` takes. */
async function cost(testbed: Testbed, work: () => Promise<unknown>) {
  const { counts } = testbed.cluster.network;
  const before = await testbed.read();
  const [scrapes, ownCpu] = [counts.scrapes, process.cpuUsage()];
  await work();
  const after = await testbed.read();
  const { user, system } = process.cpuUsage(ownCpu);
  const seconds = (after.atMs - before.atMs) / 1000;
  return {
    'CPU (millicores)': (after.cpuMs - before.cpuMs) / seconds,
    'RSS (MiB)': mebibytes(after.rss),
    'Loop delay p99 (ms)': after.delayP99Ms,
    'Scrapes/s': (counts.scrapes - scrapes) / seconds,
    // Near 1,000, the cluster is what limits the run.
    'Cluster CPU': (user + system) / 1000 / seconds,
  };
}

async function measure(testbed: Testbed, size: Case) {
  const { cluster } = testbed;
  const apps = populate(cluster, size);
  let rescaled = 0;
  cluster.store.subscribe('deployments', () => rescaled++);
  const started = performance.now();
  const elapsedSeconds = () => (performance.now() - started) / 1000;
  const row = { Revisions: apps.length, Pods: apps.length * size.pods };
  const adoption = async () => {
    const adopted = (app: (typeof apps)[number]) =>
      size.pods > 0
        ? app.condition('Ready') === 'True' && app.proxied === Boolean(size.proxied)
        : app.condition('Active') === 'False';
    const reported = () => cluster.store.objects('metrics').size === apps.length;
    await testbed.until('adoption', () => reported() && apps.every(adopted), ADOPTION_LIMIT_MS);
    return elapsedSeconds();
  };
  await testbed.boot();

  if (size.overloaded) {
    await testbed.until('the caches', async () => (await testbed.get('/readyz')).ok);
    await sleep(options.warm * 1000);
    const reactions = timeReactions(testbed);
    return { ...row, ...(await cost(testbed, () => reactions)), ...(await reactions) };
  }
  if (!size.cold) {
    const adoptedSeconds = await adoption();
    await sleep(options.warm * 1000);
    rescaled = 0;
    const steady = await cost(testbed, () => sleep(options.seconds * 1000));
    return { ...row, 'Adopted (s)': adoptedSeconds, ...steady, 'Scale writes': rescaled };
  }
  const slowest = async (work: Promise<unknown>) => {
    const { pongMs, probeMs } = await timeAnswers(testbed.statsPort, work);
    return Math.max(pongMs, probeMs);
  };
  const listingMs = await slowest(
    testbed.until('the caches', async () => (await testbed.get('/readyz')).ok),
  );
  const listedSeconds = elapsedSeconds();
  const overloaded = cost(testbed, () => sleep(options.seconds * 1000));
  const afterMs = await slowest(overloaded);
  return {
    ...row,
    ...(await overloaded),
    'Scale writes': rescaled,
    'Listed (s)': listedSeconds,
    'Slowest pong or probe while listing (ms)': listingMs,
    'And after (ms)': afterMs,
  };
}

const config = { 'config-autoscaler': { 'allow-zero-initial-scale': 'true' } };
const rows = [];
for (const name of program.args.length > 0 ? program.args : Object.keys(CASES)) {
  console.error(`Running ${name}`);
  const size = shrunk(CASES[name]!);
  try {
    const figures = await Testbed.run({ ...options, config }, (testbed) => measure(testbed, size));
    rows.push({ Case: name, ...figures });
  } catch (error) {
    console.error(`${name} failed: ${(error as Error).message}`);
    process.exitCode = 1;
  }
}
const machine = `${cpus().length} x ${cpus()[0]?.model}`;
if (rows.length > 0) {
  console.log(`Node ${process.version}, ${machine}, mesh ${options.mesh}\n\n${table(rows)}`);
}
