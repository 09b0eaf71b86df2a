import type { ApiResult, KubeApi } from '../kube/api.ts';
import type { Informer } from '../kube/informer.ts';
import { isRbacDenial } from '../kube/missing-access.ts';
import * as resources from '../kube/resources.ts';
import { deploymentView } from '../kube/views.ts';
import type { DeploymentView, ObjectView, PodAutoscalerView } from '../kube/views.ts';
import type { Caches } from './caches.ts';
import type { Write } from './writes.ts';

/** The right to make one write. */
export interface Permit {
  readonly lane: 'scale' | 'status';
  /** Aborts when the Lease lapses. */
  readonly signal: AbortSignal;
  /** Asked after any wait, just before sending. */
  readonly guard: () => boolean;
}

interface Store {
  readonly resource: resources.ResourceName;
  applyResponse(raw: unknown): void;
}

const storeOf = <T extends ObjectView>(
  resource: resources.Resource<T>,
  cache: Informer<T>,
): Store => ({
  resource,
  applyResponse: (raw) => cache.applyResponse(resource.view(raw)),
});

/** Whether a test in the write's JSON Patch fails on the object as it is now. */
function isOutdated(write: Write, current: unknown): boolean {
  const { uid, replicas } = deploymentView(current);
  if (write.part === 'scale' && replicas !== write.target.replicas) return true;
  return uid !== write.target?.uid;
}

/** A JSON Patch that fails if the object was deleted and made again under its name. */
const patchOf = (object: ObjectView, ...operations: object[]): object[] => [
  { op: 'test', path: '/metadata/uid', value: object.uid },
  ...operations,
];

/** A ServerlessService or a Metric, owned by the PodAutoscaler. */
function childOf(pa: PodAutoscalerView, resource: resources.ResourceName, spec: object): object {
  const { name, namespace, uid, labels } = pa;
  // Knative leaves this one annotation off a ServerlessService.
  const { 'autoscaling.knative.dev/metric': _metric, ...others } = pa.annotations;
  const annotations = resource === resources.METRICS ? pa.annotations : others;
  const { apiVersion, kind } = resources.POD_AUTOSCALERS;
  const owner = { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true };
  return {
    apiVersion: resource.apiVersion,
    kind: resource.kind,
    metadata: { name, namespace, labels, annotations, ownerReferences: [owner] },
    spec,
  };
}

/** Turns one write into a request. Each answer goes into the cache, which so never lags us. */
export class ObjectWriter {
  readonly #api: KubeApi;
  readonly #stores: Readonly<Record<'pa' | 'sks' | 'metric' | 'deployment', Store>>;
  /** Before Knative 1.22, the stock role can patch a Deployment but not its scale. */
  #scaleForbidden = false;

  constructor(api: KubeApi, caches: Caches) {
    this.#api = api;
    this.#stores = {
      pa: storeOf(resources.POD_AUTOSCALERS, caches.autoscalers),
      sks: storeOf(resources.SERVERLESS_SERVICES, caches.services),
      metric: storeOf(resources.METRICS, caches.metrics),
      deployment: storeOf(resources.DEPLOYMENTS, caches.deployments),
    };
  }

  async send(write: Write, pa: PodAutoscalerView, permit: Permit): Promise<ApiResult> {
    const store = this.#stores[write.part === 'scale' ? 'deployment' : write.of];
    const { namespace, name } = write.target ?? pa;
    const path = resources.pathOf(store.resource, namespace, name);
    let result: ApiResult;
    if (write.part === 'scale') {
      result = await this.#scale(path, write.target, write.value, permit);
    } else if (write.target) {
      const body = patchOf(write.target, { op: 'add', path: `/${write.part}`, value: write.value });
      const to = write.part === 'status' ? `${path}/status` : path;
      result = await this.#api.call({ ...permit, method: 'PATCH', path: to, body });
    } else {
      const body = childOf(pa, store.resource, write.value);
      const to = resources.pathOf(store.resource, namespace);
      result = await this.#api.call({ ...permit, method: 'POST', path: to, body });
    }
    if (result.ok) store.applyResponse(result.object);
    if (result.ok || (result.status !== 409 && result.status !== 422)) return result;
    // Our copy may be out of date. The watch would say so, but a silent one could take a minute.
    const { lane, signal } = permit;
    const current = await this.#api.call({ lane, signal, method: 'GET', path });
    if (current.ok) store.applyResponse(current.object);
    // A failed test is a conflict, though it has the status of a refusal by a schema or a policy.
    const conflict = current.ok ? isOutdated(write, current.object) : write.target !== undefined;
    return conflict ? { ...result, status: 409 } : result;
  }

  async #scale(
    path: string,
    target: DeploymentView,
    replicas: number,
    permit: Permit,
  ): Promise<ApiResult> {
    const patch = (whole: boolean): Promise<ApiResult> => {
      // Testing the count that we decided from keeps a stale or delayed write from undoing a
      // newer one. A Scale leaves out a count of zero.
      const unchanged =
        whole || target.replicas > 0
          ? { op: 'test', path: '/spec/replicas', value: target.replicas }
          : { op: 'test', path: '/spec', value: {} };
      const body = patchOf(target, unchanged, {
        op: 'add',
        path: '/spec/replicas',
        value: replicas,
      });
      const to = whole ? path : `${path}/scale`;
      return this.#api.call({ ...permit, method: 'PATCH', path: to, body });
    };
    const whole = this.#scaleForbidden;
    let result = await patch(whole);
    if (!result.ok && isRbacDenial(result.status, result.message)) {
      result = await patch(!whole);
      if (result.ok) this.#scaleForbidden = !whole;
    }
    // A Scale has its Deployment's metadata, which with the count is all that we keep of one.
    return result.ok
      ? { ok: true, object: { ...(result.object as object), spec: { replicas } } }
      : result;
  }
}
