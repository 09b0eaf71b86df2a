// One workload's pods and waiting, beside those of a twin that meets the same arrivals under the
// other policy. Live, the twin is Knative's arithmetic; in a shadow it is the adaptive policy.
import { overwrite } from '../../autoscaler/plain.ts';
import type { Memory } from '../../autoscaler/memory.ts';
import type { Plan } from '../../autoscaler/plan.ts';
import type { PodRequests } from '../../kube/requests.ts';
import type { Figures, Period } from '../snapshot.ts';
import { Arrivals, type Measured } from './arrivals.ts';
import { emptyTally, Ledger, MEASURES, type Tally } from './ledger.ts';
import { type Offered, Queue, slotsOf, Startup } from './queue.ts';
import { StartTime } from './start-time.ts';
import { Twin } from './twin.ts';

export interface Observation extends Measured {
  /** False if Knative's arithmetic has nothing to say, as for a workload that is paused. */
  readonly comparable: boolean;
  /** Whether Knative's arithmetic, which the adaptive policy runs for its budget, keeps the same pods. */
  readonly agreed: boolean;
  readonly warm: Warm | undefined;
  /** Any ready pod. */
  readonly pod: PodRequests | undefined;
}

/** `judged` is false once the load has been unknown, or pods have been stuck, for too long. */
type Second = Omit<Observation, 'pod'> & { readonly judged: boolean };

/** Pods that are kept, or were started, for load that has not come yet. */
interface Warm {
  readonly pods: number;
  readonly kind: 'hold' | 'prewarm';
}

// A busy workload is decided every second or two. A shorter gap in its data is filled in.
const GAP_SECONDS = 10;
// After a stall of the process, no more than this is made up for.
const CATCH_UP_SECONDS = 60;
const BOOK_EVERY_SECONDS = 30;

export function warmPodsOf({ heldPods, replicas = 0, sizing, reason }: Plan): Warm | undefined {
  const pods = Math.min(heldPods, replicas - (sizing?.need.pods ?? 0));
  return pods > 0 ? { pods, kind: reason === 'prewarm' ? 'prewarm' : 'hold' } : undefined;
}

export function isAgreed(memory: Memory | undefined): boolean {
  const reference = memory?.policies.adaptive?.holds.budget;
  if (!memory || !reference || reference.knative.panic) return false;
  const { ready, replicas } = memory.load.fleet;
  return ready > 0 && ready === replicas && replicas === reference.knativePods;
}

/** Names each field, because a spread that adds one takes V8's slow path. */
function secondOf(latest: Observation, second: number, ready: number, judged: boolean): Second {
  const { settings, replicas, concurrency, requests, known, isNew, comparable, agreed, warm } =
    latest;
  return {
    second,
    settings,
    replicas,
    ready,
    concurrency,
    requests,
    known,
    isNew,
    comparable,
    agreed,
    warm,
    judged,
  };
}

const isIdle = ({ replicas, ready, concurrency, requests }: Measured): boolean =>
  replicas + ready + concurrency + requests === 0;

export class Account {
  readonly ledger = new Ledger();
  readonly #shadow: boolean;
  readonly #onBooked: (figures: Figures) => void;
  readonly #arrivals: Arrivals<Second>;
  readonly #start = new StartTime();
  /** The same arrivals, on the real pods and on tidegate's pods less the warm ones. */
  readonly #queue = new Queue();
  readonly #unwarmed = { queue: new Queue(), startup: new Startup(), kind: 'hold' as Warm['kind'] };
  readonly #cold = { real: false, twin: false };
  #requested: PodRequests | undefined;
  #twin: Twin | undefined;
  readonly #latest: { -readonly [F in keyof Observation]: Observation[F] };
  /** The first second that has not been passed on. */
  #next: number;
  #knownAt: number;
  #wasReady = Infinity;
  #tally = emptyTally();
  #bookedAt: number;

  constructor(first: Observation, shadow: boolean, onBooked: (figures: Figures) => void) {
    this.#latest = { ...first };
    this.#requested = first.pod;
    this.#next = this.#knownAt = this.#bookedAt = first.second;
    this.#shadow = shadow;
    this.#onBooked = onBooked;
    this.#arrivals = new Arrivals(shadow, (real, offered) => this.#compare(real, offered));
  }

  /** Whether nothing is left to count until the next observation. */
  get settled(): boolean {
    return this.#restsUntil === Infinity;
  }

  get settings(): Observation['settings'] {
    return this.#latest.settings;
  }

  /** The last observation in a second stands for it. */
  observe(observation: Observation): void {
    this.advance(observation.second);
    overwrite(this.#latest, observation);
    this.#requested = observation.pod ?? this.#requested;
  }

  /** For an observation that differs from the last only in its load. */
  observeLoad(second: number, concurrency: number, requests: number): void {
    this.advance(second);
    this.#latest.second = second;
    this.#latest.concurrency = concurrency;
    this.#latest.requests = requests;
  }

  /** Counts the seconds before this one. */
  advance(to: number): void {
    if (to <= this.#next) return;
    const latest = this.#latest;
    this.#next = Math.max(this.#next, isIdle(latest) ? 0 : to - CATCH_UP_SECONDS);
    for (; this.#next < to; this.#next++) {
      const second = this.#next;
      if (this.#restsUntil >= (second + 1) * 1000) {
        this.#next = Math.min(to, Math.floor(this.#restsUntil / 1000)) - 1;
        continue;
      }
      if (isIdle(latest) || latest.known) this.#knownAt = isIdle(latest) ? second : latest.second;
      // A reading describes the second before, so a new pod counts from the next one.
      const ready = Math.min(latest.ready, this.#wasReady);
      this.#wasReady = latest.comparable ? latest.ready : Infinity;
      // A revision's first pod, which pulls the image, says little about the later ones.
      if (latest.comparable) this.#start.observe(second, { ready, replicas: latest.replicas });
      const judged = second - this.#knownAt <= GAP_SECONDS && !this.#start.isOverdue(second);
      this.#arrivals.add(secondOf(latest, second, ready, judged));
    }
    if (this.settled || to - this.#bookedAt >= BOOK_EVERY_SECONDS) this.#book(to);
  }

  /** The workload is gone, or another replica's. */
  close(second: number): void {
    this.advance(second);
    this.#arrivals.flush();
    this.#book(second);
    this.#twin = undefined;
    Object.assign(this.#latest, { replicas: 0, ready: 0, concurrency: 0, requests: 0 });
  }

  read(period: Period, now: number): Tally {
    const figures = this.ledger.read(period, now);
    for (const measure of MEASURES)
      figures[measure] = Math.round((figures[measure] + this.#tally[measure]) * 100) / 100;
    return figures;
  }

  get #restsUntil(): number {
    if (!isIdle(this.#latest) || this.#arrivals.inSpell) return 0;
    return this.#twin?.restsUntil ?? Infinity;
  }

  #book(second: number): void {
    this.ledger.add(second, this.#tally);
    this.#onBooked(this.#tally);
    this.#tally = emptyTally();
    this.#bookedAt = second;
  }

  #compare(real: Second, offered: Offered): void {
    const { settings } = real;
    const tally = this.#tally;
    const slots = slotsOf(settings, real.ready);
    const modelled = this.#queue.step(offered, slots).waiting;
    const measured = Math.max(0, real.concurrency - slots);
    const waiting = this.#shadow ? Math.max(measured, modelled) : measured;
    const busy = offered.load + offered.requests > 0;
    const actual = {
      pods: real.replicas,
      waiting,
      cold: this.#turnsCold('real', real.ready, busy),
    };
    const twin = this.#stepTwin(real, offered);
    const cold = twin ? this.#turnsCold('twin', twin.ready, busy) : 0;
    const other =
      twin && real.judged ? { pods: twin.replicas, waiting: twin.queue.waiting, cold } : actual;

    let [ours, knative] = this.#shadow ? [other, actual] : [actual, other];
    if (other === actual) tally.uncomparedPodSeconds += actual.pods;
    else if (this.#shadow && twin?.plan)
      this.#countWarm(real, offered, warmPodsOf(twin.plan), twin, other.waiting);
    else if (settings.policy === 'adaptive')
      this.#countWarm(real, offered, real.warm, real, modelled);
    else {
      // The workload is on Knative's arithmetic already, and its twin only shows what it forgoes.
      knative = ours = actual;
      tally.adaptivePodSeconds += other.pods - actual.pods;
      tally.adaptiveWaitSeconds += other.waiting - actual.waiting;
    }
    const { milliCpu = 0, gpus = 0 } = this.#requested ?? {};
    tally.podSeconds += ours.pods;
    tally.cpuSeconds += (ours.pods * milliCpu) / 1000;
    tally.gpuSeconds += ours.pods * gpus;
    tally.waitSeconds += ours.waiting;
    tally.coldStarts += ours.cold;
    tally.knativePodSeconds += knative.pods;
    tally.knativeCpuSeconds += (knative.pods * milliCpu) / 1000;
    tally.knativeGpuSeconds += knative.pods * gpus;
    tally.knativeWaitSeconds += knative.waiting;
    tally.knativeColdStarts += knative.cold;
    tally.requests += offered.requests;
    if (settings.maxScale > 0 && ours.pods >= settings.maxScale && real.ready >= real.replicas) {
      tally.cappedWaitSeconds += ours.waiting;
    }
  }

  /** 1 when a request finds no ready pod, and then 0 until there is one. */
  #turnsCold(side: 'real' | 'twin', ready: number, busy: boolean): number {
    const was = this.#cold[side];
    this.#cold[side] = ready === 0 && (was || busy);
    return Number(this.#cold[side] && !was);
  }

  #stepTwin(real: Second, offered: Offered): Twin | undefined {
    const { second, settings, comparable, ready } = real;
    if (!comparable) return (this.#twin = undefined);
    const policy = this.#shadow || settings.policy === 'knative' ? 'adaptive' : 'knative';
    const twin = this.#twin?.policy === policy ? this.#twin : new Twin(policy, ready);
    const deferred =
      policy === 'knative' && real.agreed && twin.defer(second, offered, settings, ready);
    if (!deferred) twin.step(second, offered, settings, this.#start.seconds);
    // Knative's arithmetic learns nothing, so once both are at zero there is nothing to keep.
    this.#twin =
      policy === 'knative' && isIdle(real) && twin.restsUntil === Infinity ? undefined : twin;
    return twin;
  }

  /** Without its warm pods, a workload would start them when the load comes. */
  #countWarm(
    { second, settings }: Second,
    offered: Offered,
    warm: Warm | undefined,
    { replicas, ready }: Pick<Measured, 'replicas' | 'ready'>,
    waiting: number,
  ): void {
    const unwarmed = this.#unwarmed;
    const startSeconds = this.#start.seconds;
    const pods = Math.min(ready, unwarmed.startup.ready(second, startSeconds) ?? ready);
    const saved = Math.max(
      0,
      unwarmed.queue.step(offered, slotsOf(settings, pods)).waiting - waiting,
    );
    if (warm) {
      unwarmed.kind = warm.kind;
      unwarmed.startup.ask(second, replicas - warm.pods, startSeconds);
    }
    const isHold = unwarmed.kind === 'hold';
    this.#tally[isHold ? 'holdPodSeconds' : 'prewarmPodSeconds'] += warm?.pods ?? 0;
    this.#tally[isHold ? 'holdSavedSeconds' : 'prewarmSavedSeconds'] += saved;
  }
}
