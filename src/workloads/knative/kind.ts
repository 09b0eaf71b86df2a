import type { WorkloadKind } from '../../controller/kind.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import type { ProbeActivator } from './activator/probe.ts';
import { Caches, type KnativeObjects } from './caches.ts';
import { POD_AUTOSCALERS } from './objects.ts';
import { Prober } from './prober.ts';
import { Revision, type RevisionDeps } from './revision.ts';
import { WRITE_KINDS } from './writes.ts';

export interface KnativeOptions extends Pick<RevisionDeps, 'api' | 'activatorLinked'> {
  readonly probe: ProbeActivator;
  readonly shadow: boolean;
  /** Asks for a reconcile of the key. */
  readonly mark: (key: string) => void;
}

/** Knative revisions: each PodAutoscaler of the KPA class is one workload. */
export function knativeKind(
  runtime: Runtime,
  options: KnativeOptions,
): WorkloadKind<KnativeObjects> {
  const { api, probe, shadow, activatorLinked, mark } = options;
  const caches = new Caches(runtime, api, mark);
  const prober = shadow ? undefined : new Prober(runtime, probe, mark);
  const deps = { api, caches, prober, activatorLinked };
  return {
    resource: POD_AUTOSCALERS,
    informers: caches.all,
    deployments: caches.deployments,
    pods: caches.pods,
    writeKinds: WRITE_KINDS,
    get live() {
      return caches.live;
    },
    keys: () => caches.keys(),
    find: (key) => caches.find(key),
    adopt: (workload) => new Revision(deps, workload),
    stop: async () => prober?.stop(),
  };
}
