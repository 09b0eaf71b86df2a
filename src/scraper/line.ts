import { failure, readAnswer, type Answer } from './answer.ts';
import type { Limits } from './limits.ts';
import type { ScrapeConnection, ScrapeRequest } from './transport.ts';

// Three seconds, as in Knative. Counting beats needs no timer, and a stall of our own event loop
// does not use them up.
const DEADLINE_BEATS = 3;

export type OnAnswer = (line: Line, answer: Answer) => void;

/** One connection, with its request's deadline and its share of the limits. */
export class Line {
  /** The pod whose address was dialled; undefined for a Service. */
  readonly dialled: string | undefined;
  readonly #connection: ScrapeConnection;
  readonly #limits: Limits;
  readonly #kept: boolean;
  #onAnswer: OnAnswer | undefined;
  #beats = 0;
  #closed = false;

  /** `held` is the number of lines that its revision has already. */
  constructor(connection: ScrapeConnection, limits: Limits, held: number, dialled?: string) {
    this.dialled = dialled;
    this.#connection = connection;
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
    this.#beats = 0;
    this.#limits.requestStarted();
    this.#connection.get(request, (reply) => {
      this.#settle(readAnswer(reply), this.#kept && reply.kind === 'response');
    });
  }

  /** To be called once a second while it is busy. */
  beat(): void {
    if (++this.#beats >= DEADLINE_BEATS) this.#settle(failure('timeout'), false);
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#endRequest();
    if (this.#kept) this.#limits.releaseSocket();
    this.#connection.close();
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
