import { backoffMs } from '../../runtime/backoff.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import type { Answer } from '../signals/signal.ts';
import type { Dialer } from './dialer.ts';
import type { Connection } from './connection.ts';
import { GROUPS, hasSamePods, MAX_SAMPLE, NO_PODS, type PodSet, sampleSizeOf } from '../pod-set.ts';
import type { Progress, Route } from './route.ts';
import type { ReadyPod } from '../target.ts';

// The other pods stand in for a failing one meanwhile, so it can wait.
const POD_BACKOFF = { firstMs: 1000, maxMs: 10_000 };

interface Rotation {
  readonly pods: readonly ReadyPod[];
  turn: number;
}

/** Dials pod IPs in rotation, and keeps one connection to each. */
export class DirectRoute implements Route {
  readonly #runtime: Runtime;
  readonly #dialer: Dialer;
  readonly #host: string;
  readonly #connections = new Map<string, Connection>();
  readonly #failing = new Map<string, { failures: number; retryAt: number }>();
  #podSet = NO_PODS;
  #rotations: Rotation[] = [];

  constructor(runtime: Runtime, dialer: Dialer, host: string) {
    this.#runtime = runtime;
    this.#dialer = dialer;
    this.#host = host;
  }

  get sampleSize(): number {
    return sampleSizeOf(this.reachablePods);
  }

  get reachablePods(): number {
    return this.#podSet.byName.size;
  }

  get silentPods(): number {
    let overdue = 0;
    for (const [pod, connection] of this.#connections)
      if (connection.busy && !this.#failing.has(pod)) overdue++;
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
    const samePods = hasSamePods(podSet, this.#podSet);
    this.#podSet = podSet;
    const groups = GROUPS.map((group) => podSet[group]).filter((pods) => pods.length > 0);
    // A sample takes from each group in turn, since their load may differ.
    if (byName.size > MAX_SAMPLE) this.#rotations = groups.map((pods) => ({ pods, turn: 0 }));
    else if (!samePods) this.#rotations = [{ pods: groups.flat(), turn: 0 }];
  }

  next({ heard, asked }: Progress): Connection | undefined {
    const rotations = this.#rotations;
    for (let i = 0; i < rotations.length; i++) {
      const rotation = rotations[(asked + i) % rotations.length];
      const pod = rotation && this.#nextPod(rotation, heard);
      if (!pod) continue;
      const connection =
        this.#connections.get(pod.name) ??
        this.#dialer.open(this.#host, pod, this.#connections.size);
      this.#connections.set(pod.name, connection);
      return connection;
    }
    return undefined;
  }

  settled(connection: Connection, answer: Answer): void {
    const pod = connection.dialled;
    if (pod === undefined) return;
    if (connection.closed) this.#connections.delete(pod);
    if (answer.ok) {
      this.#failing.delete(pod);
      return;
    }
    const { clock, random } = this.#runtime;
    const failures = (this.#failing.get(pod)?.failures ?? 0) + 1;
    const retryAt = clock.now() + backoffMs(failures, POD_BACKOFF, random);
    this.#failing.set(pod, { failures, retryAt });
  }

  /** Whether this connection's pod failed last time, so that no round should wait for it. */
  doubts(connection: Connection): boolean {
    return (
      connection.dialled !== undefined && Boolean(this.#failing.get(connection.dialled)?.failures)
    );
  }

  /** When all pods fail, the revision backs off as a whole. Each stays silent until it answers. */
  forgive(): void {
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
      const pod = pods[rotation.turn];
      rotation.turn = (rotation.turn + 1) % pods.length;
      if (!pod || heard.has(pod.name) || this.#connections.get(pod.name)?.busy) continue;
      const failing = this.#failing.get(pod.name);
      if (!failing || this.#runtime.clock.now() >= failing.retryAt) return pod;
    }
    return undefined;
  }
}
