// Everything around the autoscaler in one run, and the waits and checks that scenarios share.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ControlPlane } from '../../test/support/control-plane.ts';
import { until } from '../../test/support/processes.ts';
import { Activator } from './activator.ts';
import { ApiProxy } from './api-proxy.ts';
import { Fleet } from './fleet.ts';
import { Network } from './network.ts';
import { Subject } from './subject.ts';

const QUIET_MS = 3000;

export class Rig {
  readonly fleet: Fleet;
  readonly network: Network;
  readonly activator: Activator;
  readonly proxy: ApiProxy;
  readonly subject: Subject;
  readonly failed: string[] = [];

  constructor(plane: ControlPlane, command: readonly string[], logs: string) {
    this.fleet = new Fleet(plane.admin);
    this.network = new Network(this.fleet);
    this.activator = new Activator(this.fleet);
    this.proxy = new ApiProxy(plane);
    this.subject = new Subject(command, join(logs, 'autoscaler.log'));
  }

  /** Starts the autoscaler, and waits until it listens to the activator. */
  async boot(): Promise<void> {
    this.proxy.start();
    this.network.start();
    this.activator.start(this.subject.start());
    await this.need('the activator connects', 60, () => this.activator.connected);
  }

  check(what: string, holds: boolean): void {
    if (!holds) this.failed.push(what);
  }

  /** Waits for a step that the scenario cannot go on without. Returns the seconds that it took. */
  async need(what: string, limitSeconds: number, holds: () => boolean): Promise<number> {
    const startMs = performance.now();
    await until(`this: ${what}`, () => this.subject.exited || holds(), limitSeconds * 1000);
    if (this.subject.exited) throw new Error(`the autoscaler exited before this: ${what}`);
    return (performance.now() - startMs) / 1000;
  }

  /** Waits for three seconds without a write. False if they do not come within the limit. */
  async quiet(limitSeconds: number): Promise<boolean> {
    for (let waitedMs = 0; waitedMs < limitSeconds * 1000; waitedMs += QUIET_MS) {
      const { writes } = this.proxy;
      await sleep(QUIET_MS);
      if (this.proxy.writes === writes) return true;
    }
    return false;
  }
}
