// The invariants. They are judged from the cluster's side, never from a controller's own state.
import type { Change } from '../../src/demo/api/store.ts';
import type { Call } from '../support/memory-api.ts';
import type { Replica } from '../support/replica.ts';
import { TARGET, within, type Role, type Stage } from './stage.ts';

export type Invariant =
  | 'one writer'
  | 'activator before zero'
  | 'within bounds'
  | 'no blind scale-down'
  | 'convergence'
  | 'no crash';

export interface Violation {
  readonly invariant: Invariant;
  readonly message: string;
}

const REVISION_OBJECTS = ['deployments', 'podautoscalers', 'metrics', 'serverlessservices'];
/** A silent watch may take two minutes to notice, and old bounds stay in the cache until then. */
const STALE_BOUNDS_MS = 125_000;
/** A report covers the second before it, and a decision may be two seconds old. */
const DATA_AGE_MS = 4000;
/** Samples taken while pods come and go read a little low. */
const ESTIMATE_FLOOR = 0.75;

/** The entries of a timeline that were in force at some moment from `from` to `to`. */
const inForce = <T extends { at: number }>(timeline: T[], from: number, to: number) =>
  timeline.filter((entry, i) => entry.at <= to && (timeline[i + 1]?.at ?? Infinity) >= from);

export class Referee {
  violation: Violation | undefined;
  /** How often each invariant was put to the test. */
  readonly judged = { writes: 0, scaleDowns: 0, zeros: 0 };
  #stage: Stage;
  #senders = new WeakMap<Call, Replica>();
  #heardAt = new Map<string, number>();

  constructor(stage: Stage) {
    this.#stage = stage;
    const { world } = stage;
    world.onData = (replica, key) => this.#heardAt.set(`${replica.name} ${key}`, world.now);
    for (const resource of REVISION_OBJECTS) {
      world.store.subscribe(resource, (change) => this.#landed(change));
    }
  }

  fail(invariant: Invariant, message: string) {
    if (!this.violation) this.#stage.note(`VIOLATION ${invariant}: ${message}`);
    this.violation ??= { invariant, message };
  }

  /** A call leaves a replica. A write is judged here too, as it may never land. */
  sent(call: Call) {
    if (call.method === 'GET' || call.method === 'WATCH') return;
    if (!REVISION_OBJECTS.includes(call.resource)) return;
    const sender = this.#stage.world.replicas.findLast(({ name }) => name === call.by)!;
    this.#senders.set(call, sender);
    const name = call.method === 'POST' ? JSON.parse(call.body!).metadata.name : call.key;
    this.#checkWriter(sender, this.#roleOf(name), `sent ${call.method} ${call.path}`);
  }

  /** The controller survives an exception in a decision, and logs it. */
  readLogs() {
    for (const { name, runtime } of this.#stage.world.replicas) {
      const bug = runtime.log.lines.find(({ fields }) => fields['kind'] === 'bug');
      if (bug) this.fail('no crash', `${name} logged ${JSON.stringify(bug)}`);
    }
  }

  /** What keeps the cluster from being settled, if anything does. */
  unsettled(): string | undefined {
    const { world, roles, buckets, living } = this.#stage;
    for (const bucket of buckets.names) {
      const holder = world.holderOf(bucket);
      if (!living.some(({ identity }) => identity === holder)) return `${bucket} has "${holder}"`;
    }
    const sick = living.find(({ core }) => !core.alive || !core.ready);
    if (sick) return `${sick.name} is not healthy`;
    const lingering = world.replicas.find((r) => !r.listening && r.process.state !== 'dead');
    if (lingering) return `${lingering.name} has not exited`;
    for (const { revision, bounds, name } of roles) {
      const pods = within(bounds.at(-1)!, Math.ceil(revision.demand / TARGET));
      const { status } = revision.autoscaler!;
      const reported = status?.['actualScale'] === pods && status['desiredScale'] === pods;
      if (!world.settled(revision, pods) || !reported) {
        return `${name} needs ${pods} pods and has ${revision.replicas}: ${JSON.stringify(status)}`;
      }
      if (!revision.sks || !world.store.get('metrics', revision.key)) {
        return `${name} lacks its ServerlessService or its Metric`;
      }
    }
    return undefined;
  }

  #roleOf(objectName: string) {
    return this.#stage.roles.find(({ name }) => objectName.includes(name))!;
  }

  #landed({ resource, object, previous }: Change) {
    const call = this.#stage.world.api.handling;
    const sender = call && this.#senders.get(call);
    // A frozen process cannot call back what it sent while it held the Lease.
    if (!sender || sender.process.state === 'frozen') return;
    const role = this.#roleOf(object.metadata.name);
    this.judged.writes++;
    this.#checkWriter(sender, role, `changed ${resource} ${object.metadata.name}`);
    if (resource !== 'deployments') return;
    const [from, to] = [Number(previous?.spec?.['replicas']), Number(object.spec?.['replicas'])];
    const what = `${sender.name} scaled ${role.name} from ${from} to ${to}`;
    const bounds = inForce(role.bounds, call.at - STALE_BOUNDS_MS, call.at);
    if (bounds.every((allowed) => within(allowed, to) !== to)) {
      this.fail('within bounds', `${what}, outside ${JSON.stringify(bounds)}`);
    }
    if (to >= from) return;
    if (to === 0) this.#checkRoute(role, what);
    if (!bounds.some(({ max }) => max > 0 && max === to)) this.#checkData(role, call, to, what);
  }

  #checkWriter(writer: Replica, role: Role, what: string) {
    const { world, buckets, robbed } = this.#stage;
    const holder = world.holderOf(buckets.names[buckets.indexOf(role.revision.key)]);
    if (holder === writer.identity || world.now < (robbed.get(writer.identity) ?? 0)) return;
    this.fail('one writer', `${writer.name} ${what} while the Lease was held by "${holder}"`);
  }

  #checkRoute({ revision }: Role, what: string) {
    this.judged.zeros++;
    const direct = !revision.proxied || revision.sks?.spec?.['mode'] === 'Serve';
    // Without a ready pod, the route leads to the activator whatever the mode.
    if (direct && revision.ready.length > 0) {
      this.fail('activator before zero', `${what} while requests went straight to its pods`);
    }
  }

  #checkData({ revision, demands }: Role, call: Call, to: number, what: string) {
    this.judged.scaleDowns++;
    const since = call.at - this.#stage.windowMs - DATA_AGE_MS;
    const least = Math.min(...inForce(demands, since, call.at).map(({ demand }) => demand));
    if (to < (least * ESTIMATE_FLOOR) / TARGET) {
      this.fail('no blind scale-down', `${what} under at least ${least} requests all window long`);
    }
    // Behind the activator, its silence is data. Elsewhere only a pod can say that load has fallen.
    const heardAt = this.#heardAt.get(`${call.by} ${revision.key}`) ?? 0;
    if (!revision.proxied && heardAt < since) {
      this.fail('no blind scale-down', `${what} without a report in the whole window`);
    }
  }
}
