import type { ApiCall, ApiResult, KubeApi } from '../kube/api.ts';
import { pathOf } from '../kube/resources.ts';
import type { Log } from '../runtime/log.ts';
import { LEASES, type LeaseSpec, type LeaseView } from './lease.ts';

export type LeaseWriteOptions = Pick<ApiCall, 'deadlineMs'> & { readonly signal: AbortSignal };

export interface LeaseWrite {
  readonly lease: LeaseView;
  /** Set if it was a later copy of the request that the API server applied. */
  readonly resentAt: number | undefined;
}

/** Reads and writes the Leases of one namespace. */
export class LeaseClient {
  readonly #api: KubeApi;
  readonly #log: Log;
  readonly #namespace: string;

  constructor(api: KubeApi, log: Log, namespace: string) {
    this.#api = api;
    this.#log = log;
    this.#namespace = namespace;
  }

  async read(name: string, signal: AbortSignal): Promise<LeaseView | 'absent' | 'failed'> {
    const result = await this.#call({ method: 'GET', signal }, name);
    return !result.ok && result.status === 404 ? 'absent' : this.#viewOf(result, name, signal);
  }

  /** Updates the Lease if it is still at `base`'s resourceVersion. Without `base`, creates it. */
  async write(
    name: string,
    base: LeaseView | undefined,
    spec: LeaseSpec,
    options: LeaseWriteOptions,
  ): Promise<LeaseWrite | 'outdated' | 'failed'> {
    const { spec: _replaced, ...metadata } = base ?? { namespace: this.#namespace, name, spec };
    const body = { apiVersion: LEASES.apiVersion, kind: LEASES.kind, metadata, spec };
    const result = await (base
      ? this.#call({ method: 'PUT', body, ...options }, name)
      : this.#call({ method: 'POST', body, ...options }));
    if (!result.ok && (result.status === 409 || (base && result.status === 404))) return 'outdated';
    const lease = this.#viewOf(result, name, options.signal);
    return lease === 'failed' || !result.ok ? 'failed' : { lease, resentAt: result.resentAt };
  }

  async delete(name: string, signal: AbortSignal): Promise<void> {
    await this.#call({ method: 'DELETE', signal }, name);
  }

  #call(call: Omit<ApiCall, 'lane' | 'path'>, name?: string): Promise<ApiResult> {
    const path = pathOf(LEASES, this.#namespace, name);
    return this.#api.call({ ...call, lane: 'lease', path });
  }

  #viewOf(result: ApiResult, lease: string, signal: AbortSignal): LeaseView | 'failed' {
    if (result.ok && (result.object as { metadata?: object } | undefined)?.metadata) {
      return LEASES.view(result.object);
    }
    // KubeApi has already logged a missing RBAC rule.
    if (signal.aborted || (!result.ok && result.status === 403)) return 'failed';
    const cause = result.ok ? 'the answer is not a Lease' : result.message;
    this.#log.failure('a Lease request failed', 'lease', { lease, cause });
    return 'failed';
  }
}
