import type { Clock } from '../../runtime/clock.ts';
import type { Activators } from './activators.ts';
import { PERIOD_MS, type Load } from './meter.ts';
import { IDLE } from './queue-proxy.ts';
import type { Pod } from './replica-set.ts';
import type { Revision } from './revision.ts';
import { EVEN, type Share } from './shares.ts';

/** Spreads one revision's requests over activators and pods: a steady flow, and single requests. */
export class Traffic {
  /** Requests in flight in the steady flow. */
  demand = 0;
  share: Share = EVEN;
  readonly #requestMs: number;
  readonly #clock: Clock;
  readonly #activators: Activators;
  readonly #revision: Revision;
  /** The pods that the flow was last spread over. */
  #loaded: readonly Pod[] = [];
  /** Single requests that wait at an activator for a ready pod. */
  readonly waiting: { serve(): void; abandon(): void }[] = [];
  #roundRobin = 0;

  constructor(clock: Clock, activators: Activators, revision: Revision, requestMs = PERIOD_MS) {
    this.#requestMs = requestMs;
    this.#clock = clock;
    this.#activators = activators;
    this.#revision = revision;
  }

  /** Call after any change to the flow, the route or the pods. */
  spread(): void {
    const now = this.#clock.now();
    const { proxied, ready, pods, concurrency } = this.#revision;
    for (const pod of this.#loaded) {
      if (pod.state === 'terminating') pod.queueProxy.setFlow(IDLE, now);
    }
    this.#loaded = [...pods];

    const held = this.#keepOnUnreadyPods(now);
    const moving = Math.max(0, this.demand - held.direct - held.proxied);
    const weights = ready.map((_, index) => this.share(index, ready.length));
    const total = weights.reduce((sum, weight) => sum + weight, 0);
    ready.forEach((pod, index) => {
      const level = total > 0 ? (moving * (weights[index] ?? 0)) / total : 0;
      // The activator queues what a pod has no room for.
      const flow = proxied
        ? { ...IDLE, proxied: this.#flowOf(Math.min(level, concurrency || level)) }
        : { ...IDLE, direct: this.#flowOf(level) };
      pod.queueProxy.setFlow(flow, now);
    });
    const arriving = this.#flowOf(proxied ? moving : 0);
    const atActivators = { ...arriving, concurrency: arriving.concurrency + held.proxied };
    this.#activators.setFlow(this.#revision, atActivators);
    if (ready.length > 0) for (const request of this.waiting.splice(0)) request.serve();
  }

  /** One request, which takes that long once a pod has it. It ignores the container concurrency. */
  request(durationMs: number): void {
    const viaActivator = this.#revision.proxied || this.#revision.ready.length === 0;
    const route = viaActivator ? 'proxied' : 'direct';
    const leaveActivator = viaActivator ? this.#activators.begin(this.#revision) : undefined;
    const serve = (): void => {
      const { ready } = this.#revision;
      const pod = ready[this.#roundRobin++ % ready.length];
      if (!pod) return void this.waiting.push({ serve, abandon: () => leaveActivator?.() });
      pod.queueProxy.count(route, 1, this.#clock.now());
      this.#clock.after(durationMs, () => {
        pod.queueProxy.count(route, -1, this.#clock.now());
        leaveActivator?.();
      });
    };
    serve();
  }

  /** The revision is gone, so the flow ends and waiting requests fail. */
  stop(): void {
    for (const request of this.waiting.splice(0)) request.abandon();
    this.demand = 0;
    this.spread();
  }

  #flowOf(concurrency: number): Load {
    return { concurrency, requests: concurrency * (PERIOD_MS / this.#requestMs) };
  }

  /** A pod that lost its readiness gets no new request, and keeps its own while the demand lasts. */
  #keepOnUnreadyPods(now: number): { direct: number; proxied: number } {
    const held = { direct: 0, proxied: 0 };
    for (const { state, queueProxy } of this.#revision.pods) {
      if (state !== 'unready') continue;
      const keep = (route: keyof typeof held): Load => {
        const left = Math.max(0, this.demand - held.direct - held.proxied);
        const concurrency = Math.min(left, queueProxy.flow[route].concurrency);
        held[route] += concurrency;
        return { concurrency, requests: 0 };
      };
      queueProxy.setFlow({ direct: keep('direct'), proxied: keep('proxied') }, now);
    }
    return held;
  }
}
