import type { Clock } from '../../runtime/clock.ts';
import { keyOfObject, type Store, type Stored } from './store.ts';

const ownersOf = (object: Stored | undefined): string[] =>
  object?.metadata.ownerReferences?.map((owner) => owner.uid) ?? [];

/** Deletes objects whose owners are all gone, a little later, as Kubernetes does. */
export function collectGarbage(store: Store, clock: Clock, delayMs: () => number): void {
  const existing = new Set<string>();
  /** By the owner's uid: the dependents' keys, by their uids. */
  const dependents = new Map<string, Map<string, { resource: string; key: string }>>();

  const sweep = (owner: string): void => {
    for (const { resource, key } of dependents.get(owner)?.values() ?? []) {
      const owners = ownersOf(store.get(resource, key));
      if (!owners.some((uid) => existing.has(uid))) store.delete(resource, key);
    }
  };

  store.subscribe(undefined, ({ resource, type, object, previous }) => {
    const { uid } = object.metadata;
    for (const owner of ownersOf(previous)) {
      const owned = dependents.get(owner);
      if (owned?.delete(uid) && owned.size === 0) dependents.delete(owner);
    }
    if (type === 'DELETED') {
      existing.delete(uid);
      if (dependents.has(uid)) clock.after(delayMs(), () => sweep(uid));
      return;
    }
    existing.add(uid);
    for (const owner of ownersOf(object)) {
      const owned = dependents.get(owner) ?? new Map();
      dependents.set(owner, owned.set(uid, { resource, key: keyOfObject(object) }));
      if (!existing.has(owner)) clock.after(delayMs(), () => sweep(owner));
    }
  });
}
