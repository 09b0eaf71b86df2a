// One seed's cluster: its settings, replicas and revisions, and the truth about their traffic.
import type { Revision } from '../../src/demo/cluster/revision.ts';
import { Buckets } from '../../src/sharding/buckets.ts';
import type { ApiFault, Call } from '../support/memory-api.ts';
import type { Replica } from '../support/replica.ts';
import { World } from '../support/world.ts';
import type { Dice } from './dice.ts';

export const TARGET = 7;
/** Between whole pods, so that the count they need is beyond doubt. */
const DEMANDS = [0, 0, 0, 4, 4, 11, 18, 32];
export const LEASE_SECONDS = 15;

export interface Bounds {
  readonly min: number;
  readonly max: number;
}

/** What happens under one revision name. Both lists are oldest first. */
export interface Role {
  readonly name: string;
  readonly annotations: Record<string, string>;
  readonly demands: { at: number; demand: number }[];
  readonly bounds: (Bounds & { at: number })[];
  revision: Revision;
}

export const within = ({ min, max }: Bounds, pods: number) =>
  Math.min(max || Infinity, Math.max(min, pods));

const boundsAnnotations = ({ min, max }: Bounds) => ({
  'min-scale': `${min}`,
  'max-scale': `${max}`,
});

export class Stage {
  readonly world: World;
  readonly dice: Dice;
  readonly windowMs: number;
  readonly buckets: Buckets;
  readonly roles: Role[];
  /** The faults now in force on API calls. The first with an answer wins. */
  readonly apiFaults = new Set<(call: Call) => ApiFault | undefined>();
  /** By identity: until when a replica may not know that its Lease was taken by force. */
  readonly robbed = new Map<string, number>();
  readonly note: (text: string) => void;

  constructor(seed: number, dice: Dice, note: (at: number, text: string) => void) {
    this.dice = dice;
    this.windowMs = dice.pick([6000, 6000, 10_000]);
    const [replicas, buckets] = [dice.between(1, 3), dice.between(1, 3)];
    this.buckets = new Buckets(buckets);
    const config = {
      'config-autoscaler': {
        'stable-window': `${this.windowMs}ms`,
        'scale-to-zero-grace-period': dice.pick(['1s', '4s']),
        // Otherwise the backoff may rightly hold pods for longer than a seed lasts.
        'tidegate.max-hold': '10s',
      },
      'config-leader-election': { buckets: `${buckets}` },
    };
    const world = (this.world = new World({ seed, config }));
    this.note = (text) => note(world.now, text);
    world.network.mesh = dice.pick(['none', 'none', 'strict', 'registry-only', 'passthrough']);
    world.cluster.podStartMs = dice.pick([300, 1000, 4000]);
    const lagMs = dice.pick([10, 100, 1500]);
    world.cluster.lagMs = () => dice.between(1, lagMs);
    this.note(`${replicas} replicas, mesh ${world.network.mesh}, ${JSON.stringify(config)}`);

    const names = ['shop', 'cart', 'mail'].slice(0, dice.between(2, 3));
    this.roles = names.map((name) => this.#cast(`${name}-00001`));
    for (let i = 0; i < replicas; i++) world.start();
  }

  /** Replicas that have not been killed or told to stop. */
  get living(): Replica[] {
    return this.world.replicas.filter((replica) => replica.listening);
  }

  /** A living replica, most often one that holds a Lease. */
  victim(): Replica | undefined {
    const { dice, living } = this;
    const holder = this.world.holderOf(dice.pick(this.buckets.names));
    const holding = living.find(({ identity }) => identity === holder);
    return holding && dice.chance(0.7) ? holding : dice.pick(living);
  }

  later(ms: number, run: () => void) {
    this.world.clock.after(ms, run);
  }

  changeDemand(role: Role) {
    const demand = this.dice.pick(DEMANDS);
    role.demands.push({ at: this.world.now, demand });
    role.revision.demand = demand;
    this.note(`demand ${role.name} ${demand}`);
  }

  changeBounds(role: Role) {
    const bounds = this.#drawBounds();
    role.bounds.push(bounds);
    this.world.annotate(role.revision, boundsAnnotations(bounds));
    return bounds;
  }

  /** Deletes the revision and makes another under its name. */
  remake(role: Role) {
    const { demand } = role.revision;
    const bounds = role.bounds.at(-1)!;
    this.world.cluster.remove(role.revision);
    role.revision = this.world.add(role.name, {
      demand,
      replicas: within(bounds, 1),
      annotations: { ...role.annotations, ...boundsAnnotations(bounds) },
    });
  }

  #drawBounds() {
    const { dice, world } = this;
    return { at: world.now, min: dice.pick([0, 0, 0, 1, 2]), max: dice.pick([0, 0, 2, 3]) };
  }

  #cast(name: string): Role {
    const { dice, world } = this;
    const annotations = {
      'target-burst-capacity': dice.pick(['0', '0', '0', '10', '211', '-1']),
      'tidegate.dev/policy': dice.pick(['adaptive', 'knative']),
    };
    const bounds = this.#drawBounds();
    const demand = dice.pick(DEMANDS);
    const options = {
      demand,
      replicas: within(bounds, dice.between(1, 4)),
      running: dice.chance(0.7),
      annotations: { ...annotations, ...boundsAnnotations(bounds) },
    };
    this.note(`add ${name} ${JSON.stringify(options)}`);
    const demands = [{ at: world.now, demand }];
    return { name, annotations, demands, bounds: [bounds], revision: world.add(name, options) };
  }
}
