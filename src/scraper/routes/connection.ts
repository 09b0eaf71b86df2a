import type { RevisionDeps } from '../deps.ts';
import { failure, type Failure } from '../failure.ts';
import type { PodStat, Signal } from '../signals/signal.ts';
import type { ScrapeConnection, ScrapeReply } from '../transport.ts';

// Three seconds, as in Knative. Counting ticks needs no timer, and a stall of our own event loop
// does not use them up.
const DEADLINE_TICKS = 3;

export type Answer = PodStat | Failure;
type OnAnswer = (answer: Answer, connection: Connection) => void;

function read(reply: ScrapeReply, signal: Signal): Answer {
  if (reply.kind === 'error') {
    if (reply.cause !== 'too-large') return failure(reply.cause);
    return failure('too-large', `the answer is too large to be ${signal.answerName}`);
  }
  if (reply.status < 200 || reply.status > 299) return failure('status', `HTTP ${reply.status}`);
  return signal.read(reply.body, reply.contentType);
}

/** One socket with one request at a time. It enforces the deadline and counts towards the limits. */
export class Connection {
  /** The pod whose address was dialled; undefined for a Service. */
  readonly dialled: string | undefined;
  closed = false;
  readonly #deps: RevisionDeps;
  readonly #socket: ScrapeConnection;
  readonly #keepAlive: boolean;
  #onAnswer: OnAnswer | undefined;
  #ticks = 0;

  /** `to` is a pod, or a Service's address without a name. Its route has `held` other connections. */
  constructor(deps: RevisionDeps, to: { ip: string; name?: string }, held: number) {
    deps.connections.add();
    deps.ledger.note(deps.host, to.ip);
    this.dialled = to.name;
    this.#deps = deps;
    this.#socket = deps.transport.connect(to.ip, deps.signal.request);
    this.#keepAlive = deps.limits.keepSocket(held);
  }

  get busy(): boolean {
    return this.#onAnswer !== undefined;
  }

  /** Calls `onAnswer` once, later, unless closed first. */
  ask(onAnswer: OnAnswer): void {
    const { host, signal, limits, requests } = this.#deps;
    const direct = this.dialled !== undefined;
    requests.add(direct ? 'direct' : 'service');
    limits.inFlight++;
    this.#onAnswer = onAnswer;
    this.#ticks = 0;
    // On a request to the Service the header would pin it to the ClusterIP, where no pod is.
    const passthrough = direct && this.#deps.network().meshPodAddressability;
    this.#socket.get({ host, passthrough }, (reply) => {
      this.#finish(read(reply, signal), this.#keepAlive && reply.kind === 'response');
    });
  }

  /** To be called once a second while it is busy. */
  tick(): void {
    if (++this.#ticks >= DEADLINE_TICKS) this.#finish(failure('timeout'), false);
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.#endRequest();
    if (this.#keepAlive) this.#deps.limits.keptSockets--;
    this.#socket.close();
  }

  #finish(answer: Answer, reusable: boolean): void {
    const onAnswer = this.#onAnswer;
    if (!onAnswer) return;
    this.#endRequest();
    if (!reusable) this.close();
    onAnswer(answer, this);
  }

  #endRequest(): void {
    if (this.#onAnswer) this.#deps.limits.inFlight--;
    this.#onAnswer = undefined;
  }
}
