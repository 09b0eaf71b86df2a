import { isDeepStrictEqual } from 'node:util';
import { keyOf } from '../../protocol/stat.ts';
import type { Clock } from '../../runtime/clock.ts';

export type Fields = Readonly<Record<string, unknown>>;

interface DraftMetadata {
  readonly name: string;
  readonly namespace: string;
  readonly labels?: Readonly<Record<string, string>>;
  readonly annotations?: Readonly<Record<string, string>>;
  readonly ownerReferences?: readonly { readonly uid: string }[];
  readonly deletionTimestamp?: string;
}

/** An object as a client sends it. */
export interface Draft extends Fields {
  readonly metadata: DraftMetadata;
  readonly spec?: Fields | undefined;
  readonly status?: Fields | undefined;
}

/** Never changed in place, so lists, history and other objects can share its parts. */
export interface Stored extends Draft {
  readonly metadata: DraftMetadata & {
    readonly uid: string;
    readonly resourceVersion: string;
    readonly generation: number;
    readonly creationTimestamp: string;
  };
}

export interface Change {
  readonly resource: string;
  readonly version: number;
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED';
  readonly object: Stored;
  readonly previous: Stored | undefined;
}

/** Listeners run inside the write, so they must not write themselves. */
export type Listener = (change: Change) => void;

interface Collection {
  readonly objects: Map<string, Stored>;
  readonly listeners: Set<Listener>;
  history: Change[];
  /** Changes up to this version are forgotten. */
  compactedAt: number;
}

/** Per resource. Enough for a watch to resume after a burst, as with the real watch cache. */
const MAX_HISTORY = 5000;

/** RFC 3339 in whole seconds, as Kubernetes writes times. */
export const timestamp = (ms: number): string => `${new Date(ms).toISOString().slice(0, 19)}Z`;

/** Versioned objects. A resource is named by its plural, an object by `namespace/name`. */
export class Store {
  version = 1;
  readonly #clock: Clock;
  readonly #collections = new Map<string, Collection>();
  readonly #listeners = new Set<Listener>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get(resource: string, key: string): Stored | undefined {
    return this.#collection(resource).objects.get(key);
  }

  objects(resource: string): ReadonlyMap<string, Stored> {
    return this.#collection(resource).objects;
  }

  /** Undefined if the name is taken. */
  create(resource: string, draft: Draft): Stored | undefined {
    if (this.get(resource, keyOfObject(draft))) return undefined;
    const version = this.version + 1;
    const metadata = {
      ...draft.metadata,
      uid: `00000000-0000-4000-8000-${version.toString(16).padStart(12, '0')}`,
      resourceVersion: String(version),
      generation: 1,
      creationTimestamp: timestamp(this.#clock.now()),
    };
    return this.#commit(resource, 'ADDED', { ...draft, metadata });
  }

  /** Undefined if there is no such object. An edit that changes nothing keeps the version. */
  update(resource: string, key: string, edit: (object: Stored) => Draft): Stored | undefined {
    const previous = this.get(resource, key);
    if (!previous) return undefined;
    const draft = edit(previous);
    const { name, namespace, uid, resourceVersion, generation, creationTimestamp } =
      previous.metadata;
    const fixed = { name, namespace, uid, resourceVersion, generation, creationTimestamp };
    const object = { ...draft, metadata: { ...draft.metadata, ...fixed } };
    if (isDeepStrictEqual(object, previous)) return previous;
    object.metadata.resourceVersion = String(this.version + 1);
    if (!isDeepStrictEqual(object.spec, previous.spec)) object.metadata.generation++;
    return this.#commit(resource, 'MODIFIED', object, previous);
  }

  delete(resource: string, key: string): Stored | undefined {
    const previous = this.get(resource, key);
    if (!previous) return undefined;
    const metadata = { ...previous.metadata, resourceVersion: String(this.version + 1) };
    return this.#commit(resource, 'DELETED', { ...previous, metadata }, previous);
  }

  /** Follows one resource, or all of them. Returns the function that ends it. */
  subscribe(resource: string | undefined, listener: Listener): () => void {
    const listeners = resource ? this.#collection(resource).listeners : this.#listeners;
    listeners.add(listener);
    return () => listeners.delete(listener);
  }

  /** Undefined if some of the changes after that version are forgotten. */
  changesSince(resource: string, version: number): Change[] | undefined {
    const { history, compactedAt } = this.#collection(resource);
    return version < compactedAt ? undefined : history.filter((change) => change.version > version);
  }

  /** Forgets all history: only a client that lists again can watch. */
  compact(): void {
    this.version++;
    for (const collection of this.#collections.values()) {
      collection.history = [];
      collection.compactedAt = this.version;
    }
  }

  #commit(resource: string, type: Change['type'], object: Stored, previous?: Stored): Stored {
    const collection = this.#collection(resource);
    if (type === 'DELETED') collection.objects.delete(keyOfObject(object));
    else collection.objects.set(keyOfObject(object), object);
    const change = { resource, version: ++this.version, type, object, previous };
    // Trimmed in halves, so that a write does not pay for moving the whole array.
    if (collection.history.push(change) > 2 * MAX_HISTORY) {
      collection.compactedAt = collection.history.splice(0, MAX_HISTORY).at(-1)?.version ?? 0;
    }
    for (const listener of this.#listeners) listener(change);
    for (const listener of collection.listeners) listener(change);
    return object;
  }

  #collection(resource: string): Collection {
    let collection = this.#collections.get(resource);
    if (!collection) {
      collection = { objects: new Map(), listeners: new Set(), history: [], compactedAt: 0 };
      this.#collections.set(resource, collection);
    }
    return collection;
  }
}

export const keyOfObject = ({ metadata }: Draft): string => keyOf(metadata);
