import { backoffMs } from '../runtime/backoff.ts';
import { failure, type Answer, type Failure } from './signals/signal.ts';
import type { ScrapeContext } from './context.ts';
import { DirectRoute } from './routes/direct.ts';
import { Estimator } from './estimate.ts';
import type { Claim } from './routes/limits.ts';
import type { Connection } from './routes/connection.ts';
import { RouteSelector } from './routes/selector.ts';
import { OpenRound, type Effort } from './round.ts';
import { nextPodSet, NO_PODS } from './pod-set.ts';
import { ServiceRoute } from './routes/service.ts';
import type { Round, ScrapeTarget } from './target.ts';
import type { ScheduledTask } from './schedule.ts';

// A blip costs no delay: only the third failed round in a row starts the backoff.
const FAILURES_TO_BACK_OFF = 3;
// From the start of one try to the next. The cap is what recovery may take.
const BACKOFF = { firstMs: 4000, maxMs: 5000 };
// The weight of one round in the running mean of the share of silent pods.
const SILENT_SHARE_WEIGHT = 0.25;

export interface Watched {
  target(): ScrapeTarget;
  report(round: Round): void;
}

/** Measures one revision once a second, for as long as it is watched. */
export class Sampler implements ScheduledTask {
  readonly selector: RouteSelector;
  readonly #context: ScrapeContext;
  readonly #watched: Watched;
  readonly #host: string;
  readonly #direct: DirectRoute;
  readonly #service: ServiceRoute;
  readonly #estimator = new Estimator();
  /** Requests may outlive their round. A late answer counts in the next one. */
  readonly #out = new Set<Connection>();
  #podSet = NO_PODS;
  #round: OpenRound | undefined;
  /** What to report for a second that has no result of its own. */
  #standIn: Round = failure('timeout');
  #failures = 0;
  #retryAt = 0;
  #fellShort = false;
  #meanSilentShare = 0;
  #starved = false;

  constructor(context: ScrapeContext, watched: Watched, host: string) {
    const { runtime, dialer, resolver } = context;
    this.#context = context;
    this.#watched = watched;
    this.#host = host;
    this.selector = new RouteSelector(context, watched.target(), host);
    this.#direct = new DirectRoute(runtime, dialer, host);
    const onResolved = (found: boolean): void => {
      if (!found) this.#noteFailure(failure('dns'));
      this.#advance();
    };
    this.#service = new ServiceRoute(runtime, { dialer, resolver, host, onResolved });
  }

  get waiting(): boolean {
    return this.#round !== undefined;
  }

  tick(): void {
    this.selector.tick();
    const earlier = this.#round;
    for (const connection of this.#out) connection.tick();
    if (this.#round?.heard.size) this.#succeed(this.#round);
    const now = this.#context.runtime.clock.now();
    if (this.#round) this.#watched.report(this.#standIn);
    else if (now >= this.#retryAt) this.#begin(now);
    else if (!earlier) this.#watched.report(this.#standIn);
  }

  /** Answers are overdue: make do with those that came, or ask elsewhere. */
  onOverdue(): void {
    const round = this.#round;
    if (!round) return;
    if (round.heard.size > 0) return this.#succeed(round);
    round.awaited.clear();
    round.widen();
    if (++round.overdueCalls > 1) this.#fallBack(round);
    this.#advance();
  }

  close(): void {
    this.#round = undefined;
    this.#retryAt = Infinity;
    this.#out.clear();
    this.#direct.close();
    this.#service.close();
    this.selector.close();
  }

  #begin(now: number): void {
    const target = this.#watched.target();
    const { readyPods, settings } = target;
    const podSet = nextPodSet(this.#podSet, target, now, this.#context.runtime.random);
    if (podSet !== this.#podSet) {
      this.#podSet = podSet;
      for (const part of [this.#estimator, this.#direct, this.#service]) part.setPods(podSet);
    }

    const choice = this.selector.choose(settings.scrapeRoute);
    const { route, fixed } = choice;
    if ((route === 'direct' ? this.#direct : this.#service).reachablePods === 0) return;
    if (route === 'service' && !fixed) {
      this.selector.considerTest(readyPods, this.#failures >= FAILURES_TO_BACK_OFF);
    }
    if (this.#failures > 0) this.#direct.forgive();
    // While nothing answers, the tries alternate between the two routes.
    const direct = route === 'direct' && (fixed || this.#failures % 2 === 0);
    const way = direct ? this.#direct : this.#service;
    this.#round = new OpenRound(choice, way, this.#effort(now), now);
    this.#advance();
  }

  #effort(now: number): Effort {
    if (this.#failures > 0) return 'probe';
    if (this.#estimator.isSteady(now)) return 'confirm';
    return this.#fellShort ? 'modest' : 'full';
  }

  /** Sends what the round still needs, and ends it if there is nothing left to wait for. */
  #advance(): void {
    const round = this.#round;
    if (!round) return;
    const admitted = this.#askMore(round);
    if (round.awaited.size > 0) return;
    if (round.route === this.#service && this.#service.resolving && !round.complete) return;
    for (const connection of this.#out) if (connection.closed) this.#out.delete(connection);

    if (round.heard.size > 0) {
      // Once answers are overdue, the first answer may be one of many slow ones.
      if (round.complete || round.overdueCalls === 0 || this.#out.size === 0) this.#succeed(round);
    } else if (!admitted && round.asked === 0) this.#skip();
    else if (round.overdueCalls === 0 && this.#fallBack(round)) this.#advance();
    else if (this.#out.size === 0) this.#fail(round);
  }

  /** Returns false if the limit on requests in flight stopped it. */
  #askMore(round: OpenRound): boolean {
    const { dialer } = this.#context;
    while (round.wantsMore) {
      if (!dialer.limits.admits(this.#claim(round))) return false;
      const connection = round.route.next(round);
      if (!connection) break;
      round.asked++;
      if (!this.#direct.doubts(connection)) round.awaited.add(connection);
      this.#out.add(connection);
      dialer.ask(connection, this.#host, this.#onAnswer);
    }
    return true;
  }

  #claim(round: OpenRound): Claim {
    if (round.probing && round.heard.size === 0) return 'failing';
    if (round.asked > 0) return 'extra';
    return this.#starved ? 'starved' : 'first';
  }

  readonly #onAnswer = (connection: Connection, given: Answer): void => {
    const round = this.#round;
    const known = !given.ok || this.#podSet.byName.has(given.stat.podName);
    const answer = known ? given : failure('unknown-pod');
    this.#out.delete(connection);
    round?.awaited.delete(connection);
    (connection.dialled === undefined ? this.#service : this.#direct).settled(connection, answer);
    if (answer.ok) {
      const { stat } = answer;
      const now = this.#context.runtime.clock.now();
      this.#estimator.add(stat.podName, stat, this.#watched.target().settings, now);
      round?.heard.add(stat.podName);
      if (round) round.answered++;
      if (this.#estimator.changed) round?.widen();
      if (connection.dialled !== undefined) this.#judgeDirect(connection.dialled === stat.podName);
    } else this.#noteFailure(answer);
    this.#advance();
  };

  #judgeDirect(matched: boolean): void {
    const round = this.#round;
    if (round) round.heardDirectly = true;
    if (matched) return this.selector.matched(Math.max(1, this.#podSet.pods.length));
    this.selector.contradicted();
    if (!round?.automatic) return;
    this.#direct.close();
    if (round.route === this.#direct) round.reroute(this.#service);
  }

  #noteFailure(failed: Failure): void {
    this.#context.dialer.failures.add(failed.cause);
    if (!this.#round) return;
    this.#round.failure ??= failed;
    this.#round.widen();
  }

  #fallBack(round: OpenRound): boolean {
    if (round.route !== this.#direct || !round.automatic || round.probing) return false;
    round.reroute(this.#service);
    return true;
  }

  #succeed(round: OpenRound): void {
    const { runtime, roundSeconds } = this.#context;
    const { settings } = this.#watched.target();
    const now = runtime.clock.now();
    if (round.meantDirect && round.route === this.#service && !round.heardDirectly) {
      this.selector.foundUnreachable();
    }
    (round.route === this.#direct ? this.#service : this.#direct).close();
    const outcome = { complete: round.complete, silent: this.#silentPods(round) };
    const result: Round = { ok: true, ...this.#estimator.estimate(settings, outcome, now) };
    const seconds = (now - round.startedAt) / 1000;
    roundSeconds.observe(seconds);
    // Pods that take over a second to answer are slow, not failing, in the seconds between.
    this.#standIn = seconds >= 1 ? result : failure('timeout');
    this.#round = undefined;
    this.#failures = 0;
    this.#fellShort = !round.complete;
    this.#starved = false;
    this.#watched.report(result);
  }

  /** A balancer does not say whom it asked, and one round may miss the silent pods by chance. */
  #silentPods({ route, silentShare }: OpenRound): number {
    this.#meanSilentShare += (silentShare - this.#meanSilentShare) * SILENT_SHARE_WEIGHT;
    const share = Math.max(silentShare, this.#meanSilentShare);
    return Math.max(route.silentPods, Math.round(route.reachablePods * share));
  }

  #fail(round: OpenRound): void {
    const { runtime, roundSeconds } = this.#context;
    roundSeconds.observe((runtime.clock.now() - round.startedAt) / 1000);
    const setbacks = ++this.#failures - FAILURES_TO_BACK_OFF + 1;
    if (setbacks > 0)
      this.#retryAt = round.startedAt + backoffMs(setbacks, BACKOFF, runtime.random);
    this.#round = undefined;
    this.#standIn = round.failure ?? failure('timeout');
    this.#watched.report(this.#standIn);
  }

  /** No room to ask. That is not the revision's fault, so it does not back off. */
  #skip(): void {
    this.#context.dialer.failures.add('overloaded');
    this.#round = undefined;
    this.#starved = true;
    this.#watched.report(this.#failures > 0 ? this.#standIn : failure('overloaded'));
  }
}
