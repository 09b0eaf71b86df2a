// The limit on answers to /metrics. A scrape waits for a place, since one that is refused could be
// Prometheus's. A client that has stopped reading keeps its place only while nobody waits.
import type { Clock, Timer } from '../runtime/clock.ts';
import { MAX_WAITING } from './reader-queue.ts';

/** Long enough for a lost packet to be sent again, and a tenth of Prometheus's default timeout. */
export const STALL_CHECK_MS = 1000;

export interface Scrape {
  readonly socket: { readonly destroyed: boolean; readonly bytesWritten: number };
  readonly response: { readonly writableNeedDrain: boolean };
  /** Must not reject. The scrape has a place until this resolves. */
  answer(): Promise<void>;
  cutOff(): void;
}

export class ScrapeQueue {
  readonly #clock: Clock;
  readonly #places: number;
  readonly #running = new Set<Scrape>();
  #waiting: Scrape[] = [];
  #stallCheck: Timer | undefined;

  constructor(clock: Clock, places: number) {
    this.#clock = clock;
    this.#places = places;
  }

  /** False if the queue is full. A scrape whose connection closes while it waits is dropped. */
  add(scrape: Scrape): boolean {
    this.#advance();
    if (this.#waiting.length >= MAX_WAITING) return false;
    this.#waiting.push(scrape);
    this.#advance();
    return true;
  }

  #advance(): void {
    this.#waiting = this.#waiting.filter(({ socket }) => !socket.destroyed);
    for (const scrape of this.#waiting.splice(0, this.#places - this.#running.size)) {
      this.#running.add(scrape);
      void scrape.answer().finally(() => {
        this.#running.delete(scrape);
        this.#advance();
      });
    }
    if (this.#waiting.length > 0) {
      this.#stallCheck ??= this.#startStallCheck();
    } else {
      this.#stallCheck?.cancel();
      this.#stallCheck = undefined;
    }
  }

  #startStallCheck(): Timer {
    const sent = new Map([...this.#running].map((one) => [one, one.socket.bytesWritten]));
    return this.#clock.after(STALL_CHECK_MS, () => {
      this.#stallCheck = undefined;
      this.#advance();
      if (this.#waiting.length === 0) return;
      for (const scrape of this.#running) {
        // A scrape that sent nothing because this process was busy does not wait for a drain.
        const silent = scrape.socket.bytesWritten === sent.get(scrape);
        if (silent && scrape.response.writableNeedDrain) scrape.cutOff();
      }
    });
  }
}
