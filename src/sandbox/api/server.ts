import type { ApiResponse } from '../../kube/transport.ts';
import type { Clock } from '../../runtime/clock.ts';
import { applyPatch, isFields } from './json-patch.ts';
import { statusOf, StatusError } from './status-error.ts';
import { Store, type Draft, type Stored } from './store.ts';
import { parseTarget, selectorOf, type Target } from './target.ts';
import { startWatch, type WatchSink } from './watch.ts';

/** The rest of a paged list, as it was when the first page was asked for. */
interface PagedList {
  readonly version: number;
  readonly items: readonly Stored[];
}

/** Several replicas may each page through every resource at once. Past this, the oldest gets 410. */
const MAX_PAGED_LISTS = 64;
/** The real server expires Events after an hour. */
const MAX_EVENTS = 1000;

/** A Kubernetes API server without sockets, schemas or authentication. */
export class ApiServer {
  readonly store: Store;
  readonly #clock: Clock;
  readonly #pagedLists = new Map<string, PagedList>();
  #listCount = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.store = new Store(clock);
  }

  handle({ method, path, body }: { method: string; path: string; body?: string }): ApiResponse {
    try {
      const answer = this.#route(method, parseTarget(path), parseBody(body));
      return { status: method === 'POST' ? 201 : 200, body: JSON.stringify(answer) };
    } catch (error) {
      return errorResponse(error);
    }
  }

  /** Returns the function that closes the watch, or an error. The sink may be called first. */
  watch(path: string, sink: WatchSink): (() => void) | ApiResponse {
    try {
      return startWatch({ store: this.store, clock: this.#clock }, parseTarget(path), sink);
    } catch (error) {
      return errorResponse(error);
    }
  }

  /** Old versions and continue tokens get 410 from now on. Open watches go on. */
  compact(): void {
    this.store.compact();
    this.#pagedLists.clear();
  }

  #route(method: string, target: Target, body: unknown): unknown {
    const { resource, namespace, name, subresource } = target;
    if (!name && method === 'GET') return this.#list(target);
    if (!name && method === 'POST') return this.#create(target, body);

    const key = `${namespace}/${name}`;
    const object = this.store.get(resource, key);
    if (!object || !['', 'status', 'scale'].includes(subresource)) {
      throw new StatusError(404, `${resource} "${name}" not found`);
    }
    const show = (stored: Stored): Draft => (subresource === 'scale' ? scaleOf(stored) : stored);
    if (method === 'GET') return show(object);
    if (method === 'DELETE') return this.store.delete(resource, key);
    if (method !== 'PUT' && method !== 'PATCH') throw new StatusError(405, `cannot ${method} here`);

    const draft = asDraft(method === 'PUT' ? body : applyPatch(show(object), body), target);
    const { uid, resourceVersion } = draft.metadata as Partial<Stored['metadata']>;
    if (
      (uid && uid !== object.metadata.uid) ||
      (resourceVersion && resourceVersion !== object.metadata.resourceVersion)
    ) {
      const message = `cannot update ${resource} "${name}": the object has been modified`;
      throw new StatusError(409, message);
    }
    const updated = this.store.update(resource, key, () => merge(object, draft, subresource));
    return show(updated ?? object);
  }

  #create(target: Target, body: unknown): Stored {
    const { resource } = target;
    const { status: _ignored, ...fields } = asDraft(body, target);
    const { name } = fields.metadata;
    if (!name) throw new StatusError(422, 'metadata.name is required');
    const created = this.store.create(resource, fields);
    if (!created)
      throw new StatusError(409, `${resource} "${name}" already exists`, 'AlreadyExists');
    if (resource === 'events') {
      const events = this.store.objects(resource);
      const [oldest] = events.keys();
      if (oldest && events.size > MAX_EVENTS) this.store.delete(resource, oldest);
    }
    return created;
  }

  #list(target: Target): object {
    const token = target.query.get('continue');
    const [id = '', offset = '0'] = token ? token.split('-') : [String(this.#listCount++)];
    const list = token
      ? this.#pagedLists.get(id)
      : {
          version: this.store.version,
          items: [...this.store.objects(target.resource).values()].filter(selectorOf(target)),
        };
    if (!list) throw new StatusError(410, 'the provided continue parameter is too old');

    const end = Number(offset) + (Number(target.query.get('limit')) || Infinity);
    const more = end < list.items.length;
    if (more) this.#pagedLists.set(id, list);
    else this.#pagedLists.delete(id);
    const [oldest] = this.#pagedLists.keys();
    if (oldest && this.#pagedLists.size > MAX_PAGED_LISTS) this.#pagedLists.delete(oldest);
    return {
      kind: 'List',
      apiVersion: 'v1',
      metadata: {
        resourceVersion: String(list.version),
        continue: more ? `${id}-${end}` : undefined,
      },
      items: list.items.slice(Number(offset), end),
    };
  }
}

function errorResponse(error: unknown): ApiResponse {
  if (!(error instanceof StatusError)) throw error;
  return { status: error.code, body: JSON.stringify(statusOf(error)) };
}

function parseBody(body: string | undefined): unknown {
  try {
    return body ? JSON.parse(body) : undefined;
  } catch {
    throw new StatusError(400, 'the body is not JSON');
  }
}

function asDraft(body: unknown, { namespace }: Target): Draft {
  if (!isFields(body) || !isFields(body['metadata'])) {
    throw new StatusError(422, 'the object has no metadata');
  }
  return { ...body, metadata: { ...body['metadata'], namespace } } as Draft;
}

/** Go leaves out a zero, so at 0 replicas `spec` is empty. */
function scaleOf({ metadata, spec }: Stored): Draft {
  const { name, namespace, uid, resourceVersion, creationTimestamp } = metadata;
  const identity = { name, namespace, uid, resourceVersion, creationTimestamp };
  const replicas = spec?.['replicas'] ?? 1;
  return {
    kind: 'Scale',
    apiVersion: 'autoscaling/v1',
    metadata: identity,
    spec: replicas === 0 ? {} : { replicas },
  };
}

/** Each subresource changes only its own part of the object. */
function merge(object: Stored, draft: Draft, subresource: string): Draft {
  if (subresource === 'status') return { ...object, status: draft.status };
  if (subresource === '') {
    const { status: _ignored, ...fields } = draft;
    return object.status ? { ...fields, status: object.status } : fields;
  }
  const replicas = draft.spec?.['replicas'] ?? 0;
  if (!Number.isInteger(replicas) || Number(replicas) < 0) {
    throw new StatusError(422, 'spec.replicas must be an integer of at least 0');
  }
  return { ...object, spec: { ...object.spec, replicas } };
}
