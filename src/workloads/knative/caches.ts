import { isOurClass } from '../../config/revision.ts';
import type { AdoptedWorkload, Objects } from '../../controller/kind.ts';
import { groupKey, PodIndex } from '../../controller/pods.ts';
import type { KubeApi } from '../../kube/api.ts';
import { Informer } from '../../kube/informer.ts';
import { DEPLOYMENTS, PODS } from '../../kube/resources.ts';
import { type DeploymentView, type ObjectView, type PodView, podView } from '../../kube/views.ts';
import { keyOf } from '../../protocol/stat.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { METRICS, POD_AUTOSCALERS, SERVERLESS_SERVICES } from './objects.ts';
import type { MetricView, PodAutoscalerView, SksView } from './objects.ts';
import type { Observed } from './status.ts';

const REVISION_LABEL = 'serving.knative.dev/revision';
// Knative puts this label on a revision's Deployment and pods, and on no other workload.
const OF_A_REVISION = 'serving.knative.dev/revisionUID';

export interface KnativeObjects extends Objects {
  readonly subject: PodAutoscalerView;
  readonly sks: SksView | undefined;
  readonly metric: MetricView | undefined;
  readonly foreign: Observed['foreign'];
}

export type KnativeWorkload = AdoptedWorkload<KnativeObjects>;

const targetKey = (pa: PodAutoscalerView): string => `${pa.namespace}/${pa.target.name}`;
const podsKey = (pa: PodAutoscalerView): string =>
  `${pa.namespace}/${pa.labels[REVISION_LABEL] ?? pa.name}`;

/** From the key of a Deployment or of a group of pods to the PodAutoscalers that use it. */
class AutoscalerIndex {
  readonly #users = new Map<string, readonly string[]>();
  readonly #used: (pa: PodAutoscalerView) => string;

  constructor(used: (pa: PodAutoscalerView) => string) {
    this.#used = used;
  }

  of(key: string): readonly string[] {
    return this.#users.get(key) ?? [];
  }

  update(next?: PodAutoscalerView, previous?: PodAutoscalerView): void {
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
  readonly autoscalers: Informer<PodAutoscalerView>;
  readonly services: Informer<SksView>;
  readonly metrics: Informer<MetricView>;
  readonly deployments: Informer<DeploymentView>;
  readonly pods: Informer<PodView>;
  readonly all: readonly Pick<Informer<ObjectView>, 'run' | 'synced' | 'live'>[];
  readonly #podIndex = new PodIndex();

  constructor(runtime: Runtime, api: KubeApi, onChange: (key: string) => void) {
    const [byTarget, byPods] = [new AutoscalerIndex(targetKey), new AutoscalerIndex(podsKey)];
    const changed = (next?: ObjectView, previous?: ObjectView): void => {
      const object = next ?? previous;
      if (object) onChange(keyOf(object));
    };
    this.autoscalers = new Informer(runtime, api, {
      resource: POD_AUTOSCALERS,
      onChange(next, previous) {
        byTarget.update(next, previous);
        byPods.update(next, previous);
        changed(next, previous);
      },
    });
    const resource = SERVERLESS_SERVICES;
    this.services = new Informer(runtime, api, { resource, onChange: changed });
    this.metrics = new Informer(runtime, api, { resource: METRICS, onChange: changed });
    this.deployments = new Informer(runtime, api, {
      resource: DEPLOYMENTS,
      labelSelector: OF_A_REVISION,
      onChange(next, previous) {
        const deployment = next ?? previous;
        if (deployment) for (const key of byTarget.of(keyOf(deployment))) onChange(key);
      },
    });
    this.pods = new Informer(runtime, api, {
      resource: { ...PODS, view: (raw) => podView(raw, REVISION_LABEL) },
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

  /** The most recently changed go first, as someone may be waiting for them. */
  keys(): string[] {
    const all = [...this.autoscalers.values()];
    return all.sort((a, b) => Number(b.resourceVersion) - Number(a.resourceVersion)).map(keyOf);
  }

  find(key: string): KnativeObjects | undefined {
    const pa = this.autoscalers.get(key);
    if (!pa || pa.deleting || !isOurClass(pa.annotations)) return undefined;
    const [sks, metric] = [this.services.get(key), this.metrics.get(key)];
    let foreign: KnativeObjects['foreign'];
    if (sks && sks.owner !== pa.uid) foreign = 'ServerlessService';
    else if (metric && metric.owner !== pa.uid) foreign = 'Metric';
    const { apiVersion, kind } = pa.target;
    const scalable = apiVersion === DEPLOYMENTS.apiVersion && kind === DEPLOYMENTS.kind;
    return {
      subject: pa,
      sks,
      metric,
      foreign,
      deployment: scalable ? this.deployments.get(targetKey(pa)) : undefined,
      pods: this.#podIndex.get(podsKey(pa)),
      service: sks?.owner === pa.uid ? sks.routing.privateServiceName : '',
    };
  }
}
