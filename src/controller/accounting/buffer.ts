// Most of what it costs to count one second is fetching the account and its twin from memory. While
// only a workload's load changes, its seconds are therefore collected, and counted in one go.
import type { Account, Observation } from './account.ts';

// A report counts what is buffered of all workloads at once, so this bounds its delay.
const BUFFERED_SECONDS = 10;
// A second is a row of numbers: the second itself, its concurrency and its requests.
const COLUMNS = 3;

export class ObservationBuffer {
  /** The second of the newest observation. */
  observedAt: number;
  readonly #account: Account;
  readonly #rows = Array<number>(BUFFERED_SECONDS * COLUMNS).fill(0);
  #length = 0;
  readonly #phase: number;
  /** The first second that needs a whole observation again. */
  #dueAt = 0;

  /** Buffers of different `phase` are drained in different seconds, which spreads the work. */
  constructor(account: Account, second: number, phase: number) {
    this.#phase = phase;
    this.#account = account;
    this.observedAt = second;
  }

  add(observation: Observation): void {
    const { second } = observation;
    this.drain().observe(observation);
    this.observedAt = second;
    this.#dueAt = second + BUFFERED_SECONDS - ((second + this.#phase) % BUFFERED_SECONDS);
  }

  /** For an observation that differs from the last only in its load. False if `add` is due. */
  addLoad(second: number, concurrency: number, requests: number): boolean {
    if (second >= this.#dueAt || second < this.observedAt) return false;
    // The last observation in a second stands for it.
    const row =
      this.#length > 0 && second === this.observedAt ? this.#length - COLUMNS : this.#length;
    this.observedAt = this.#rows[row] = second;
    this.#rows[row + 1] = concurrency;
    this.#rows[row + 2] = requests;
    this.#length = row + COLUMNS;
    return true;
  }

  /** The account, with every observation so far. */
  drain(): Account {
    const rows = this.#rows;
    for (let row = 0; row < this.#length; row += COLUMNS) {
      this.#account.observeLoad(rows[row] ?? 0, rows[row + 1] ?? 0, rows[row + 2] ?? 0);
    }
    this.#length = 0;
    return this.#account;
  }
}
