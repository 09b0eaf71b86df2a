import { isIdle, isPlaceholder, keyOf, type StatMessage } from '../../../protocol/stat.ts';
import type { Clock, Timer } from '../../../runtime/clock.ts';
import type { Counter } from '../../../runtime/metrics.ts';
import type { Runtime } from '../../../runtime/runtime.ts';

// Flush after this long without a report. Reports that waited in a socket arrive back to back, or
// 10 ms apart if a replica forwards them.
const QUIET_MS = 20; // Test: inbox.test.ts "reports that never pause"
// With many activators there may be no such pause, so flush after this long at the latest.
const MAX_WAIT_MS = 250; // Test: inbox.test.ts "reports that never pause"
// About as many reports as the largest message holds. Past this, flush at once.
const MAX_REPORTS = 50_000;

/**
 * Buffers reports until the sockets are drained, and delivers only each activator's newest for each
 * revision. Activators send no timestamp, so after a stall of this process or of the network, a
 * report is known to be old only because a newer one follows it at once.
 */
export class ReportInbox {
  readonly #clock: Clock;
  readonly #deliver: (messages: StatMessage[]) => void;
  readonly #superseded: Counter;
  /** Undefined between batches. A Map that lasted would take each batch into V8's old generation. */
  #newest: Map<string, StatMessage> | undefined;
  #flushBy = Infinity;
  #timer: Timer | undefined;

  constructor({ clock, metrics }: Runtime, deliver: (messages: StatMessage[]) => void) {
    this.#clock = clock;
    this.#deliver = deliver;
    this.#superseded = metrics.counter({
      name: 'tidegate_stats_superseded_total',
      help: 'Activator reports that arrived together with a newer one, as after a stall.',
    });
  }

  add(messages: readonly StatMessage[]): void {
    const newest = (this.#newest ??= new Map<string, StatMessage>());
    const urgent: StatMessage[] = [];
    for (const message of messages) {
      const source = `${keyOf(message)} ${message.stat.podName}`;
      const waiting = newest.get(source);
      if (waiting && waiting.stat.timestamp > message.stat.timestamp) {
        this.#superseded.add();
      } else if (isPlaceholder(message.stat)) {
        // A placeholder may be a wake-up, so it does not wait. The idle report before it goes too:
        // without that, the placeholder would pass for a measured load of 1.
        newest.delete(source);
        if (waiting && isIdle(waiting.stat)) urgent.push(waiting);
        else if (waiting) this.#superseded.add();
        urgent.push(message);
      } else {
        if (waiting) this.#superseded.add();
        newest.set(source, message);
      }
    }
    if (urgent.length > 0) this.#deliver(urgent);
    if (newest.size >= MAX_REPORTS) return this.#flush();
    if (urgent.length === messages.length) return;
    const now = this.#clock.now();
    this.#flushBy = Math.min(this.#flushBy, now + MAX_WAIT_MS);
    this.#timer?.cancel();
    this.#timer = this.#clock.after(Math.min(QUIET_MS, this.#flushBy - now), () => this.#flush());
  }

  stop(): void {
    this.#timer?.cancel();
  }

  #flush(): void {
    const messages = [...(this.#newest?.values() ?? [])];
    this.#timer?.cancel();
    this.#newest = undefined;
    this.#flushBy = Infinity;
    if (messages.length > 0) this.#deliver(messages);
  }
}
