import type { KubeApi } from '../kube/api.ts';
import { Informer } from '../kube/informer.ts';
import * as resources from '../kube/resources.ts';
import * as views from '../kube/views.ts';
import { keyOf } from '../protocol/stat.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { groupKey, type PodGroup, PodIndex } from './pods.ts';

// Knative puts this label on a revision's Deployment and pods, and on no other workload.
const OF_A_REVISION = 'serving.knative.dev/revisionUID';

/** One revision's objects, as the caches have them at one instant. */
export interface Objects {
  readonly pa: views.PodAutoscalerView;
  readonly sks: views.SksView | undefined;
  readonly metric: views.MetricView | undefined;
  readonly deployment: views.DeploymentView | undefined;
  readonly pods: PodGroup;
}

const targetKey = (pa: views.PodAutoscalerView): string => `${pa.namespace}/${pa.target.name}`;
const podsKey = (pa: views.PodAutoscalerView): string =>
  `${pa.namespace}/${pa.labels[views.REVISION_LABEL] ?? pa.name}`;

/** From the key of a Deployment or of a group of pods to the PodAutoscalers that use it. */
class Users {
  readonly #users = new Map<string, readonly string[]>();
  readonly #used: (pa: views.PodAutoscalerView) => string;

  constructor(used: (pa: views.PodAutoscalerView) => string) {
    this.#used = used;
  }

  of(key: string): readonly string[] {
    return this.#users.get(key) ?? [];
  }

  update(next?: views.PodAutoscalerView, previous?: views.PodAutoscalerView): void {
    if (previous) {
      const used = this.#used(previous);
      const rest = this.of(used).filter((user) => user !== keyOf(previous));
      if (rest.length > 0) this.#users.set(used, rest);
      else this.#users.delete(used);
    }
    if (next) this.#users.set(this.#used(next), this.of(this.#used(next)).concat(keyOf(next)));
  }
}

/** Our copy of the cluster. Every change becomes the key of the revision that it concerns. */
export class Caches {
  readonly autoscalers: Informer<views.PodAutoscalerView>;
  readonly services: Informer<views.SksView>;
  readonly metrics: Informer<views.MetricView>;
  readonly deployments: Informer<views.DeploymentView>;
  readonly pods: Informer<views.PodView>;
  readonly all: readonly Pick<Informer<views.ObjectView>, 'run' | 'synced' | 'live'>[];
  readonly #podIndex = new PodIndex();

  constructor(runtime: Runtime, api: KubeApi, onChange: (key: string) => void) {
    const [byTarget, byPods] = [new Users(targetKey), new Users(podsKey)];
    const changed = (next?: views.ObjectView, previous?: views.ObjectView): void => {
      const object = next ?? previous;
      if (object) onChange(keyOf(object));
    };
    this.autoscalers = new Informer(runtime, api, {
      resource: resources.POD_AUTOSCALERS,
      onChange(next, previous) {
        byTarget.update(next, previous);
        byPods.update(next, previous);
        changed(next, previous);
      },
    });
    const resource = resources.SERVERLESS_SERVICES;
    this.services = new Informer(runtime, api, { resource, onChange: changed });
    this.metrics = new Informer(runtime, api, { resource: resources.METRICS, onChange: changed });
    this.deployments = new Informer(runtime, api, {
      resource: resources.DEPLOYMENTS,
      labelSelector: OF_A_REVISION,
      onChange(next, previous) {
        const deployment = next ?? previous;
        if (deployment) for (const key of byTarget.of(keyOf(deployment))) onChange(key);
      },
    });
    this.pods = new Informer(runtime, api, {
      resource: resources.PODS,
      labelSelector: OF_A_REVISION,
      onChange: (next, previous) => {
        this.#podIndex.update(next, previous);
        for (const pod of [next, previous]) {
          if (pod) for (const key of byPods.of(groupKey(pod))) onChange(key);
        }
      },
    });
    this.all = [this.autoscalers, this.services, this.metrics, this.deployments, this.pods];
  }

  get live(): boolean {
    // No count is decided from a Metric.
    return this.all.every((informer) => informer.live || informer === this.metrics);
  }

  objects(key: string): Objects | undefined {
    const pa = this.autoscalers.get(key);
    if (!pa) return undefined;
    const { apiVersion, kind } = resources.DEPLOYMENTS;
    const scalable = pa.target.apiVersion === apiVersion && pa.target.kind === kind;
    return {
      pa,
      sks: this.services.get(key),
      metric: this.metrics.get(key),
      deployment: scalable ? this.deployments.get(targetKey(pa)) : undefined,
      pods: this.#podIndex.get(podsKey(pa)),
    };
  }
}
