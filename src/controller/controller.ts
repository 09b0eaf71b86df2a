import { isOurClass, settingOrigins } from '../config/revision.ts';
import type { Problem } from '../config/types.ts';
import { keyOf, type StatMessage } from '../protocol/stat.ts';
import { every, type Timer } from '../runtime/clock.ts';
import { messageOf } from '../runtime/log.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { Scraper } from '../scraper/scraper.ts';
import type { Caches } from './caches.ts';
import { type Configuration, newProblems } from './configuration.ts';
import { DirtySet, PER_TURN } from './dirty-set.ts';
import { Revision, type Surroundings } from './revision.ts';
import type { Decider, Role } from './role.ts';
import type { RevisionDetail, RevisionSource, RevisionSummary } from './snapshot.ts';
import { Tally } from './tally.ts';

// Samples and events drive most decisions. The sweep only ends waits, which last for seconds.
const SWEEP_MS = 500;
// Every request has a deadline of at most a minute, so work that is older will never end.
const WEDGED_MS = { sweep: 30_000, work: 180_000 };

export interface ControllerParts {
  readonly caches: Caches;
  readonly configuration: Configuration;
  readonly scraper: Scraper;
  role(decider: Decider): Role;
}

/** The only map of revisions. Events mark keys, and samples, marks and timers bring decisions. */
export class Controller implements RevisionSource, Decider {
  readonly #runtime: Runtime;
  readonly #parts: ControllerParts;
  readonly #role: Role;
  readonly #around: Surroundings;
  readonly #tally: Tally;
  readonly #dirty: DirtySet;
  readonly #revisions = new Map<string, Revision>();
  /** Revisions with a time to look again. One at rest is not here, and costs nothing. */
  readonly #awake = new Set<Revision>();
  #sweeper: Timer | undefined;
  #sweptAt = 0;

  constructor(runtime: Runtime, parts: ControllerParts) {
    this.#runtime = runtime;
    this.#parts = parts;
    const role = (this.#role = parts.role(this));
    this.#tally = new Tally(runtime.metrics, this.#revisions);
    this.#dirty = new DirtySet(runtime.clock, (key, inBulk) => void this.refresh(key, inBulk));
    this.#around = {
      now: () => runtime.clock.now(),
      activatorLinked: () => role.activatorLinked,
      caches: {
        live: () => parts.caches.live,
        confirmPods: () => parts.caches.pods.confirm(),
        onHoldExpired: () => this.#tally.expiredStaleHolds.add(),
      },
      amend: (revision, seen) => role.amend(revision, seen),
      onSample: (revision) => this.#decide(revision),
    };
  }

  /** False if the loop is wedged. Waiting for the API server is not being wedged. */
  get alive(): boolean {
    if (!this.#sweeper) return true;
    const now = this.#runtime.clock.now();
    return now - this.#sweptAt < WEDGED_MS.sweep && now - this.#role.busySince < WEDGED_MS.work;
  }

  /** Call once the caches are filled. Nothing is decided before. */
  start(): void {
    this.#sweptAt = this.#runtime.clock.now();
    this.#sweeper = every(this.#runtime.clock, SWEEP_MS, () => this.#sweep());
    this.markAll();
  }

  async stop(): Promise<void> {
    this.#sweeper?.cancel();
    this.#sweeper = undefined;
    this.#dirty.clear();
    this.#parts.scraper.stop();
    await this.#role.stop();
  }

  /** An object of this revision changed. */
  mark(key: string): void {
    const known = this.#revisions.has(key) || this.#parts.caches.autoscalers.get(key);
    if (this.#sweeper && known) this.#dirty.add(key);
  }

  /** Settings or ownership changed. The newest go first, as someone may be waiting for them. */
  markAll(): void {
    if (!this.#sweeper) return;
    const all = [...this.#parts.caches.autoscalers.values()];
    all.sort((a, b) => Number(b.resourceVersion) - Number(a.resourceVersion));
    this.#dirty.addBulk(all.map(keyOf));
  }

  /** Reports from activators. A revision at zero is decided on at once, which wakes it. */
  accept(messages: readonly StatMessage[]): void {
    // A report on thousands of revisions must not hold up pongs and probes.
    const large = messages.length > PER_TURN;
    for (const message of messages) {
      const key = keyOf(message);
      const known = this.#revisions.get(key);
      const objects = known?.objects ?? this.#parts.caches.objects(key);
      const canWait = large && Boolean(objects?.deployment?.replicas);
      // After a takeover, a report may come before its revision's turn. One that has pods keeps
      // them meanwhile, and is reported on again in a second.
      if (!known && canWait) continue;
      const revision = known ?? this.refresh(key, true);
      if (!revision) {
        this.#tally.unusedStats.add('unknown-revision');
        continue;
      }
      if (!revision.onActivatorStat(message.stat))
        this.#tally.unusedStats.add('too-many-activators');
      if (canWait) this.#dirty.add(key);
      else this.#decide(revision);
    }
  }

  refresh(key: string, inBulk = false): Revision | undefined {
    if (!this.#sweeper) return undefined;
    const { caches, configuration } = this.#parts;
    const objects = caches.objects(key);
    const ours =
      objects && !objects.pa.deleting && isOurClass(objects.pa.annotations) && this.#role.owns(key);
    let revision = this.#revisions.get(key);
    if (revision && (!ours || revision.objects.pa.uid !== objects.pa.uid)) {
      this.#drop(revision);
      revision = undefined;
    }
    if (!ours) return undefined;
    const known = revision?.problems ?? [];
    revision ??= new Revision(objects, configuration.current, this.#around, inBulk);
    revision.update(objects, configuration.current);
    this.#revisions.set(key, revision);
    if (revision.problems !== known) this.#warn(key, newProblems(revision.problems, known));
    this.#decide(revision);
    return revision;
  }

  *summaries(): Iterable<RevisionSummary> {
    for (const revision of this.#revisions.values()) {
      if (revision.plan) yield revision.summary(revision.plan);
    }
  }

  detail(key: string): RevisionDetail | undefined {
    const revision = this.#revisions.get(key);
    if (!revision?.plan) return undefined;
    return {
      ...revision.summary(revision.plan),
      origins: settingOrigins(this.#parts.configuration.current, revision.objects.pa),
      problems: revision.problems,
      scrape: this.#parts.scraper.report(key),
      lastFailure: revision.lastFailure,
      history: revision.history.points(),
    };
  }

  #sweep(): void {
    const now = this.#runtime.clock.now();
    for (const { key, plan } of this.#awake) {
      if ((plan?.lookAgainAt ?? 0) <= now) this.#dirty.add(key);
    }
    this.#role.tick();
    this.#sweptAt = now;
  }

  #decide(revision: Revision): void {
    const { scraper } = this.#parts;
    if (!this.#sweeper) return;
    try {
      const plan = this.#tally.decide(revision);
      if (plan.lookAgainAt === undefined) this.#awake.delete(revision);
      else this.#awake.add(revision);
      if (plan.scrape) scraper.watch(revision);
      else scraper.pause(revision.key);
      this.#role.apply(revision, plan);
    } catch (error) {
      // One revision's trouble must not stop the others from scaling.
      this.#tally.faults.add();
      const fields = { revision: revision.key, error: messageOf(error) };
      this.#runtime.log.failure('a decision threw', 'bug', fields);
    }
  }

  #drop(revision: Revision): void {
    this.#revisions.delete(revision.key);
    this.#awake.delete(revision);
    this.#parts.scraper.forget(revision.key);
    this.#role.forget(revision);
  }

  #warn(revision: string, problems: readonly Problem[]): void {
    for (const { key, message } of problems) {
      // A typo in a shared template would otherwise be a line per revision.
      this.#runtime.log.failure('an annotation has a problem', key, { revision, problem: message });
    }
  }
}
