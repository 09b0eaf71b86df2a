import type { StatMessage } from '../../protocol/stat.ts';
import { every, type Clock, type Timer } from '../../runtime/clock.ts';
import type { Revision } from './revision.ts';

const REPORT_PERIOD_MS = 1000;

/**
 * Reports a revision's first request at once, then its traffic each second, and ends with a report
 * of zeros. Nothing is sent again.
 */
export class Activator {
  /** The open connection to an autoscaler, if there is one. */
  link: ((messages: readonly StatMessage[]) => void) | undefined;
  /** While set, reports are lost although the connection stays open. */
  silent = false;
  readonly #clock: Clock;
  /** For each revision with recent traffic: the requests reported ahead of its next report. */
  readonly #recent = new Map<Revision, number>();
  #beat: Timer | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  notice(revision: Revision): void {
    if (this.#recent.has(revision)) return;
    this.#recent.set(revision, 1);
    this.#beat ??= every(this.#clock, REPORT_PERIOD_MS, () => this.#report());
    this.#send([messageFor(revision, 1)]);
  }

  #report(): void {
    const now = this.#clock.now();
    const messages: StatMessage[] = [];
    for (const [revision, ahead] of this.#recent) {
      const load = revision.atActivator.mean(now);
      messages.push(messageFor(revision, Math.max(0, load - ahead)));
      if (load === 0 && revision.atActivator.level === 0) this.#recent.delete(revision);
      else this.#recent.set(revision, 0);
    }
    if (this.#recent.size === 0) {
      this.#beat?.cancel();
      this.#beat = undefined;
    }
    this.#send(messages);
  }

  #send(messages: readonly StatMessage[]): void {
    if (!this.silent) this.link?.(messages);
  }
}

const messageFor = ({ namespace, name }: Revision, load: number): StatMessage => ({
  namespace,
  name,
  stat: {
    podName: 'activator-0',
    concurrency: load,
    proxiedConcurrency: 0,
    requests: load,
    proxiedRequests: 0,
    uptimeSeconds: 0,
    timestamp: 0,
  },
});
