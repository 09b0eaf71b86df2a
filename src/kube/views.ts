// A view is an object trimmed to the fields that tidegate uses. Informers ignore all other fields.
import type { V1ConfigMap, V1Deployment } from '@kubernetes/client-node';
import type { Condition, Routing, ScalerStatus } from '../autoscaler/plan.ts';
import type { RevisionInput } from '../config/types.ts';

export type Strings = Readonly<Record<string, string>>;

export const REVISION_LABEL = 'serving.knative.dev/revision';

export interface ObjectView {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion: string;
}

export interface TargetRef {
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
}

export interface ConfigMapView extends ObjectView {
  readonly data: Strings;
}

export interface DeploymentView extends ObjectView {
  readonly replicas: number;
  /** The field manager that set `replicas`, safe to print. Empty if it is tidegate or unknown. */
  readonly scaledBy: string;
}

export interface PodView extends ObjectView {
  readonly revision: string;
  readonly state: 'ready' | 'not-ready' | 'pending' | 'terminating' | 'ended';
  readonly ip: string;
  readonly startedAt: number;
  /** It is running and has failed its readiness probe after passing it, so it may hold requests. */
  readonly lostReadiness: boolean;
}

export interface PodAutoscalerView extends ObjectView, RevisionInput {
  readonly generation: number;
  readonly deleting: boolean;
  readonly labels: Strings;
  readonly protocolType: string;
  readonly target: TargetRef;
  readonly status: ScalerStatus;
}

export interface SksSpec {
  readonly mode: Routing['mode'];
  readonly objectRef: TargetRef;
  readonly protocolType: string;
  readonly numActivators: number;
}

export interface SksView extends ObjectView {
  /** The uid of the controlling owner, or empty. */
  readonly owner: string;
  readonly spec: SksSpec;
  readonly routing: Routing;
}

export interface MetricSpec {
  /** Nanoseconds, as on the wire. */
  readonly stableWindow: number;
  readonly panicWindow: number;
  readonly scrapeTarget: string;
}

export interface MetricView extends ObjectView {
  readonly owner: string;
  readonly generation: number;
  readonly spec: MetricSpec;
  readonly observedGeneration: number;
  readonly ready: Condition | undefined;
}

// The client's own types declare timestamps as Dates, but the wire carries strings.
interface RawCondition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
}

interface Raw<Spec = object, Status = object> {
  metadata: {
    name: string;
    namespace?: string;
    uid?: string;
    resourceVersion?: string;
    generation?: number;
    deletionTimestamp?: string;
    labels?: Strings;
    annotations?: Strings;
    ownerReferences?: { uid: string; controller?: boolean }[];
  };
  spec?: Partial<Spec>;
  status?: Partial<Status> & { observedGeneration?: number; conditions?: RawCondition[] };
}

export function objectView(raw: unknown): ObjectView {
  const { namespace = '', name, uid = '', resourceVersion = '' } = (raw as Raw).metadata;
  return { namespace, name, uid, resourceVersion };
}

const timeOf = (text: string | undefined): number => Date.parse(text ?? '') || 0;

const ownerOf = (raw: Raw): string =>
  raw.metadata.ownerReferences?.find((owner) => owner.controller)?.uid ?? '';

const targetOf = (ref: Partial<TargetRef> = {}): TargetRef => ({
  apiVersion: ref.apiVersion ?? '',
  kind: ref.kind ?? '',
  name: ref.name ?? '',
});

const conditionOf = (raw: RawCondition): Condition => ({
  type: raw.type,
  status: raw.status === 'True' || raw.status === 'False' ? raw.status : 'Unknown',
  reason: raw.reason ?? '',
  message: raw.message ?? '',
  since: timeOf(raw.lastTransitionTime),
});

function findCondition(raw: Raw, type: string): Condition | undefined {
  const found = raw.status?.conditions?.find((condition) => condition.type === type);
  return found && conditionOf(found);
}

export function configMapView(raw: unknown): ConfigMapView {
  const { _example, ...data } = (raw as V1ConfigMap).data ?? {};
  return { ...objectView(raw), data };
}

// The API server takes our field manager's name from the User-Agent.
const OWN_MANAGER = 'tidegate';
const MAX_MANAGER_LENGTH = 128; // The API server's own limit, in characters.

function scaledBy({ metadata }: V1Deployment): string {
  const entry = metadata?.managedFields?.findLast(({ manager, fieldsV1 }) => {
    const fields = fieldsV1 as { 'f:spec'?: { 'f:replicas'?: object } } | undefined;
    return manager !== OWN_MANAGER && fields?.['f:spec']?.['f:replicas'] !== undefined;
  });
  // Any client chooses its own name, which ends up in Events, logs and terminals.
  const name = typeof entry?.manager === 'string' ? entry.manager : '';
  return name.slice(0, MAX_MANAGER_LENGTH).replace(/[^\w .:/@+-]/g, '?');
}

export const deploymentView = (raw: unknown): DeploymentView => ({
  ...objectView(raw),
  replicas: (raw as V1Deployment).spec?.replicas ?? 1,
  scaledBy: scaledBy(raw as V1Deployment),
});

type RawPod = Raw<object, { phase: string; podIP: string; startTime: string }>;

function podState(pod: RawPod): PodView['state'] {
  if (pod.status?.phase === 'Pending') return 'pending';
  if (pod.status?.phase !== 'Running') return 'ended';
  if (pod.metadata.deletionTimestamp) return 'terminating';
  return findCondition(pod, 'Ready')?.status === 'True' ? 'ready' : 'not-ready';
}

// The kubelet stamps a new pod's start and its first `Ready: False` together, in whole seconds.
const FIRST_STATUS_MS = 1000; // Test: views.test.ts "has lost readiness"

export function podView(raw: unknown): PodView {
  const pod = raw as RawPod;
  const state = podState(pod);
  const readySince = findCondition(pod, 'Ready')?.since ?? 0;
  const startedAt = timeOf(pod.status?.startTime);
  return {
    ...objectView(raw),
    revision: pod.metadata.labels?.[REVISION_LABEL] ?? '',
    state,
    ip: pod.status?.podIP ?? '',
    startedAt,
    lostReadiness: state === 'not-ready' && readySince - startedAt > FIRST_STATUS_MS,
  };
}

type RawPodAutoscaler = Raw<
  {
    containerConcurrency: number;
    reachability: string;
    protocolType: string;
    scaleTargetRef: Partial<TargetRef>;
  },
  Omit<ScalerStatus, 'conditions'>
>;

export function podAutoscalerView(raw: unknown): PodAutoscalerView {
  const { metadata, spec = {}, status = {} } = raw as RawPodAutoscaler;
  return {
    ...objectView(raw),
    generation: metadata.generation ?? 0,
    deleting: Boolean(metadata.deletionTimestamp),
    labels: metadata.labels ?? {},
    annotations: metadata.annotations ?? {},
    containerConcurrency: spec.containerConcurrency ?? 0,
    reachability: spec.reachability ?? '',
    protocolType: spec.protocolType ?? '',
    target: targetOf(spec.scaleTargetRef),
    status: {
      observedGeneration: status.observedGeneration ?? 0,
      serviceName: status.serviceName ?? '',
      metricsServiceName: status.metricsServiceName ?? '',
      actualScale: status.actualScale,
      desiredScale: status.desiredScale,
      conditions: status.conditions?.map(conditionOf) ?? [],
    },
  };
}

export function sksView(raw: unknown): SksView {
  const sks = raw as Raw<SksSpec, { serviceName: string; privateServiceName: string }>;
  const { spec = {}, status = {} } = sks;
  const mode = spec.mode === 'Serve' ? 'Serve' : 'Proxy';
  const ready = findCondition(sks, 'Ready');
  const proxied = findCondition(sks, 'ActivatorEndpointsPopulated');
  return {
    ...objectView(raw),
    owner: ownerOf(sks),
    spec: {
      mode,
      objectRef: targetOf(spec.objectRef),
      protocolType: spec.protocolType ?? '',
      numActivators: spec.numActivators ?? 0,
    },
    routing: {
      mode,
      serviceName: status.serviceName ?? '',
      privateServiceName: status.privateServiceName ?? '',
      ready: ready?.status === 'True' && status.observedGeneration === sks.metadata.generation,
      message: ready?.message ?? '',
      proxiedSince: proxied?.status === 'True' && proxied.since > 0 ? proxied.since : undefined,
    },
  };
}

export function metricView(raw: unknown): MetricView {
  const metric = raw as Raw<MetricSpec>;
  const { stableWindow = 0, panicWindow = 0, scrapeTarget = '' } = metric.spec ?? {};
  return {
    ...objectView(raw),
    owner: ownerOf(metric),
    generation: metric.metadata.generation ?? 0,
    spec: { stableWindow, panicWindow, scrapeTarget },
    observedGeneration: metric.status?.observedGeneration ?? 0,
    ready: findCondition(metric, 'Ready'),
  };
}
