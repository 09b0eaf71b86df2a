import { isIP } from 'node:net';
import type { V1Endpoints, V1EndpointSlice } from '@kubernetes/client-node';
import type { ApiCall, ApiFailure, ApiResult, KubeApi } from '../kube/api.ts';
import { pathOf, type ResourceName } from '../kube/resources.ts';
import { backoffMs } from '../runtime/backoff.ts';
import { sleep } from '../runtime/clock.ts';
import type { Runtime } from '../runtime/runtime.ts';

const SERVICES: ResourceName = { apiVersion: 'v1', kind: 'Service', plural: 'services' };
const ENDPOINTS: ResourceName = { apiVersion: 'v1', kind: 'Endpoints', plural: 'endpoints' };
const SLICES: ResourceName = {
  apiVersion: 'discovery.k8s.io/v1',
  kind: 'EndpointSlice',
  plural: 'endpointslices',
};
// Stock replicas dial this port whatever we listen on.
const PORT = { name: 'http', port: 8080, protocol: 'TCP' };
const RETRY = { firstMs: 1000, maxMs: 60_000 };

export interface BucketAddress {
  readonly namespace: string;
  readonly name: string;
  readonly ip: string;
}

const isTransient = ({ status }: ApiFailure): boolean =>
  status >= 500 || [0, 401, 409, 429].includes(status);

/** Points the bucket's Service at us, for peers that cannot dial a pod. Ends with the permit. */
export async function publishBucket(
  { clock, random, log }: Runtime,
  api: KubeApi,
  address: BucketAddress,
  signal: AbortSignal,
): Promise<void> {
  const publisher = new Publisher(api, address, signal);
  for (let failures = 1; ; failures++) {
    const failed = (await publisher.publish()).filter((result) => !result.ok);
    if (failed.length === 0 || signal.aborted) return;
    log.failure("cannot point a bucket's Service here; peers must dial this pod", 'bucket', {
      bucket: address.name,
      cause: failed[0]?.message,
    });
    // A missing right or a loopback address stays refused.
    if (!failed.some(isTransient)) return;
    if (!(await sleep(clock, backoffMs(failures, RETRY, random), signal))) return;
  }
}

class Publisher {
  readonly #api: KubeApi;
  readonly #address: BucketAddress;
  readonly #signal: AbortSignal;

  constructor(api: KubeApi, address: BucketAddress, signal: AbortSignal) {
    this.#api = api;
    this.#address = address;
    this.#signal = signal;
  }

  /**
   * Knative writes an EndpointSlice since 1.22 and an Endpoints object before. Whichever exist are
   * corrected, as both take traffic. One is created only if there is neither, because a stock
   * replica would leave the kind it does not know pointing at us for ever.
   */
  async publish(): Promise<ApiResult[]> {
    const service = await this.#service();
    const slice = await this.#call('GET', SLICES);
    const endpoints = await this.#call('GET', ENDPOINTS);
    const results = [service];
    for (const read of [slice, endpoints]) if (!read.ok && isTransient(read)) results.push(read);
    if (slice.ok) results.push(await this.#updateSlice(slice.object ?? {}));
    if (endpoints.ok) results.push(await this.#updateEndpoints(endpoints.object ?? {}));
    if (results.length > 1) return results;
    const created = await this.#call('POST', SLICES, this.#slice());
    if (created.ok || (created.status !== 403 && created.status !== 404)) return [service, created];
    return [service, await this.#call('POST', ENDPOINTS, this.#endpoints())];
  }

  async #service(): Promise<ApiResult> {
    const found = await this.#call('GET', SERVICES);
    if (found.ok || found.status !== 404) return found;
    const { name } = this.#address;
    const spec = { ports: [{ ...PORT, targetPort: PORT.port }] };
    return this.#call('POST', SERVICES, { metadata: { name }, spec });
  }

  async #updateSlice(found: Partial<V1EndpointSlice>): Promise<ApiResult> {
    const wanted = this.#slice();
    if (found.addressType !== wanted.addressType) {
      // The address type cannot be changed.
      const deleted = await this.#call('DELETE', SLICES);
      return deleted.ok ? this.#call('POST', SLICES, wanted) : deleted;
    }
    const ready = found.endpoints?.map(
      (each) => each.conditions?.ready !== false && each.addresses,
    );
    if (String(ready) === this.#address.ip) return { ok: true, object: found };
    return this.#call('PUT', SLICES, { ...found, endpoints: wanted.endpoints });
  }

  async #updateEndpoints(found: Partial<V1Endpoints>): Promise<ApiResult> {
    const ready = found.subsets?.map((subset) => subset.addresses?.map(({ ip }) => ip).join());
    if (ready?.join() === this.#address.ip) return { ok: true, object: found };
    return this.#call('PUT', ENDPOINTS, { ...found, subsets: this.#endpoints().subsets });
  }

  #slice(): V1EndpointSlice {
    const { name, ip } = this.#address;
    const conditions = { ready: true, serving: true, terminating: false };
    return {
      metadata: { name, labels: { 'kubernetes.io/service-name': name } },
      addressType: isIP(ip) === 6 ? 'IPv6' : 'IPv4',
      endpoints: [{ addresses: [ip], conditions }],
      ports: [PORT],
    };
  }

  #endpoints(): V1Endpoints {
    const { name, ip } = this.#address;
    return { metadata: { name }, subsets: [{ addresses: [{ ip }], ports: [PORT] }] };
  }

  #call(method: ApiCall['method'], resource: ResourceName, fields?: object): Promise<ApiResult> {
    const { namespace, name } = this.#address;
    return this.#api.call({
      lane: 'status',
      method,
      path: pathOf(resource, namespace, method === 'POST' ? undefined : name),
      body: fields && { ...fields, apiVersion: resource.apiVersion, kind: resource.kind },
      signal: this.#signal,
    });
  }
}
