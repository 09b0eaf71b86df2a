import type { Outcome } from './addressability.ts';
import type { Answer } from '../signals/signal.ts';
import type { Dialer } from './dialer.ts';
import type { Connection } from './connection.ts';
import type { ReadyPod } from '../target.ts';

/**
 * A balancer picks the dialled pod 1 time in N, so each match multiplies the odds against one by
 * N. These odds count as proof: 20 matches in a row with two pods, 13 with three, 3 with 100.
 */
export const PROOF_ODDS = 1e6;

interface Options {
  readonly dialer: Dialer;
  readonly host: string;
  readonly pods: readonly ReadyPod[];
  readonly pod: ReadyPod;
  readonly onEnd: (outcome: Outcome) => void;
}

/** Asks one pod IP again and again, until another pod answers or chance is ruled out. */
export class PodTest {
  readonly #options: Options;
  #connection: Connection | undefined;
  #odds = 1;

  constructor(options: Options) {
    this.#options = options;
  }

  ask(): void {
    const { dialer, host, pod } = this.#options;
    if (!this.#connection || this.#connection.closed) this.#connection = dialer.open(host, pod, 0);
    dialer.ask(this.#connection, host, (_, answer) => this.#judge(answer));
  }

  tick(): void {
    this.#connection?.tick();
  }

  end(outcome: Outcome): void {
    this.#connection?.close();
    this.#options.onEnd(outcome);
  }

  #judge(answer: Answer): void {
    const { dialer, pod, pods } = this.#options;
    if (!answer.ok) {
      dialer.failures.add(answer.cause);
      return this.end('inconclusive');
    }
    const { podName } = answer.stat;
    if (podName !== pod.name) {
      // A stranger may simply have been given the address of a pod that is gone.
      const sibling = pods.some(({ name }) => name === podName);
      return this.end(sibling ? 'not-addressable' : 'inconclusive');
    }
    if (pods.length === 1) return this.end('reachable');
    this.#odds *= pods.length;
    return this.#odds >= PROOF_ODDS ? this.end('addressable') : this.ask();
  }
}
