import type { Clock, Timer } from '../../src/runtime/clock.ts';

interface Task {
  input: boolean;
  run: (() => void) | undefined;
}

/** One process's view of a shared clock. While it is frozen or dead, none of its callbacks run. */
export class VirtualProcess implements Clock {
  state: 'running' | 'frozen' | 'dead' = 'running';
  /** Its sockets, as the functions that close them. */
  readonly sockets = new Set<() => void>();
  #clock: Clock;
  #held: Task[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  now() {
    return this.#clock.now();
  }

  after(delayMs: number, run: () => void): Timer {
    return this.#schedule(delayMs, { input: false, run });
  }

  /** Something arrives from the network. */
  deliver(delayMs: number, run: () => void): Timer {
    return this.#schedule(delayMs, { input: true, run });
  }

  freeze() {
    if (this.state === 'running') this.state = 'frozen';
  }

  /** An event loop may come to its overdue timers or to its sockets first. */
  thaw(first: 'timers' | 'input' = 'timers') {
    if (this.state !== 'frozen') return;
    this.state = 'running';
    const rank = (task: Task) => Number(task.input !== (first === 'input'));
    for (const task of this.#held.splice(0).sort((a, b) => rank(a) - rank(b))) {
      this.#schedule(0, task);
    }
  }

  kill() {
    this.state = 'dead';
    for (const close of this.sockets) close();
    this.sockets.clear();
  }

  #schedule(delayMs: number, task: Task): Timer {
    const timer = this.#clock.after(delayMs, () => {
      if (this.state === 'running') task.run?.();
      else if (this.state === 'frozen') this.#held.push(task);
    });
    return {
      cancel: () => {
        task.run = undefined;
        timer.cancel();
      },
    };
  }
}
