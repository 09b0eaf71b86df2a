// The write that sets a Deployment's replicas. It is the same for every workload kind.
import { isLimit } from '../autoscaler/bounds.ts';
import type { Plan } from '../autoscaler/plan.ts';
import type { ApiResult, KubeApi } from '../kube/api.ts';
import { isRbacDenial } from '../kube/missing-access.ts';
import { pathOf } from '../kube/resources.ts';
import { type DeploymentView, deploymentView } from '../kube/views.ts';
import { keyOf } from '../protocol/stat.ts';
import type { Counter } from '../runtime/metrics.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { warning } from './events.ts';
import type { Write, WriteOptions } from './kind.ts';
import { announceScale } from './notices.ts';
import { applyResult, patchOf } from './patch.ts';
import type { Workload } from './workload.ts';

function stillWanted(from: number, to: number, { replicas, reason }: Plan): boolean {
  if (replicas === undefined) return false;
  if (to < from) return replicas <= to;
  // A queued scale-up goes ahead if load has eased a little, but not past a new limit or pin.
  return isLimit(reason) ? replicas >= to : replicas > from;
}

export class Scaler {
  readonly #runtime: Runtime;
  readonly #api: KubeApi;
  readonly #overwritten: Counter;
  /** Before Knative 1.22, the stock role can patch a Deployment but not its scale subresource. */
  readonly #subresourceForbidden = new Map<string, boolean>();

  constructor(runtime: Runtime, api: KubeApi) {
    this.#runtime = runtime;
    this.#api = api;
    this.#overwritten = runtime.metrics.counter({
      name: 'tidegate_replicas_overwritten_total',
      help: 'Pod counts that tidegate set and another writer changed.',
    });
  }

  /** Undefined if the Deployment agrees with the plan, or while we back off from another writer. */
  writeFor(workload: Workload, plan: Plan, now: number): Write | undefined {
    const { deployment } = workload.objects;
    if (!deployment) return undefined;
    if (workload.conflict.observe(deployment.replicas, now))
      this.#onOverwritten(workload, deployment);
    const { replicas: from } = deployment;
    const { replicas: to = from } = plan;
    if (to === from || workload.conflict.mustWait(from, to, now)) return undefined;
    const direction = to > from ? 'up' : 'down';
    return {
      kind: 'scale',
      urgency: from === 0 ? 'wake' : direction,
      value: to,
      stillWanted: (newest) => stillWanted(from, to, newest),
      send: async (options) => {
        workload.conflict.onSending(from, to, this.#runtime.clock.now());
        workload.sendingZero = to === 0;
        const result = await this.#send(workload, deployment, to, options);
        workload.sendingZero = false;
        if (!result.ok) return result;
        workload.conflict.onApplied();
        announceScale(this.#runtime.log, workload, plan, from, to);
        return result;
      },
    };
  }

  async #send(
    { kind }: Workload,
    target: DeploymentView,
    replicas: number,
    options: WriteOptions,
  ): Promise<ApiResult> {
    const cache = kind.deployments;
    const path = pathOf(cache.resource, target.namespace, target.name);
    const patch = (onDeployment: boolean): Promise<ApiResult> => {
      // Testing the count that we decided from keeps a stale or delayed write from undoing a
      // newer one. A Scale leaves out a count of zero.
      const unchanged =
        onDeployment || target.replicas > 0
          ? { op: 'test', path: '/spec/replicas', value: target.replicas }
          : { op: 'test', path: '/spec', value: {} };
      const body = patchOf(target, unchanged, {
        op: 'add',
        path: '/spec/replicas',
        value: replicas,
      });
      return this.#api.call({
        ...options,
        method: 'PATCH',
        path: onDeployment ? path : `${path}/scale`,
        body,
      });
    };
    const onDeployment = this.#subresourceForbidden.get(cache.resource.kind) ?? false;
    let result = await patch(onDeployment);
    if (!result.ok && isRbacDenial(result.status, result.message)) {
      result = await patch(!onDeployment);
      if (result.ok) this.#subresourceForbidden.set(cache.resource.kind, !onDeployment);
    }
    if (result.ok) {
      // A Scale has its Deployment's version, but not its labels. Those stay as they are cached.
      const cached = cache.get(keyOf(target));
      if (cached) cache.applyResponse({ ...cached, ...deploymentView(result.object), replicas });
      return result;
    }
    const changed = (current: DeploymentView | undefined): boolean =>
      current?.uid !== target.uid || current.replicas !== target.replicas;
    return applyResult({ api: this.#api, cache }, path, result, options, changed);
  }

  #onOverwritten(workload: Workload, { replicas, scaledBy }: DeploymentView): void {
    this.#overwritten.add();
    const { conflict, settings, kind } = workload;
    // A GitOps tool may take minutes to put back the count that it has in Git.
    if (!conflict.active && !(settings.plain && conflict.recurring)) return;
    const writer = scaledBy ? `field manager "${scaledBy}"` : 'field manager unknown';
    const advice = conflict.active
      ? 'Our writes are backing off.'
      : 'Leave replicas out of the manifest.';
    const message =
      `Another writer (${writer}) keeps changing ` +
      `the ${kind.deployments.resource.kind}'s replicas, last to ${replicas}. ${advice}`;
    workload.noteFailure(message);
    const fields = { revision: workload.key, manager: scaledBy };
    this.#runtime.log.failure('another writer keeps changing replicas', 'conflict', fields);
    workload.emitEvent(warning('ForeignWriter', message));
  }
}
