import type { RevisionSettings } from '../config/types.ts';
import type { Scrape, Traffic } from '../protocol/stat.ts';
import { CARRY_SECONDS } from './load/activators.ts';
import { AdaptivePolicy, type Moment } from './policy/adaptive/adaptive.ts';
import { BEAT_SECONDS, KnativePolicy, excessBurstCapacity } from './policy/knative.ts';
import type { Averages, Verdict } from './policy/knative.ts';
import { Meter } from './load/meter.ts';
import type { Fleet, Sizing } from './plan.ts';
import { Window, windowSeconds } from './load/window.ts';

// The least that a window's rounding keeps: any request, however short, is worth a pod.
const TRACE_OF_LOAD = 1e-6;

const secondOf = (timeMs: number): number => Math.floor(timeMs / 1000);

/**
 * One revision's traffic, windows and policy memory. Policies learn when a second ends, never
 * when they are asked, so the answer does not depend on how often `size` is called.
 */
export class Sizer {
  #settings: RevisionSettings;
  #fleet: Fleet;
  /** The second in progress. */
  #second: number;
  readonly #meter = new Meter();
  #windows: { stable: Window; panic: Window } | undefined;
  #knative: KnativePolicy | undefined;
  /** The `knative` policy's latest decision. */
  #verdict: Verdict | undefined;
  #adaptive: AdaptivePolicy | undefined;
  /** The last seconds with any data, and with any load. */
  #heardAt = -Infinity;
  #activeAt = -Infinity;
  #blindSince: number;
  #trustedFrom = -Infinity;

  constructor(settings: RevisionSettings, fleet: Fleet, now: number) {
    this.#settings = settings;
    this.#fleet = fleet;
    this.#second = this.#blindSince = secondOf(now);
  }

  /** The newest reading of the chosen metric. */
  get load(): number | undefined {
    return this.#meter.known ? this.#metric() : undefined;
  }

  /** For how many seconds no scrape has covered the pods. Undefined if the last one did. */
  get scrapesFailingSeconds(): number | undefined {
    const since = this.#meter.scrapesFailingSince;
    return since === undefined ? undefined : this.#second - since;
  }

  /** Bursts met by held pods, ever. */
  get warmBursts(): number {
    return this.#adaptive?.warmBursts ?? 0;
  }

  /** Reports dropped because too many activators named this revision. */
  get droppedReports(): number {
    return this.#meter.activators.dropped;
  }

  recordActivator(source: string, traffic: Traffic, stampMs: number, now: number): void {
    this.#advance(now);
    this.#meter.recordActivator(source, traffic, secondOf(stampMs), this.#second);
    this.#sample();
  }

  recordScrape(scrape: Scrape, now: number): void {
    this.#advance(now);
    this.#meter.recordScrape(scrape, this.#second);
    this.#sample();
  }

  recordScrapeFailure(now: number): void {
    this.#advance(now);
    this.#meter.recordScrapeFailure(this.#second);
    this.#measure();
  }

  /** Whether an activator is silent under load, and no scrape has cleared the doubt. */
  activatorLost(now: number): boolean {
    this.#advance(now);
    return this.#meter.inDoubt;
  }

  /** Undefined while there is no data. */
  size(settings: RevisionSettings, fleet: Fleet, now: number): Sizing | undefined {
    this.#advance(now);
    this.#fleet = fleet;
    if (settings === this.#settings) this.#measure();
    else this.#configure(settings);
    if (!this.#hasData()) return undefined;

    const averages = this.#averages();
    const verdict =
      settings.policy === 'adaptive'
        ? this.#adaptivePolicy().decide(this.#moment(), averages.panic, now)
        : this.#knativeVerdict(averages);
    if (verdict.pods === 0 && fleet.replicas === 0) this.#release();
    return {
      pods: verdict.pods,
      reason: verdict.reason,
      until: verdict.until,
      fresh: this.#meter.known && this.#second >= this.#trustedFrom,
      silentPods: this.#meter.silentPods,
      stable: averages.stable,
      panic: averages.panic,
      panicking: verdict.panicking,
      excessBurstCapacity: excessBurstCapacity(settings, fleet.ready, averages.panic),
      absorbsBurst: verdict.absorbsBurst,
    };
  }

  get #stableSeconds(): number {
    return windowSeconds(this.#settings.stableWindowMs);
  }

  #metric(): number {
    return this.#settings.metric === 'rps' ? this.#meter.requests : this.#meter.concurrency;
  }

  #hasData(): boolean {
    return this.#second - this.#heardAt < this.#stableSeconds;
  }

  #configure(settings: RevisionSettings): void {
    if (settings.metric !== this.#settings.metric) {
      this.#release();
      this.#trustedFrom = this.#second + windowSeconds(settings.stableWindowMs);
    }
    if (settings.policy !== this.#settings.policy) {
      this.#knative = this.#verdict = undefined;
      this.#adaptive?.release();
      // The new policy has not seen the last window, so it may not shrink the revision yet.
      this.#trustedFrom = this.#second + windowSeconds(settings.stableWindowMs);
    }
    this.#settings = settings;
    this.#windows?.stable.resize(this.#stableSeconds);
    this.#windows?.panic.resize(windowSeconds(settings.panicWindowMs));
    this.#sample();
  }

  /** Ends every second before `now`. */
  #advance(now: number): void {
    const second = secondOf(now);
    // One window into a pause, every further second is like the one before it.
    const settledAt = this.#second + CARRY_SECONDS + this.#stableSeconds;
    while (this.#second < second) {
      if (this.#hasData()) this.#endSecond();
      const skip = this.#second > settledAt || !this.#hasData();
      this.#second = Math.max(this.#second + 1, skip ? second - BEAT_SECONDS : 0);
      if (skip && this.#meter.known) this.#blindSince = this.#second;
      this.#measure();
    }
  }

  #endSecond(): void {
    if (this.#settings.policy === 'adaptive') this.#adaptivePolicy().endSecond(this.#moment());
    else if ((this.#second + 1) % BEAT_SECONDS === 0) this.#beat(this.#averages());
  }

  #sample(): void {
    this.#measure();
    if (this.#settings.policy !== 'adaptive' || !this.#hasData()) return;
    this.#adaptivePolicy().sample(this.#moment());
  }

  #adaptivePolicy(): AdaptivePolicy {
    return (this.#adaptive ??= new AdaptivePolicy(this.#fleet.ready));
  }

  #moment(): Moment {
    const [settings, fleet, reading] = [this.#settings, this.#fleet, this.#meter];
    return { settings, fleet, reading, second: this.#second, active: this.#isActive() };
  }

  #isActive(): boolean {
    return this.#second - this.#activeAt < this.#stableSeconds;
  }

  /** The first data, and a request at zero, do not wait for the next beat. */
  #knativeVerdict(averages: Averages): Verdict {
    const woken = this.#verdict?.pods === 0 && this.#activeAt === this.#second;
    return this.#verdict && !woken ? this.#verdict : this.#beat(averages);
  }

  #beat(averages: Averages): Verdict {
    // Keeping the pods found at a start is the takeover hold's job, so no panic is seeded here.
    this.#knative ??= new KnativePolicy(0, this.#second);
    this.#verdict = this.#knative.decide(this.#settings, this.#fleet, averages, this.#second);
    return this.#verdict;
  }

  /** Writes the newest reading into the second in progress. */
  #measure(): void {
    const meter = this.#meter;
    const second = this.#second;
    meter.update(second, this.#settings, this.#fleet);
    if (meter.known || meter.activators.reporting) {
      // After a whole window without data, a few samples are too little to scale down on.
      const wasBlind = second - this.#blindSince > this.#stableSeconds;
      if (wasBlind && this.#fleet.replicas > 0) this.#trustedFrom = second + this.#stableSeconds;
      this.#heardAt = this.#blindSince = second;
    }
    if (!this.#hasData()) {
      this.#windows = this.#verdict = undefined;
      this.#adaptive?.release();
      if (this.#fleet.replicas === 0) meter.reset(second);
      return;
    }
    if (meter.silent) return;
    if (meter.concurrency > 0 || meter.requests > 0) this.#activeAt = this.#heardAt;
    this.#windows ??= {
      stable: new Window(this.#stableSeconds),
      panic: new Window(windowSeconds(this.#settings.panicWindowMs)),
    };
    this.#windows.stable.set(second, this.#metric());
    this.#windows.panic.set(second, this.#metric());
  }

  #averages(): Averages {
    const { algorithm } = this.#settings;
    const least = this.#isActive() ? TRACE_OF_LOAD : 0;
    return {
      stable: Math.max(least, this.#windows?.stable.average(this.#second, algorithm) ?? 0),
      panic: this.#windows?.panic.average(this.#second, algorithm) ?? 0,
    };
  }

  #release(): void {
    this.#windows = this.#knative = undefined;
    this.#adaptive?.release();
  }
}
