// Faults of the replicas, their Leases and the API server. While one lasts, nobody may be able to act.
import { SYSTEM_NAMESPACE } from '../../src/sandbox/cluster/cluster.ts';
import type { ApiFault, Call } from '../support/memory-api.ts';
import { rivalCampaigns, takeLease } from './rival.ts';
import { LEASE_SECONDS, type Fault, type Stage } from './stage.ts';

const SCOPES: Record<string, (call: Call) => boolean> = {
  'all calls': () => true,
  Leases: (call) => call.resource === 'leases',
  'scale writes': (call) => call.subresource === 'scale',
  'status writes': (call) => call.subresource === 'status',
  ServerlessServices: (call) => call.resource === 'serverlessservices',
  reads: (call) => call.method === 'GET' || call.method === 'WATCH',
};

const onApi =
  (draw: (stage: Stage) => ApiFault): Fault =>
  (stage, ms) => {
    const { dice, apiFaults } = stage;
    const scope = dice.pick(['all calls', ...Object.keys(SCOPES)]);
    const victim = dice.chance(0.4) ? stage.victim()?.name : undefined;
    const share = dice.pick([0.3, 1, 1]);
    const rule = (call: Call) => {
      const aimed = SCOPES[scope]!(call) && (!victim || call.by === victim);
      return aimed && dice.chance(share) ? draw(stage) : undefined;
    };
    apiFaults.add(rule);
    stage.later(ms, () => apiFaults.delete(rule));
    return `${share * 100} % of ${scope} by ${victim ?? 'anyone'}`;
  };

function someWatches({ dice, world }: Stage) {
  const share = dice.pick([0.2, 0.5, 1]);
  const watches = [...world.api.watches].filter(() => dice.chance(share));
  const names = watches.map(({ call }) => `${call.by}:${call.resource}`).join(' ');
  return { watches, names };
}

const endReplica =
  (how: 'crash' | 'stop'): Fault =>
  (stage, ms) => {
    const { dice, world } = stage;
    const replica = stage.victim();
    if (!replica) return 'none is left';
    replica[how]();
    // A container restarts under its name; a new pod, as in a rollout, has a new one.
    const sameName = how === 'crash' && dice.chance(0.5);
    stage.later(dice.pick([0, 500, ms]), () => {
      stage.note(`start ${world.start(sameName ? { name: replica.name } : {}).name}`);
    });
    return replica.name;
  };

const leaseKey = (bucket: string) => `${SYSTEM_NAMESPACE}/${bucket}`;

/** Nothing can stop a holder from writing before it has had time to find out. */
function rob(stage: Stage) {
  const { dice, world } = stage;
  const bucket = dice.pick(stage.buckets.names);
  stage.robbed.set(world.holderOf(bucket), world.now + LEASE_SECONDS * 1000);
  return bucket;
}

export const CONTROL_FAULTS: Record<string, Fault> = {
  'slow requests': onApi(({ dice }) => ({ delayMs: dice.between(1, dice.pick([500, 8000])) })),
  'slow answers': onApi(({ dice }) => ({ replyDelayMs: dice.between(1, dice.pick([500, 8000])) })),
  'server errors': onApi(({ dice }) => ({ status: dice.pick([500, 503, 504]) })),
  'too many requests': onApi(({ dice }) => ({
    status: 429,
    retryAfterMs: dice.pick([1000, 4000]),
  })),
  'broken connections': onApi(({ dice }) => ({ reset: dice.pick(['before', 'after']) })),

  'API server restart'({ world, apiFaults }, ms) {
    const refuse = (): ApiFault => ({ reset: 'before' });
    apiFaults.add(refuse);
    for (const watch of world.api.watches) watch.cut();
    world.clock.after(ms, () => {
      world.cluster.api.compact();
      apiFaults.delete(refuse);
    });
    return '';
  },
  partition(stage, ms) {
    const { world, apiFaults } = stage;
    const victim = stage.victim()?.name;
    const healsAt = world.now + ms;
    // Nothing is lost: TCP sends it all once the network is back.
    const hold = (call: Call) =>
      call.by === victim ? { delayMs: healsAt - world.now } : undefined;
    const watches = [...world.api.watches].filter(({ call }) => call.by === victim);
    for (const watch of watches) watch.lagMs = ms;
    apiFaults.add(hold);
    stage.later(ms, () => {
      apiFaults.delete(hold);
      for (const watch of watches) watch.lagMs = 0;
    });
    return `${victim} from the API server`;
  },
  'dropped watches'(stage) {
    const { watches, names } = someWatches(stage);
    for (const watch of watches) watch.cut();
    return names;
  },
  'compacted watches'(stage) {
    const { watches, names } = someWatches(stage);
    stage.world.cluster.api.compact();
    for (const watch of watches) watch.cut();
    return names;
  },
  'silent watches'(stage) {
    const { watches, names } = someWatches(stage);
    for (const watch of watches) watch.silence();
    return names;
  },
  'late watches'(stage, ms) {
    const { watches, names } = someWatches(stage);
    for (const watch of watches) watch.lagMs = stage.dice.between(100, 5000);
    stage.later(ms, () => watches.forEach((watch) => (watch.lagMs = 0)));
    return names;
  },

  crash: endReplica('crash'),
  restart: endReplica('stop'),
  pause(stage, ms) {
    const replica = stage.victim();
    if (replica?.process.state !== 'running') return 'none is running';
    stage.lateReports.push({ from: stage.world.now, to: stage.world.now + ms });
    replica.pause(ms, stage.dice.pick(['timers', 'input']));
    return replica.name;
  },

  'stock replica'(stage, ms) {
    const bucket = stage.dice.pick(stage.buckets.names);
    rivalCampaigns(stage, leaseKey(bucket), ms);
    return bucket;
  },
  'Lease overwritten'(stage) {
    const bucket = rob(stage);
    takeLease(stage, leaseKey(bucket));
    return bucket;
  },
  'Lease deleted'(stage) {
    const bucket = rob(stage);
    stage.world.store.delete('leases', leaseKey(bucket));
    return bucket;
  },

  'revision made again'(stage) {
    const role = stage.dice.pick(stage.roles);
    stage.remake(role);
    return role.name;
  },
  'PodAutoscaler made again'({ dice, roles, world }) {
    const { key } = dice.pick(roles).revision;
    const { status: _, ...fresh } = world.store.delete('podautoscalers', key)!;
    world.store.create('podautoscalers', fresh);
    return key;
  },
  'object deleted'({ dice, roles, world }) {
    const [resource, { key }] = [
      dice.pick(['metrics', 'serverlessservices']),
      dice.pick(roles).revision,
    ];
    world.store.delete(resource, key);
    return `${resource} ${key}`;
  },
};
