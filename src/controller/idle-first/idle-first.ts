// Before a scale-down, sets pods' deletion costs so that Kubernetes removes the idle ones.
import { setMaxListeners } from 'node:events';
import type { Reading } from '../../autoscaler/load/meter.ts';
import type { Plan } from '../../autoscaler/plan.ts';
import type { KubeApi } from '../../kube/api.ts';
import { isRbacDenial } from '../../kube/missing-access.ts';
import { pathOf, PODS } from '../../kube/resources.ts';
import { DELETION_COST, OWN_DELETION_COST, type PodView } from '../../kube/views.ts';
import { sleep } from '../../runtime/clock.ts';
import type { LabelledCounter } from '../../runtime/metrics.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import type { Scraper } from '../../scraper/scraper.ts';
import { patchOf } from '../patch.ts';
import type { Workload } from '../workload.ts';
import { type CostChange, costChanges } from './costs.ts';
import { surveyPods } from './survey.ts';

const MAX_DELAY_MS = 1900; // Test: idle-first.test.ts "2 s at most"
// The ReplicaSet controller has a watch of its own on pods, which must show the costs first.
const SETTLE_MS = 100;
// A scale-down that has not been applied by then is ranked again.
const VALID_MS = 10_000;
// Requests are long if, over the last few seconds, they lasted this many on average.
const LONG = { seconds: 3, meanSeconds: 5 }; // Test: idle-first.test.ts "short requests"
const MAX_WRITES = 32;
const MAX_RUNNING = 32; // Test: idle-first.test.ts "many scale-downs at once"
// Each refusal is a line in the audit log, and a role may lack the right for good.
const REFUSED_RETRY_MS = 600_000; // Test: idle-first.test.ts "without the right"

const OUTCOMES = ['marked', 'not-needed', 'failed', 'skipped'] as const;

export interface Ranking {
  readonly at: number;
  readonly outcome: (typeof OUTCOMES)[number];
  /** The pods whose cost was written. */
  readonly written: number;
  /** Why it failed or was skipped. */
  readonly cause: string;
}

interface State {
  /** For each of the last few seconds, its requests in flight beyond what short ones explain. */
  readonly surpluses: number[];
  /** The last of those seconds, and how many there have been. */
  second: number;
  count: number;
  /** For the scale-down from this many replicas. */
  run: { readonly from: number; readonly startedAt: number; running: boolean } | undefined;
  last: Ranking | undefined;
}

export interface IdleFirstOptions {
  readonly api: KubeApi;
  readonly scraper: Scraper;
  writeSignal(key: string): AbortSignal | undefined;
  mark(key: string): void;
}

/** By Little's law, the mean duration is the requests in flight over the arrivals. */
const surplusOf = ({ concurrency, requests }: Reading): number =>
  concurrency >= 0.5 ? concurrency - LONG.meanSeconds * requests : -Infinity;

const hasLongRequests = ({ surpluses }: State): boolean => surpluses.reduce((a, b) => a + b) >= 0;

const createState = (): State => ({
  surpluses: Array<number>(LONG.seconds).fill(-Infinity),
  second: 0,
  count: 0,
  run: undefined,
  last: undefined,
});

export class IdleFirst {
  readonly #runtime: Runtime;
  readonly #options: IdleFirstOptions;
  readonly #outcomes: LabelledCounter<Ranking['outcome']>;
  readonly #states = new WeakMap<Workload, State>();
  readonly #running = new Set<Promise<void>>();
  #refusedUntil = 0;

  constructor(runtime: Runtime, options: IdleFirstOptions) {
    this.#runtime = runtime;
    this.#options = options;
    this.#outcomes = runtime.metrics.counterBy({
      name: 'tidegate_idle_first_total',
      help: 'Scale-downs under long requests, by whether pods were marked so that idle ones go first.',
      label: 'outcome',
      values: OUTCOMES,
    });
  }

  /** Call for each plan. True while its scale-down waits for the pods to be marked. */
  delays(workload: Workload, { replicas: to }: Plan, now: number): boolean {
    const { settings, objects, memory } = workload;
    const from = objects.deployment?.replicas ?? 0;
    if (from < 2 || settings.idleFirst === 'false' || settings.plain || !memory) return false;
    let state = this.#states.get(workload);
    if (!state) this.#states.set(workload, (state = createState()));
    const { second, reading } = memory.load;
    if (reading.known && state.second !== second) {
      state.second = second;
      state.surpluses[state.count++ % LONG.seconds] = surplusOf(reading);
    }
    // Pods that are not ready go first, whatever their cost.
    if (!to || to >= Math.min(from, objects.pods.ready)) return false;
    const { run } = state;
    if (run?.running || (run?.from === from && now < run.startedAt + VALID_MS)) return run.running;
    if (settings.idleFirst === 'auto' && !hasLongRequests(state)) return false;
    return this.#start(workload, state, from, now);
  }

  lastRanking(workload: Workload): Ranking | undefined {
    return this.#states.get(workload)?.last;
  }

  /** Resolves once the Leases have been given up, which aborts every ranking. */
  async stop(): Promise<void> {
    await Promise.all(this.#running);
  }

  #start(workload: Workload, state: State, from: number, now: number): boolean {
    const lease = this.#options.writeSignal(workload.key);
    if (!lease) return false;
    const run: State['run'] = { from, startedAt: now, running: false };
    state.run = run;
    const finish = (ranking: Omit<Ranking, 'at'>): void => {
      run.running = false;
      state.last = { at: now, ...ranking };
      this.#outcomes.add(ranking.outcome);
    };
    const refused = now < this.#refusedUntil;
    if (refused || this.#running.size >= MAX_RUNNING) {
      const cause = refused ? 'tidegate may not patch pods' : 'too many scale-downs ran at once';
      finish({ outcome: 'skipped', written: 0, cause });
      return false;
    }
    run.running = true;
    const deadline = new AbortController();
    setMaxListeners(0, deadline.signal);
    const abort = (): void => deadline.abort();
    const timer = this.#runtime.clock.after(MAX_DELAY_MS, abort);
    lease.addEventListener('abort', abort);
    const task = this.#rank(workload, deadline.signal).then((ranking) => {
      timer.cancel();
      lease.removeEventListener('abort', abort);
      this.#running.delete(task);
      finish(ranking);
      this.#options.mark(workload.key);
    });
    this.#running.add(task);
    return true;
  }

  async #rank(workload: Workload, signal: AbortSignal): Promise<Omit<Ranking, 'at'>> {
    const { clock } = this.#runtime;
    const { api, scraper } = this.#options;
    const loads = await surveyPods(clock, scraper, workload, signal);
    if (loads.size === 0) return { outcome: 'failed', written: 0, cause: 'no pod answered' };
    const { readyPods } = workload.objects.pods;
    const removed = readyPods.length - (workload.plan?.replicas ?? Infinity);
    const changes = costChanges(readyPods, loads, removed).slice(0, MAX_WRITES);
    if (changes.length === 0) return { outcome: 'not-needed', written: 0, cause: '' };
    const results = await Promise.all(
      changes.map((change) =>
        api.call({
          // Not the scale lane, whose room is for wake-ups.
          lane: 'status',
          method: 'PATCH',
          path: pathOf(PODS, change.pod.namespace, change.pod.name),
          body: costPatch(change),
          signal,
          guard: () => this.#options.writeSignal(workload.key) !== undefined,
          feature: 'removing idle pods first',
        }),
      ),
    );
    const written = results.filter(({ ok }) => ok).length;
    if (written > 0) await sleep(clock, SETTLE_MS, signal);
    const failure = results.find((result) => !result.ok);
    if (!failure) return { outcome: 'marked', written, cause: '' };
    if (isRbacDenial(failure.status, failure.message))
      this.#refusedUntil = clock.now() + REFUSED_RETRY_MS;
    return {
      outcome: 'failed',
      written,
      cause: signal.aborted ? 'it took too long' : failure.message,
    };
  }
}

/** It fails if someone else has set a cost since our copy of the pod. */
function costPatch({ pod, cost }: CostChange<PodView>): object[] {
  const value = String(cost);
  const path = '/metadata/annotations';
  if (!pod.annotated) {
    const both = { [DELETION_COST]: value, [OWN_DELETION_COST]: value };
    return patchOf(pod, { op: 'test', path, value: null }, { op: 'add', path, value: both });
  }
  const pathTo = (key: string): string => `${path}/${key.replace('/', '~1')}`;
  const known = pod.deletionCost ? String(pod.deletionCost.value) : null;
  return patchOf(
    pod,
    { op: 'test', path: pathTo(DELETION_COST), value: known },
    { op: 'add', path: pathTo(DELETION_COST), value },
    { op: 'add', path: pathTo(OWN_DELETION_COST), value },
  );
}
