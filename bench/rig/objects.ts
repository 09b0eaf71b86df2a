// Where the rig's objects live, and the fields of them that it reads.
import { SYSTEM_NAMESPACE } from '../../test/support/sandbox.ts';

export const NAMESPACE = 'apps';

export const PATHS = {
  configMaps: `/api/v1/namespaces/${SYSTEM_NAMESPACE}/configmaps`,
  pods: `/api/v1/namespaces/${NAMESPACE}/pods`,
  services: `/api/v1/namespaces/${NAMESPACE}/services`,
  deployments: `/apis/apps/v1/namespaces/${NAMESPACE}/deployments`,
  podAutoscalers: `/apis/autoscaling.internal.knative.dev/v1alpha1/namespaces/${NAMESPACE}/podautoscalers`,
  serverlessServices: `/apis/networking.internal.knative.dev/v1alpha1/namespaces/${NAMESPACE}/serverlessservices`,
};

interface Status {
  readonly observedGeneration?: number;
  readonly conditions?: readonly { type: string; status: string }[];
}

export interface Deployment {
  readonly metadata: { name: string };
  readonly spec: { replicas: number };
}

export interface PodAutoscaler {
  readonly metadata: { name: string };
  readonly status?: Status;
}

export interface ServerlessService {
  readonly metadata: { name: string; generation: number };
  readonly spec: { mode: 'Serve' | 'Proxy' };
  readonly status?: Status;
}
