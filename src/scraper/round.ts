import type { Failure } from './signals/signal.ts';
import type { Connection } from './routes/connection.ts';
import type { RouteChoice } from './routes/choice.ts';
import type { Progress, Route } from './routes/route.ts';

// Requests before the first answer. A revision that is down costs no more than this, once.
const MAX_UNANSWERED = 6;
// Requests for each pod wanted. 18 draws from three pods miss one of them in 1 round of 500.
const DRAWS_PER_POD = 6;
// If that was not enough last time, the balancer probably never picks some pod.
const DRAWS_AFTER_SHORTFALL = 2;
// While nothing changes, each pod is asked once in this many rounds.
const STEADY_ROTATION = 3;

/** How much a round sets out to ask. */
export type Effort =
  /** The last round failed: one request, and the rest only if that is answered. */
  | 'probe'
  /** Enough to confirm what is remembered. */
  | 'confirm'
  | 'full'
  /** A full sample that fell short last time. */
  | 'modest';

/** One second's attempt to measure a revision: what was asked, and whether to ask more. */
export class OpenRound implements Progress {
  readonly startedAt: number;
  /** False if a setting fixes the route. */
  readonly automatic: boolean;
  /** Whether the direct route was the choice, whichever one the round is on now. */
  readonly meantDirect: boolean;
  readonly heard = new Set<string>();
  readonly awaited = new Set<Connection>();
  route: Route;
  asked = 0;
  answered = 0;
  /** How often it has been told that answers are overdue. */
  overdueCalls = 0;
  /** Whether a pod answered at its own IP, or showed that a balancer is in the way. */
  heardDirectly = false;
  failure: Failure | undefined;
  #effort: Effort;
  #extraTries = 0;

  constructor(choice: RouteChoice, route: Route, effort: Effort, now: number) {
    this.route = route;
    this.automatic = !choice.fixed;
    this.meantDirect = choice.route === 'direct';
    this.startedAt = now;
    this.#effort = effort;
  }

  get probing(): boolean {
    return this.#effort === 'probe';
  }

  get complete(): boolean {
    return this.heard.size >= this.#wanted;
  }

  /** The share of the pods that are silent, as far as this round's missing answers show it. */
  get silentShare(): number {
    const unanswered = 1 - this.answered / Math.max(1, this.asked);
    const shortfall = 1 - this.heard.size / Math.max(1, this.#wanted);
    return Math.max(0, unanswered, shortfall);
  }

  get wantsMore(): boolean {
    if (this.heard.size + this.awaited.size >= this.#wanted) return false;
    const { sampleSize } = this.route;
    if (this.heard.size === 0) {
      const tries = this.probing ? 1 : Math.min(2 * sampleSize, MAX_UNANSWERED);
      return this.asked < tries + this.#extraTries;
    }
    const draws = this.#effort === 'modest' ? DRAWS_AFTER_SHORTFALL : DRAWS_PER_POD;
    return this.asked < draws * sampleSize + this.#extraTries;
  }

  /** What is remembered cannot be confirmed, so a full sample is needed after all. */
  widen(): void {
    if (this.#effort === 'confirm') this.#effort = 'full';
  }

  /** Goes on by another route, which gets a try even if the first has used them all. */
  reroute(route: Route): void {
    this.route = route;
    this.#extraTries = 1;
    this.awaited.clear();
    this.widen();
  }

  get #wanted(): number {
    const { sampleSize } = this.route;
    return this.#effort === 'confirm' ? Math.ceil(sampleSize / STEADY_ROTATION) : sampleSize;
  }
}
