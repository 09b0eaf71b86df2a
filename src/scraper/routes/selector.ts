import type { ScrapeRoute } from '../../config/types.ts';
import type { Outcome, Subject } from './addressability.ts';
import type { ScrapeContext } from '../context.ts';
import { PodTest, PROOF_ODDS } from './pod-test.ts';
import { chooseRoute, type DirectRouteResult, type RouteChoice } from './choice.ts';
import type { ReadyPod } from '../target.ts';

/** Picks one revision's route, and turns what its scrapes show into verdicts. */
export class RouteSelector {
  readonly #context: ScrapeContext;
  readonly #subject: Subject;
  readonly #host: string;
  #directResult: DirectRouteResult = 'none';
  #odds = 1;
  #test: PodTest | undefined;

  constructor(context: ScrapeContext, { key, namespace }: Subject, host: string) {
    this.#context = context;
    this.#subject = { key, namespace };
    this.#host = host;
  }

  choose(setting: ScrapeRoute): RouteChoice {
    const { addressability, meshMode } = this.#context;
    return chooseRoute(setting, meshMode, addressability.about(this.#subject), this.#directResult);
  }

  /** The pod that was dialled answered, as one of `pods`. */
  matched(pods: number): void {
    this.#directResult = 'direct';
    this.#odds *= pods;
    if (this.#odds < PROOF_ODDS) return;
    this.#odds = 1; // Each proof renews the verdict, so one in use never expires.
    this.#context.addressability.learn(this.#subject, 'addressable');
  }

  /** Another pod answered than the one dialled. That outweighs any number of matches. */
  contradicted(): void {
    this.#leaveDirect('none');
    this.#context.addressability.learn(this.#subject, 'not-addressable');
  }

  /** Only the Service answered. That may be a crash, so other revisions learn nothing from it. */
  foundUnreachable(): void {
    this.#leaveDirect('unreachable');
  }

  /** Tests the direct route, if there is something to learn and it is this revision's turn. */
  considerTest(pods: readonly ReadyPod[], serviceIsDown: boolean): void {
    const { addressability, dialer } = this.#context;
    const needsAWayIn = serviceIsDown || this.#directResult === 'unreachable';
    if (pods.length < (needsAWayIn ? 1 : 2)) return;
    if (!addressability.beginTest(this.#subject)) return;
    // A sidecar that knows the newest pod knows the others too, and so has a choice.
    const pod = pods.reduce((a, b) => (b.startedAt >= a.startedAt ? b : a));
    const onEnd = (outcome: Outcome): void => this.#tested(outcome);
    this.#test = new PodTest({ dialer, host: this.#host, pods, pod, onEnd });
    this.#test.ask();
  }

  tick(): void {
    this.#test?.tick();
  }

  close(): void {
    this.#test?.end('inconclusive');
  }

  #tested(outcome: Outcome): void {
    this.#test = undefined;
    this.#context.addressability.endTest(this.#subject, outcome);
    if (outcome === 'not-addressable') this.#leaveDirect('none');
    else if (outcome !== 'inconclusive') this.#directResult = 'direct';
  }

  #leaveDirect(directResult: DirectRouteResult): void {
    this.#directResult = directResult;
    this.#odds = 1;
  }
}
