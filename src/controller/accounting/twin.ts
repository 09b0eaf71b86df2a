// A model of one revision under another policy: the real decision code, with modelled pods and queue.
import { decide } from '../../autoscaler/decide.ts';
import { createWindow, setSecond, valueAt, type Window } from '../../autoscaler/load/window.ts';
import { createMemory, type Memory } from '../../autoscaler/memory.ts';
import { observe } from '../../autoscaler/observe.ts';
import type { Plan } from '../../autoscaler/plan.ts';
import type { Activation, Sample, View } from '../../autoscaler/view.ts';
import type { Policy, WorkloadSettings } from '../../config/types.ts';
import { type Offered, Queue, slotsOf, Startup } from './queue.ts';

/** Seconds whose steps were put off. Only the last stable window of them is kept. */
interface Deferred {
  readonly from: number;
  readonly settings: WorkloadSettings;
  readonly loads: Window;
  readonly requests: Window;
}

export class Twin {
  readonly policy: Policy;
  readonly queue = new Queue();
  replicas: number;
  ready: number;
  plan: Plan | undefined;
  readonly #startup = new Startup();
  #memory: Memory | undefined;
  #settings: { readonly real: WorkloadSettings; readonly own: WorkloadSettings } | undefined;
  #phase: Activation['phase'];
  #since = 0;
  #reporting = false;
  #deferred: Deferred | undefined;

  constructor(policy: Policy, pods: number) {
    this.policy = policy;
    this.replicas = this.ready = pods;
    this.#phase = pods > 0 ? 'active' : 'inactive';
  }

  /** Until when it needs no step, unless a request comes. */
  get restsUntil(): number {
    if (this.replicas > 0 || this.#reporting) return 0;
    return this.plan?.decideAgainAt ?? Infinity;
  }

  /**
   * In place of a step, for a second in which Knative's arithmetic is known to keep `pods`. It
   * remembers one stable window, so no earlier second has to be made up for. False if a step is due.
   */
  defer(second: number, offered: Offered, real: WorkloadSettings, pods: number): boolean {
    if (pods !== this.replicas || pods !== this.ready || offered.load > slotsOf(real, pods))
      return false;
    if (!this.#deferred && this.#isSteady(real)) {
      // A new memory keeps the pods that it finds until it has data for a whole window.
      const create = (): Window => createWindow(real.stableWindowMs + 2000);
      this.#deferred = { from: second, settings: real, loads: create(), requests: create() };
    }
    if (this.#deferred?.settings !== real) return false;
    const { from, loads, requests } = this.#deferred;
    setSecond(loads, second, offered.load);
    setSecond(requests, second, offered.requests);
    if (second - from >= loads.buckets.length) this.#memory = undefined;
    return true;
  }

  step(second: number, offered: Offered, real: WorkloadSettings, startSeconds: number): void {
    if (this.#deferred) this.#catchUp(this.#deferred, offered.serviceSeconds, startSeconds);
    this.#step(second, offered, real, startSeconds);
  }

  /** Whether the next decisions depend on nothing but the last stable window's load. */
  #isSteady({ scaleDownDelayMs }: WorkloadSettings): boolean {
    const { plan } = this;
    const follows = !plan || (plan.sizing?.panicking === false && plan.until === undefined);
    return follows && scaleDownDelayMs === 0 && this.queue.isEmpty && this.#phase === 'active';
  }

  #catchUp(deferred: Deferred, serviceSeconds: number, startSeconds: number): void {
    const { from, settings, loads, requests } = deferred;
    const pods = this.replicas;
    this.#deferred = undefined;
    const first = Math.max(from, loads.last - loads.buckets.length + 1);
    for (let second = first; second <= loads.last; second++) {
      const offered = {
        load: valueAt(loads, second),
        requests: valueAt(requests, second),
        serviceSeconds,
      };
      this.#step(second, offered, settings, startSeconds);
      this.replicas = pods;
    }
  }

  #step(second: number, offered: Offered, real: WorkloadSettings, startSeconds: number): void {
    const now = second * 1000 + 999;
    const before = this.replicas;
    this.#startup.ask(second - 1, before, startSeconds);
    this.ready = this.#startup.ready(second, startSeconds) ?? before;
    const { concurrency } = this.queue.step(offered, slotsOf(real, this.ready));
    const view = this.#view(real, now);
    this.#memory ??= createMemory(view, now);
    observe(this.#memory, view, this.#report(concurrency, offered.requests, now), now);
    const { replicas = before, want } = (this.plan = decide(this.#memory, view, now));
    this.replicas = replicas;

    const inactive = want === 0 || (want === undefined && this.#phase === 'inactive');
    const phase = inactive ? 'inactive' : this.ready > 0 ? 'active' : 'activating';
    if (phase !== this.#phase) [this.#phase, this.#since] = [phase, now];
  }

  /** One activator sees every request. As the real one does, it ends with a report of zeros. */
  #report(concurrency: number, requests: number, at: number): Sample[] {
    const wasReporting = this.#reporting;
    this.#reporting = concurrency + requests > 0;
    if (!this.#reporting && !wasReporting) return [];
    const traffic = { concurrency, requests, proxiedConcurrency: 0, proxiedRequests: 0 };
    return [{ kind: 'report', activator: 'model', traffic, stamp: Math.floor(at / 1000), at }];
  }

  #view(real: WorkloadSettings, now: number): View {
    if (this.#settings?.real !== real) {
      this.#settings = { real, own: { ...real, policy: this.policy, scraped: false } };
    }
    const { ready, replicas } = this;
    return {
      settings: this.#settings.own,
      fleet: { ready, unready: 0, replicas, proxied: true, activatorLinked: true },
      blocked: undefined,
      scrapable: false,
      initialized: true,
      activation: {
        phase: this.#phase,
        since: this.#since,
        timedOut: false,
        // With any burst capacity, the activator is in the path long before the last pod leaves.
        proxiedSince: real.targetBurstCapacity === 0 ? undefined : 0,
        probePassedAt: now,
      },
      stale: false,
      requested: this.plan?.replicas,
    };
  }
}
