// What is remembered of each workload for people. It outlasts the workload, and decides nothing.
import type { Plan } from '../autoscaler/plan.ts';
import type { View } from '../autoscaler/view.ts';
import type { Clock } from '../runtime/clock.ts';
import type { Counter } from '../runtime/metrics.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { Accounts } from './accounting/accounts.ts';
import { startOf } from './accounting/ledger.ts';
import { DAY_MS, DecisionRecord, SharedRows } from './decisions.ts';
import { LastNoted } from './last-noted.ts';
import type { Decision, JournalSource, Period, Statement } from './snapshot.ts';
import type { Workload } from './workload.ts';

/** Workloads that were deleted, or went to another replica. Test: journal.test.ts "the oldest". */
export const MAX_DEPARTED = 1000;
const TRIM_EVERY_MS = 600_000;

export class Journal implements JournalSource {
  readonly #clock: Clock;
  readonly #startedAt: number;
  readonly #accounts: Accounts;
  readonly #records = new Map<string, DecisionRecord>();
  /** When each left, the earliest first. */
  readonly #departed = new Map<string, number>();
  readonly #shared = new SharedRows();
  readonly #folded: Counter;
  readonly #forgotten: Counter;
  #trimmedAt = 0;

  constructor({ clock, metrics }: Runtime, shadow: boolean) {
    this.#clock = clock;
    this.#startedAt = clock.now();
    this.#accounts = new Accounts(metrics, shadow);
    this.#folded = metrics.counter({
      name: 'tidegate_decisions_folded_total',
      help: 'Recorded decisions that were joined with their neighbours to save memory.',
    });
    this.#forgotten = metrics.counter({
      name: 'tidegate_departed_forgotten_total',
      help: 'Deleted or moved workloads whose record was dropped before it was a day old.',
    });
  }

  note(workload: Workload, view: View, plan: Plan, now: number): void {
    if (workload.noted?.takeLoad(workload, view, plan, now)) return;
    const { key, settings, counts } = workload;
    let record = this.#records.get(key);
    if (!record) this.#records.set(key, (record = new DecisionRecord(this.#shared)));
    if (this.#departed.size > 0) this.#departed.delete(key);
    const folded = record.add({
      at: now,
      reason: plan.reason,
      want: plan.want,
      least: plan.want,
      count: 1,
      replicas: counts.replicas,
      ready: counts.ready,
      unit: settings.plain ? 'pods' : settings.metric,
      load: plan.load,
      stable: plan.sizing?.stable,
      panic: plan.sizing?.panic,
      target: settings.plain ? 1 : settings.target,
      // Beside an application metric that decided, the need is only that of the requests.
      need: plan.reason === 'follows-metric' && !settings.plain ? undefined : plan.sizing?.need,
    });
    if (folded > 0) this.#folded.add(folded);
    const buffer = this.#accounts.note(workload, view, plan, now);
    if (buffer) (workload.noted ??= new LastNoted(buffer)).set(workload, view, plan);
  }

  /** The workload was deleted, or is now another replica's. */
  close({ key }: Workload, now: number): void {
    const record = this.#records.get(key);
    if (!record) return;
    this.#accounts.close(key, now);
    record.add({ at: now, count: 1, replicas: 0, ready: 0, unit: 'pods', target: 0 });
    this.#departed.set(key, now);
    const [oldest] = this.#departed.keys();
    if (oldest === undefined || this.#departed.size <= MAX_DEPARTED) return;
    this.#forget(oldest);
    this.#forgotten.add();
  }

  sweep(now: number): void {
    this.#accounts.sweep(now);
    if (now - this.#trimmedAt < TRIM_EVERY_MS) return;
    this.#trimmedAt = now;
    for (const [key, at] of this.#departed) if (now - at > DAY_MS) this.#forget(key);
    for (const record of this.#records.values()) record.trim(now);
  }

  decisions(key: string, from: number): Decision[] | undefined {
    return this.#records.get(key)?.since(from);
  }

  statement(period: Period): Statement {
    const now = this.#clock.now();
    const from = Math.round(Math.max(this.#startedAt, startOf(period, now)));
    return { from, workloads: this.#accounts.read(period, now) };
  }

  #forget(key: string): void {
    this.#records.get(key)?.release();
    this.#records.delete(key);
    this.#accounts.forget(key);
    this.#departed.delete(key);
  }
}
