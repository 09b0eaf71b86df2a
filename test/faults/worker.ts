import { parentPort, workerData } from 'node:worker_threads';
import { runSeed } from './seed.ts';

const { seeds, traced } = workerData as { seeds: number[]; traced: boolean };
for (const seed of seeds) parentPort!.postMessage(await runSeed(seed, traced));
