import { backoffMs } from '../runtime/backoff.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { Answer } from './answer.ts';
import type { Dialer } from './dialer.ts';
import type { Line } from './line.ts';
import { GROUPS, hasSamePods, MAX_SAMPLE, NO_PODS, type Roster, sampleSizeOf } from './roster.ts';
import type { Progress, Route } from './route.ts';
import type { ReadyPod } from './target.ts';

// The other pods stand in for a failing one meanwhile, so there is no hurry.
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
  readonly #lines = new Map<string, Line>();
  readonly #failing = new Map<string, { failures: number; retryAt: number }>();
  #roster = NO_PODS;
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
    return this.#roster.byName.size;
  }

  get silentPods(): number {
    let overdue = 0;
    for (const [pod, line] of this.#lines) if (line.busy && !this.#failing.has(pod)) overdue++;
    return this.#failing.size + overdue;
  }

  setRoster(roster: Roster): void {
    const { byName } = roster;
    for (const [pod, line] of this.#lines) {
      if (byName.get(pod)?.ip === this.#roster.byName.get(pod)?.ip) continue;
      line.close();
      this.#lines.delete(pod);
    }
    for (const pod of this.#failing.keys()) if (!byName.has(pod)) this.#failing.delete(pod);
    const samePods = hasSamePods(roster, this.#roster);
    this.#roster = roster;
    const groups = GROUPS.map((group) => roster[group]).filter((pods) => pods.length > 0);
    // A sample takes from each group in turn, since their load may differ.
    if (byName.size > MAX_SAMPLE) this.#rotations = groups.map((pods) => ({ pods, turn: 0 }));
    else if (!samePods) this.#rotations = [{ pods: groups.flat(), turn: 0 }];
  }

  next({ heard, asked }: Progress): Line | undefined {
    const rotations = this.#rotations;
    for (let i = 0; i < rotations.length; i++) {
      const rotation = rotations[(asked + i) % rotations.length];
      const pod = rotation && this.#nextPod(rotation, heard);
      if (!pod) continue;
      const line =
        this.#lines.get(pod.name) ?? this.#dialer.open(this.#host, pod, this.#lines.size);
      this.#lines.set(pod.name, line);
      return line;
    }
    return undefined;
  }

  settled(line: Line, answer: Answer): void {
    const pod = line.dialled;
    if (pod === undefined) return;
    if (line.closed) this.#lines.delete(pod);
    if (answer.ok) {
      this.#failing.delete(pod);
      return;
    }
    const { clock, random } = this.#runtime;
    const failures = (this.#failing.get(pod)?.failures ?? 0) + 1;
    const retryAt = clock.now() + backoffMs(failures, POD_BACKOFF, random);
    this.#failing.set(pod, { failures, retryAt });
  }

  /** Whether this line's pod failed last time, so that no round should wait for it. */
  doubts(line: Line): boolean {
    return line.dialled !== undefined && Boolean(this.#failing.get(line.dialled)?.failures);
  }

  /** When all pods fail, the revision backs off as a whole. Each stays silent until it answers. */
  forgive(): void {
    for (const pod of this.#failing.keys()) this.#failing.set(pod, { failures: 0, retryAt: 0 });
  }

  close(): void {
    if (this.#lines.size === 0) return;
    for (const line of this.#lines.values()) line.close();
    this.#lines.clear();
  }

  #nextPod(rotation: Rotation, heard: ReadonlySet<string>): ReadyPod | undefined {
    const { pods } = rotation;
    for (let tried = 0; tried < pods.length; tried++) {
      const pod = pods[rotation.turn];
      rotation.turn = (rotation.turn + 1) % pods.length;
      if (!pod || heard.has(pod.name) || this.#lines.get(pod.name)?.busy) continue;
      const failing = this.#failing.get(pod.name);
      if (!failing || this.#runtime.clock.now() >= failing.retryAt) return pod;
    }
    return undefined;
  }
}
