// Faults that distort or hide the load, or slow the writes. A replica can act throughout.
import type { Answer } from '../../src/sandbox/cluster/network.ts';
import type { Call } from '../support/memory-api.ts';
import { isWrite, type Fault, type Stage } from './stage.ts';

const BAD_ANSWERS: Answer[] = [
  { kind: 'hang' },
  { kind: 'reset' },
  { kind: 'status', status: 503 },
  { kind: 'status', status: 403 },
];

const failScrapes =
  (shares: number[]): Fault =>
  (stage, ms) => {
    const { dice, world } = stage;
    const [answer, share] = [dice.pick(BAD_ANSWERS), dice.pick(shares)];
    const fault = () => (dice.chance(share) ? answer : undefined);
    world.network.fault = fault;
    stage.failingScrapes = share;
    stage.later(ms, () => {
      if (world.network.fault !== fault) return;
      world.network.fault = () => undefined;
      stage.failingScrapes = 0;
    });
    return `${share * 100} % ${JSON.stringify(answer)}`;
  };

/** One ready pod of a revision, about half of them, or all but one. */
function somePods({ dice, roles }: Stage) {
  const { revision } = dice.pick(roles);
  const { ready } = revision;
  const count = dice.pick([1, Math.ceil(ready.length / 2), ready.length - 1]);
  const pods = (dice.chance(0.5) ? ready : ready.toReversed()).slice(0, count);
  return { revision, pods, names: pods.map(({ name }) => name).join(' ') };
}

export const LOAD_FAULTS: Record<string, Fault> = {
  'slow writes'(stage, ms) {
    const delay = { ms: stage.dice.pick([2000, 6000, 11_000, 15_000]) };
    const rule = (call: Call) => (isWrite(call) ? { delayMs: delay.ms } : undefined);
    stage.apiFaults.add(rule);
    stage.writeDelays.add(delay);
    stage.later(ms, () => stage.apiFaults.delete(rule));
    stage.later(ms + delay.ms, () => stage.writeDelays.delete(delay));
    return `by ${delay.ms} ms`;
  },

  'failing scrapes': failScrapes([0.3, 0.7]),
  'blocked scrapes': failScrapes([1]),
  'silent pods'(stage, ms) {
    const { pods, names } = somePods(stage);
    for (const pod of pods) pod.silent = true;
    stage.later(ms, () => pods.forEach((pod) => (pod.silent = false)));
    return names;
  },
  'unready pods'(stage, ms) {
    const { revision, pods, names } = somePods(stage);
    for (const pod of pods) revision.setReady(pod, false);
    stage.later(ms, () => pods.forEach((pod) => revision.setReady(pod, true)));
    return names;
  },
  'pod crash'({ dice, roles }) {
    const { revision } = dice.pick(roles);
    revision.killPod();
    return revision.name;
  },

  'silent activator'(stage, ms) {
    stage.world.activator.silent = true;
    stage.later(ms, () => (stage.world.activator.silent = false));
    return '';
  },
  'activator cut off'(stage, ms) {
    stage.world.activatorCutOff = true;
    stage.later(ms, () => (stage.world.activatorCutOff = false));
    return '';
  },
  'activator crash'(stage, ms) {
    const { dice, world } = stage;
    const noteMove = () =>
      stage.clientMoves.push({ at: world.now, share: 1 / world.activator.running.length });
    const replace = () => world.activator.add(dice.between(0, 999));
    const victim = dice.pick(world.activator.running);
    noteMove();
    if (world.activator.running.length === 1) replace();
    else {
      stage.later(ms, () => {
        replace();
        noteMove();
      });
    }
    world.activator.crash(victim);
    return victim.name;
  },
  'late reports'(stage, ms) {
    const { activator } = stage.world;
    const lagMs = (activator.lagMs = stage.dice.pick([1500, 3000, 5000]));
    stage.later(ms, () => (activator.lagMs = 0));
    return `by ${lagMs} ms`;
  },

  'stuck routing'(stage, ms) {
    const { revision } = stage.dice.pick(stage.roles);
    revision.routingStuck = true;
    stage.later(ms, () => (revision.routingStuck = false));
    return revision.name;
  },
  'mesh change'({ dice, world }) {
    world.network.mesh = dice.pick(['none', 'strict']);
    return world.network.mesh;
  },
  'new bounds'(stage) {
    const role = stage.dice.pick(stage.roles);
    const { min, max } = stage.changeBounds(role);
    return `${role.name} min ${min} max ${max}`;
  },
};

/** The faults that can go on for good in a real cluster, and so must be scaled through. */
export const LASTING_FAULTS = ['slow writes', 'blocked scrapes', 'silent pods', 'late reports'];
