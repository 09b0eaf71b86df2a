// One request for the page or the API is answered in each turn of the event loop. Node accepts
// one connection a turn, and /metrics renders one chunk a turn, so long turns would starve a scrape.
import { MAX_CONNECTIONS } from './connections.ts';

/** One for each connection. Only a client that pipelines its requests can reach this. */
export const MAX_WAITING = MAX_CONNECTIONS;

interface Waiting {
  readonly socket: { readonly destroyed: boolean };
  answer(): void;
}

export class ReaderQueue {
  #waiting: Waiting[] = [];
  #scheduled = false;

  /** False if the queue is full. A request whose connection closes while it waits is dropped. */
  add(request: Waiting): boolean {
    if (this.#waiting.length >= MAX_WAITING) this.#dropClosed();
    if (this.#waiting.length >= MAX_WAITING) return false;
    this.#waiting.push(request);
    this.#schedule();
    return true;
  }

  #dropClosed(): void {
    this.#waiting = this.#waiting.filter(({ socket }) => !socket.destroyed);
  }

  #schedule(): void {
    if (this.#scheduled || this.#waiting.length === 0) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      this.#dropClosed();
      this.#waiting.shift()?.answer();
      this.#schedule();
    });
  }
}
