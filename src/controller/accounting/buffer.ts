// Most of what it costs to count one second is fetching the account and its twin from memory. While
// only a workload's load changes, its seconds are therefore collected, and counted in one go.
import type { Account, Observation } from './account.ts';

// A report counts what is buffered of all workloads at once, so this bounds its delay.
const BUFFERED_SECONDS = 10;
// A second is a row of numbers: the second itself, its concurrency and its requests.
const COLUMNS = 3;

const differsOnlyInLoad = (a: Observation, b: Observation): boolean =>
  a.settings === b.settings &&
  a.replicas === b.replicas &&
  a.ready === b.ready &&
  a.pod === b.pod &&
  a.known === b.known &&
  a.isNew === b.isNew &&
  a.comparable === b.comparable &&
  a.warm?.pods === b.warm?.pods &&
  a.warm?.kind === b.warm?.kind;

export class ObservationBuffer {
  /** The second of the newest observation. */
  observedAt: number;
  readonly #account: Account;
  readonly #rows = Array<number>(BUFFERED_SECONDS * COLUMNS).fill(0);
  #length = 0;
  readonly #phase: number;
  /** The last observation that was not buffered. The rows differ from it only in their load. */
  #base: Observation;

  /** Buffers of different `phase` are drained in different seconds, which spreads the work. */
  constructor(account: Account, first: Observation, phase: number) {
    this.#phase = phase;
    this.#account = account;
    this.#base = first;
    this.observedAt = first.second;
  }

  add(observation: Observation): void {
    const { second, concurrency, requests } = observation;
    // The last observation in a second stands for it.
    const row =
      this.#length > 0 && second === this.observedAt ? this.#length - COLUMNS : this.#length;
    this.observedAt = second;
    const isDue = row === this.#rows.length || (second + this.#phase) % BUFFERED_SECONDS === 0;
    if (isDue || !differsOnlyInLoad(observation, this.#base)) {
      this.drain().observe((this.#base = observation));
      return;
    }
    this.#rows[row] = second;
    this.#rows[row + 1] = concurrency;
    this.#rows[row + 2] = requests;
    this.#length = row + COLUMNS;
  }

  /** The account, with every observation so far. */
  drain(): Account {
    const rows = this.#rows;
    for (let row = 0; row < this.#length; row += COLUMNS) {
      this.#account.observe({
        ...this.#base,
        second: rows[row] ?? 0,
        concurrency: rows[row + 1] ?? 0,
        requests: rows[row + 2] ?? 0,
      });
    }
    this.#length = 0;
    return this.#account;
  }
}
