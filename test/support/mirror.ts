// Joins the sandbox to a real API server. The sandbox plays Knative's other controllers and the kubelet
// in its own store: what they write is copied out, and what the autoscaler writes is copied back.
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { crc32 } from 'node:zlib';
import { keyOfObject, type Change, type Store } from '../../src/sandbox/api/store.ts';
import { ApiError, type AdminClient } from './admin-client.ts';

const GROUPS = {
  configmaps: '/api/v1',
  events: '/api/v1',
  pods: '/api/v1',
  services: '/api/v1',
  deployments: '/apis/apps/v1',
  leases: '/apis/coordination.k8s.io/v1',
  podautoscalers: '/apis/autoscaling.internal.knative.dev/v1alpha1',
  metrics: '/apis/autoscaling.internal.knative.dev/v1alpha1',
  serverlessservices: '/apis/networking.internal.knative.dev/v1alpha1',
};
export type Plural = keyof typeof GROUPS;

export const path = (plural: Plural, namespace: string, name?: string) =>
  `${GROUPS[plural]}/namespaces/${namespace}/${plural}${name ? `/${name}` : ''}`;

const FOLLOWED = ['deployments', 'podautoscalers', 'metrics', 'serverlessservices'] as const;

export class Mirror {
  /** Every count that each Deployment has had in the real API server, by `namespace/name`. */
  readonly counts = new Map<string, number[]>();
  readonly #admin: AdminClient;
  readonly #store: Store;
  readonly #real = new Map<string, any>();
  readonly #stopped = new AbortController();
  /** The last write of each writer. */
  readonly #copying: Promise<void>[];
  #failure: unknown;

  /** One writer copies all changes in order. Several keep only the order for each name. */
  constructor(admin: AdminClient, store: Store, writers = 1) {
    this.#copying = Array.from({ length: writers }, () => Promise.resolve());
    this.#admin = admin;
    this.#store = store;
  }

  start() {
    this.#store.subscribe(undefined, (change) => {
      // A revision's Deployment must be created before its PodAutoscaler.
      const name = change.object.metadata.name.replace(/-deployment$/, '');
      const writer = crc32(name) % this.#copying.length;
      this.#copying[writer] = this.#copying[writer]!.then(() => this.#copyUntilDone(change));
    });
    for (const plural of FOLLOWED) {
      const onEvent = (type: string, object: any) => this.#copyBack(plural, type, object);
      void this.#admin.watch(`${GROUPS[plural]}/${plural}`, onEvent, this.#stopped.signal);
    }
  }

  /** The object as the real API server last showed it. */
  real(plural: (typeof FOLLOWED)[number], key: string) {
    this.check();
    return this.#real.get(`${plural}/${key}`);
  }

  /** Throws if the real API server has refused a copy. */
  check() {
    if (this.#failure) throw this.#failure;
  }

  /** Waits until the changes made so far are in the real API server. */
  async flush() {
    await Promise.all(this.#copying);
  }

  async stop() {
    this.#stopped.abort();
    await this.flush();
  }

  async #copyUntilDone(change: Change) {
    while (!this.#stopped.signal.aborted) {
      try {
        await this.#copyOut(change);
        return;
      } catch (error) {
        const status = error instanceof ApiError ? error.status : 503;
        // The object is gone or was made by an earlier try.
        if (status === 404 || status === 409) return;
        if (status < 500 && status !== 429) return void (this.#failure ??= error);
        await sleep(200); // The API server is restarting.
      }
    }
  }

  #copyOut({ resource, type, object, previous }: Change) {
    const admin = this.#admin;
    const { namespace, name, labels, annotations, deletionTimestamp } = object.metadata;
    const collection = path(resource as Plural, namespace);
    const at = `${collection}/${name}`;
    const { apiVersion, kind, spec, status } = object;
    const draft = { apiVersion, kind, metadata: { name, labels, annotations }, spec };

    if (resource === 'serverlessservices') {
      if (type !== 'MODIFIED' || isDeepStrictEqual(status, previous?.status)) return undefined;
      const observedGeneration = spec?.['realGeneration'];
      return admin.merge(`${at}/status`, { status: { ...status, observedGeneration } });
    }
    if (type === 'DELETED' || deletionTimestamp) return admin.delete(at);
    if (resource === 'pods') {
      if (type === 'ADDED') return admin.create(collection, draft);
      return admin.merge(`${at}/status`, { status });
    }
    if (type !== 'ADDED') return undefined;
    if (resource !== 'deployments') return admin.create(collection, draft);
    const selector = { matchLabels: labels };
    return admin.create(collection, { ...draft, spec: { ...spec, selector } });
  }

  #copyBack(plural: (typeof FOLLOWED)[number], type: string, object: any) {
    const key = keyOfObject(object);
    const { namespace, name, generation } = object.metadata;
    if (type === 'DELETED') this.#real.delete(`${plural}/${key}`);
    else this.#real.set(`${plural}/${key}`, object);

    if (plural === 'deployments') {
      const { replicas } = object.spec;
      const counts = this.counts.get(key) ?? [];
      if (counts.at(-1) !== replicas) this.counts.set(key, [...counts, replicas]);
      this.#store.update(plural, key, (own) => ({ ...own, spec: { ...own.spec, replicas } }));
    } else if (plural === 'podautoscalers') {
      this.#store.update(plural, key, (own) => ({ ...own, status: object.status }));
    } else if (plural === 'serverlessservices') {
      const spec = { ...object.spec, realGeneration: generation };
      if (type === 'DELETED') this.#store.delete(plural, key);
      else if (!this.#store.create(plural, { metadata: { namespace, name }, spec })) {
        this.#store.update(plural, key, (own) => ({ ...own, spec }));
      }
    }
  }
}
