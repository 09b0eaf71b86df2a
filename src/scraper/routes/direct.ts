import { backoffMs } from '../../runtime/backoff.ts';
import type { RevisionDeps } from '../deps.ts';
import { GROUPS, hasSamePods, MAX_SAMPLE, NO_PODS, type PodSet, sampleSizeOf } from '../pod-set.ts';
import type { ReadyPod } from '../target.ts';
import { Connection } from './connection.ts';
import type { Progress, Route } from './route.ts';

// The wait before a failing pod is asked again. Meanwhile it counts as the mean of the others.
const POD_BACKOFF = { firstMs: 1000, maxMs: 10_000 }; // Test: "a failing pod is asked rarely"

type Rotation = { readonly pods: readonly ReadyPod[]; index: number };

/** Dials pod IPs in rotation, and keeps one connection to each. */
export class DirectRoute implements Route {
  readonly #deps: RevisionDeps;
  readonly #connections = new Map<string, Connection>();
  readonly #failing = new Map<string, { failures: number; retryAt: number }>();
  #podSet = NO_PODS;
  #rotations: Rotation[] = [];

  constructor(deps: RevisionDeps) {
    this.#deps = deps;
  }

  get sampleSize(): number {
    return sampleSizeOf(this.reachablePods);
  }

  get reachablePods(): number {
    return this.#podSet.byName.size;
  }

  get silentPods(): number {
    let overdue = 0;
    for (const [pod, { busy }] of this.#connections) if (busy && !this.#failing.has(pod)) overdue++;
    return this.#failing.size + overdue;
  }

  setPods(podSet: PodSet): void {
    const { byName } = podSet;
    for (const [pod, connection] of this.#connections) {
      if (byName.get(pod)?.ip === this.#podSet.byName.get(pod)?.ip) continue;
      connection.close();
      this.#connections.delete(pod);
    }
    for (const pod of this.#failing.keys()) if (!byName.has(pod)) this.#failing.delete(pod);
    const groups = GROUPS.map((group) => podSet[group]).filter((pods) => pods.length > 0);
    // A sample takes from each group in turn, since their load may differ.
    if (byName.size > MAX_SAMPLE) this.#rotations = groups.map((pods) => ({ pods, index: 0 }));
    else if (!hasSamePods(podSet, this.#podSet))
      this.#rotations = [{ pods: groups.flat(), index: 0 }];
    this.#podSet = podSet;
  }

  next({ heard, asked }: Progress): Connection | undefined {
    const [rotations, held] = [this.#rotations, this.#connections];
    for (let i = 0; i < rotations.length; i++) {
      const rotation = rotations[(asked + i) % rotations.length];
      const pod = rotation && this.#nextPod(rotation, heard);
      if (!pod) continue;
      if (!held.has(pod.name)) held.set(pod.name, new Connection(this.#deps, pod, held.size));
      return held.get(pod.name);
    }
    return undefined;
  }

  release({ dialled, closed }: Connection, pod: string | undefined): void {
    if (dialled === undefined) return;
    if (closed) this.#connections.delete(dialled);
    if (pod !== undefined) return void this.#failing.delete(dialled);
    const { clock, random } = this.#deps;
    const failures = (this.#failing.get(dialled)?.failures ?? 0) + 1;
    const retryAt = clock.now() + backoffMs(failures, POD_BACKOFF, random);
    this.#failing.set(dialled, { failures, retryAt });
  }

  /** Whether this connection's pod failed last time, so that no round should wait for it. */
  isFailing({ dialled }: Connection): boolean {
    return dialled !== undefined && Boolean(this.#failing.get(dialled)?.failures);
  }

  /** When all pods fail, the revision backs off instead. Each counts as silent until it answers. */
  resetBackoffs(): void {
    for (const pod of this.#failing.keys()) this.#failing.set(pod, { failures: 0, retryAt: 0 });
  }

  close(): void {
    if (this.#connections.size === 0) return;
    for (const connection of this.#connections.values()) connection.close();
    this.#connections.clear();
  }

  #nextPod(rotation: Rotation, heard: ReadonlySet<string>): ReadyPod | undefined {
    const { pods } = rotation;
    for (let tried = 0; tried < pods.length; tried++) {
      const pod = pods[rotation.index];
      rotation.index = (rotation.index + 1) % pods.length;
      if (!pod || heard.has(pod.name) || this.#connections.get(pod.name)?.busy) continue;
      const failing = this.#failing.get(pod.name);
      if (!failing || this.#deps.clock.now() >= failing.retryAt) return pod;
    }
    return undefined;
  }
}
