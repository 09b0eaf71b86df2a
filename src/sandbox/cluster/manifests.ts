// The objects that Knative's Revision controller and Kubernetes would make for a revision.
import { KNATIVE_PREFIX, KPA_CLASS } from '../../config/keys.ts';
import type { RawCondition, Strings } from '../../kube/views.ts';
import { timestamp, type Draft, type Fields } from '../api/store.ts';

export interface ObjectMeta {
  readonly namespace: string;
  readonly name: string;
  readonly labels: Strings;
}

/** The least that a real API server accepts. */
export const SMALL_POD: Fields = { containers: [{ name: 'queue-proxy', image: 'queue' }] };

export function revisionLabels(name: string, uid: string): Strings {
  const service = name.replace(/-\d+$/, '');
  return {
    'serving.knative.dev/revision': name,
    'serving.knative.dev/revisionUID': uid,
    'serving.knative.dev/configuration': service,
    'serving.knative.dev/service': service,
  };
}

export const deploymentName = (revision: string): string => `${revision}-deployment`;

export const deployment = (meta: ObjectMeta, replicas: number, pod: Fields): Draft => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { ...meta, name: deploymentName(meta.name) },
  spec: { replicas, template: { metadata: { labels: meta.labels }, spec: pod } },
});

/** A key without a prefix of its own gets Knative's. */
export const prefixed = (annotations: Strings): Strings =>
  Object.fromEntries(
    Object.entries(annotations).map(([key, value]) => [
      key.includes('/') ? key : KNATIVE_PREFIX + key,
      value,
    ]),
  );

export const podAutoscaler = (
  meta: ObjectMeta,
  concurrency: number,
  annotations: Strings,
): Draft => ({
  apiVersion: 'autoscaling.internal.knative.dev/v1alpha1',
  kind: 'PodAutoscaler',
  metadata: {
    ...meta,
    annotations: prefixed({ class: KPA_CLASS, ...annotations }),
  },
  spec: {
    containerConcurrency: concurrency,
    protocolType: 'http1',
    reachability: 'Reachable',
    scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: deploymentName(meta.name) },
  },
});

export const pendingPod = (metadata: ObjectMeta, spec: Fields): Draft => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata,
  spec,
  status: { phase: 'Pending' },
});

export const runningStatus = (
  podIP: string,
  startedAt: number,
  ready: boolean,
  since: number,
): Fields => ({
  phase: 'Running',
  podIP,
  startTime: timestamp(startedAt),
  conditions: [
    { type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: timestamp(since) },
  ],
});

export const conditionOf = (object: Draft | undefined, type: string): RawCondition | undefined =>
  (object?.status?.['conditions'] as RawCondition[] | undefined)?.find((c) => c.type === type);
