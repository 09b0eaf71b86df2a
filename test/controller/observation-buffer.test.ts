import { expect, test } from 'vitest';
import { Account, type Observation } from '../../src/controller/accounting/account.ts';
import { ObservationBuffer } from '../../src/controller/accounting/buffer.ts';
import { seededRandom } from '../../src/runtime/random.ts';
import { settings } from '../status/fixtures.ts';

const SETTINGS = settings({ containerConcurrency: 10, capacityPerPod: 10, target: 7 });
const FIRST: Observation = {
  second: 1000,
  settings: SETTINGS,
  replicas: 2,
  ready: 2,
  concurrency: 10,
  requests: 10,
  known: true,
  isNew: false,
  comparable: true,
  agreed: false,
  warm: undefined,
  pod: { milliCpu: 500, gpus: 1 },
};

test.each([1, 2, 3, 4, 5, 6])('buffering changes no figure of an account (seed %i)', (seed) => {
  const random = seededRandom(seed);
  const upTo = (most: number) => Math.floor(random() * (most + 1));
  const changes: (() => Partial<Observation>)[] = [
    () => ({ replicas: 1 + upTo(5) }),
    () => ({ ready: 1 + upTo(5) }),
    () => ({ known: random() < 0.8 }),
    () => ({ comparable: random() < 0.8 }),
    () => ({ warm: random() < 0.5 ? { pods: 1 + upTo(1), kind: 'hold' } : undefined }),
    () => ({ pod: { milliCpu: 100 * upTo(9), gpus: upTo(2) } }),
    () => ({ settings: { ...SETTINGS, target: 3 + upTo(6) } }),
  ];
  const create = () => new Account(FIRST, seed % 2 === 0, () => {});
  const [plain, buffer] = [create(), new ObservationBuffer(create(), FIRST.second, seed)];

  let next = FIRST;
  for (let step = 1; step <= 1500; step++) {
    // A second may have several observations, or none.
    const load = { second: next.second + upTo(2), concurrency: upTo(40), requests: upTo(40) };
    const change = changes[upTo(60)]?.();
    next = { ...next, ...load, ...change };
    plain.observe(next);
    if (change || !buffer.addLoad(next.second, next.concurrency, next.requests)) buffer.add(next);
    if (step % 500 > 0) continue;
    const figures = plain.read('all', next.second * 1000);
    expect(figures.knativePodSeconds).toBeGreaterThan(step / 2);
    expect(buffer.drain().read('all', next.second * 1000)).toEqual(figures);
  }
});
