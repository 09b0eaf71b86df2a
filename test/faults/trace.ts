// What a replay prints. It only looks on, so a traced run is the same run.
import { keyOfObject, type Change } from '../../src/sandbox/api/store.ts';
import type { RawCondition } from '../../src/sandbox/cluster/manifests.ts';
import { every } from '../../src/runtime/clock.ts';
import type { Stage } from './stage.ts';

function describe({ resource, type, object }: Change) {
  const { spec = {}, status = {} } = object;
  const conditions = (status['conditions'] ?? []) as RawCondition[];
  const facts = [
    ...['replicas', 'mode', 'holderIdentity'].map((field) => [field, spec[field]]),
    ...['phase', 'desiredScale', 'actualScale'].map((field) => [field, status[field]]),
    ['terminating', object.metadata.deletionTimestamp],
    ...conditions.map((condition) => [condition.type, condition.status]),
  ].filter(([, value]) => value !== undefined);
  return `${type} ${resource} ${keyOfObject(object)} ${facts.map((f) => f.join('=')).join(' ')}`;
}

export function traceCluster({ world, note }: Stage) {
  world.store.subscribe(undefined, (change) => {
    const { resource, object, previous } = change;
    const holders = [object, previous].map((lease) => lease?.spec?.['holderIdentity']);
    if (resource === 'leases' && change.type === 'MODIFIED' && holders[0] === holders[1]) return;
    const call = world.api.handling;
    const by = call ? `${call.by} (sent ${world.now - call.at} ms ago)` : 'cluster';
    note(`  ${by} ${describe(change)}`);
  });
}

/** What each replica thinks, whenever that changes. */
export function traceReplicas({ world, note }: Stage) {
  const said = new Map<string, string>();
  const logged = new Map<object, number>();
  every(world.clock, 1000, () => {
    for (const { name, core, runtime, process } of world.replicas) {
      for (const { message, fields } of runtime.log.lines.slice(logged.get(runtime))) {
        note(`    ${name} logged: ${message} ${JSON.stringify(fields)}`);
      }
      logged.set(runtime, runtime.log.lines.length);
      if (process.state !== 'running') continue;
      for (const { name: revision, want, reason, pods, sizing } of core.revisions.summaries()) {
        const load = sizing ? `${sizing.stable.toFixed(0)}${sizing.fresh ? '' : '?'}` : 'unknown';
        const text = `${revision}: load ${load}, ${pods.ready} ready, want ${want}, ${reason}`;
        if (said.get(name + revision) !== text) note(`    ${name} on ${text}`);
        said.set(name + revision, text);
      }
    }
  });
}
