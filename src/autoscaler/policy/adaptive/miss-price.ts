import type { Fleet } from '../../plan.ts';

// Each second that requests wait for a pod is priced at this many seconds of an idle one. It was
// chosen on the benchmark's traces, to cut most waiting for fewer pod-seconds than Knative's.
const IDLE_SECONDS_PER_START_SECOND = 90;
// Even the quickest pod has to be noticed, asked for and routed to.
const SHORTEST_START_SECONDS = 5;
// One slow start, such as one that waited for a node, moves the estimate only by this share.
const START_WEIGHT = 0.25;

/** What a cold burst costs, from how long this revision's pods take to start. */
export class MissPrice {
  #startSeconds = SHORTEST_START_SECONDS;
  #state: { kind: 'settled' | 'timed' } | { kind: 'waiting'; since: number; ready: number } = {
    kind: 'settled',
  };

  get seconds(): number {
    return Math.max(SHORTEST_START_SECONDS, this.#startSeconds) * IDLE_SECONDS_PER_START_SECOND;
  }

  /** Times the first pod of each scale-up. */
  learn({ ready, replicas }: Fleet, second: number): void {
    const state = this.#state;
    if (state.kind === 'waiting' && ready > state.ready) {
      this.#startSeconds += (second - state.since - this.#startSeconds) * START_WEIGHT;
      this.#state = { kind: 'timed' };
    } else if (state.kind === 'settled' && ready < replicas) {
      this.#state = { kind: 'waiting', since: second, ready };
    } else if (state.kind !== 'settled' && ready >= replicas) {
      this.#state = { kind: 'settled' };
    }
  }
}
