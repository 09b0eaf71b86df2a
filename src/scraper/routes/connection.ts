import { failure, readAnswer, type Answer } from '../signals/signal.ts';
import type { Limits } from './limits.ts';
import type { ScrapeConnection, ScrapeRequest } from '../transport.ts';

// Three seconds, as in Knative. Counting ticks needs no timer, and a stall of our own event loop
// does not use them up.
const DEADLINE_TICKS = 3;

export type OnAnswer = (connection: Connection, answer: Answer) => void;

/** One connection, with its request's deadline and its share of the limits. */
export class Connection {
  /** The pod whose address was dialled; undefined for a Service. */
  readonly dialled: string | undefined;
  readonly #socket: ScrapeConnection;
  readonly #limits: Limits;
  readonly #kept: boolean;
  #onAnswer: OnAnswer | undefined;
  #ticks = 0;
  #closed = false;

  /** `held` is the number of connections that its revision has already. */
  constructor(socket: ScrapeConnection, limits: Limits, held: number, dialled?: string) {
    this.dialled = dialled;
    this.#socket = socket;
    this.#limits = limits;
    this.#kept = limits.keepSocket(held);
  }

  get busy(): boolean {
    return this.#onAnswer !== undefined;
  }

  get closed(): boolean {
    return this.#closed;
  }

  /** Calls `onAnswer` once, later, unless closed first. */
  ask(request: ScrapeRequest, onAnswer: OnAnswer): void {
    this.#onAnswer = onAnswer;
    this.#ticks = 0;
    this.#limits.requestStarted();
    this.#socket.get(request, (reply) => {
      this.#settle(readAnswer(reply), this.#kept && reply.kind === 'response');
    });
  }

  /** To be called once a second while it is busy. */
  tick(): void {
    if (++this.#ticks >= DEADLINE_TICKS) this.#settle(failure('timeout'), false);
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#endRequest();
    if (this.#kept) this.#limits.releaseSocket();
    this.#socket.close();
  }

  #settle(answer: Answer, reusable: boolean): void {
    const onAnswer = this.#onAnswer;
    if (!onAnswer) return;
    this.#endRequest();
    if (!reusable) this.close();
    onAnswer(this, answer);
  }

  #endRequest(): void {
    if (this.#onAnswer) this.#limits.requestEnded();
    this.#onAnswer = undefined;
  }
}
