import { EMPTY_STATUS } from '../../autoscaler/conditions.ts';
import { createState, decide, type State } from '../../autoscaler/decide.ts';
import type { Observations, Plan, Routing, SksMode } from '../../autoscaler/plan.ts';
import type { Sizer } from '../../autoscaler/sizer.ts';
import type { RevisionSettings } from '../../config/types.ts';
import { Pods } from './pods.ts';

const routing = (mode: SksMode, now: number): Routing => ({
  mode,
  serviceName: 'simulated',
  privateServiceName: 'simulated-private',
  ready: true,
  message: '',
  proxiedSince: mode === 'Proxy' ? now : undefined,
});

/** One revision under the real decision code, in a cluster that obeys every plan at once. */
export class Cluster {
  settings: RevisionSettings;
  plan: Plan;
  readonly pods: Pods;
  readonly #state: State;
  readonly #startDelayMs: number;
  #routing: Routing;
  #status = EMPTY_STATUS;
  #probePassedAt: number | undefined;

  constructor(settings: RevisionSettings, ready: number, startDelayMs: number, now: number) {
    this.settings = settings;
    this.pods = new Pods(ready);
    this.#startDelayMs = startDelayMs;
    this.#routing = routing('Proxy', now);
    this.#state = createState(settings, this.#observe(), now);
    this.plan = this.decide(now);
  }

  get sizer(): Sizer {
    return this.#state.sizer;
  }

  get throughActivator(): boolean {
    return this.#routing.mode === 'Proxy' || this.pods.ready === 0;
  }

  decide(now: number): Plan {
    this.pods.advance(now);
    const plan = decide(this.settings, this.#state, this.#observe(), now);
    if (plan.replicas !== undefined) this.pods.scaleTo(plan.replicas, now + this.#startDelayMs);
    if (plan.mode !== this.#routing.mode) this.#routing = routing(plan.mode, now);
    if (plan.probe && this.throughActivator) this.#probePassedAt = now;
    this.#status = plan.status;
    this.plan = plan;
    return plan;
  }

  #observe(): Observations {
    return {
      ready: this.pods.ready,
      unready: 0,
      replicas: this.pods.replicas,
      routing: this.#routing,
      foreign: undefined,
      generation: 1,
      status: this.#status,
      activatorLinked: true,
      probePassedAt: this.#probePassedAt,
    };
  }
}
