// What has to be written for a plan to come true. Each function returns nothing when the
// cluster already agrees, so no change means no write.
import { transition, TRUE } from '../autoscaler/conditions.ts';
import type { Condition, Plan } from '../autoscaler/plan.ts';
import type { DeploymentView, MetricSpec, ObjectView, SksSpec } from '../kube/views.ts';
import type { Revision } from './revision.ts';

export type Write =
  | { readonly part: 'scale'; readonly target: DeploymentView; readonly value: number }
  | {
      readonly part: 'spec';
      readonly of: 'sks' | 'metric';
      /** Undefined if the object has to be created. */
      readonly target: ObjectView | undefined;
      readonly value: SksSpec | MetricSpec;
    }
  | {
      readonly part: 'status';
      readonly of: 'pa' | 'metric';
      readonly target: ObjectView;
      readonly value: object;
    };

const NANOSECONDS_PER_MS = 1e6;

function scale({ objects: { deployment } }: Revision, { replicas }: Plan): Write | undefined {
  if (!deployment || replicas === undefined || replicas === deployment.replicas) return undefined;
  return { part: 'scale', target: deployment, value: replicas };
}

function sksSpec({ objects: { pa, sks } }: Revision, plan: Plan): Write | undefined {
  if (sks && sks.owner !== pa.uid) return undefined;
  const { mode, numActivators } = plan;
  const same =
    sks?.spec.mode === mode &&
    sks.spec.numActivators === numActivators &&
    sks.spec.protocolType === pa.protocolType &&
    sks.spec.objectRef.name === pa.target.name &&
    sks.spec.objectRef.kind === pa.target.kind &&
    sks.spec.objectRef.apiVersion === pa.target.apiVersion;
  if (same) return undefined;
  const value = { mode, numActivators, objectRef: pa.target, protocolType: pa.protocolType };
  return { part: 'spec', of: 'sks', target: sks, value };
}

function metricSpec({ objects, settings, service: privateService }: Revision): Write | undefined {
  const { pa, sks, metric } = objects;
  if (!privateService || sks?.owner !== pa.uid) return undefined;
  if (metric && metric.owner !== pa.uid) return undefined;
  const stableWindow = Math.round(settings.stableWindowMs * NANOSECONDS_PER_MS);
  const panicWindow = Math.round(settings.panicWindowMs * NANOSECONDS_PER_MS);
  const scrapeTarget = settings.scraped ? privateService : '';
  const same =
    metric?.spec.stableWindow === stableWindow &&
    metric.spec.panicWindow === panicWindow &&
    metric.spec.scrapeTarget === scrapeTarget;
  if (same) return undefined;
  const value = { stableWindow, panicWindow, scrapeTarget };
  return { part: 'spec', of: 'metric', target: metric, value };
}

function onWire({ type, status, reason, message, since }: Condition): object {
  const lastTransitionTime = new Date(since).toISOString().replace('.000Z', 'Z');
  return {
    type,
    status,
    lastTransitionTime,
    ...(reason && { reason }),
    ...(message && { message }),
  };
}

function metricStatus({ objects, collection, decidedAt }: Revision): Write | undefined {
  const { pa, metric } = objects;
  if (metric?.owner !== pa.uid) return undefined;
  const ready = transition(
    metric.ready,
    'Ready',
    collection.verdict ?? metric.ready ?? TRUE,
    decidedAt,
  );
  if (ready === metric.ready && metric.observedGeneration === metric.generation) return undefined;
  const value = { observedGeneration: metric.generation, conditions: [onWire(ready)] };
  return { part: 'status', of: 'metric', target: metric, value };
}

function paStatus({ objects: { pa } }: Revision, { status }: Plan): Write | undefined {
  if (status === pa.status) return undefined;
  const value = { ...status, conditions: status.conditions.map(onWire) };
  return { part: 'status', of: 'pa', target: pa, value };
}

export const NEEDED = {
  scale,
  sks: sksSpec,
  status: paStatus,
  metric: metricSpec,
  'metric-status': metricStatus,
} satisfies Record<string, (revision: Revision, plan: Plan) => Write | undefined>;

export type Kind = keyof typeof NEEDED;
export const KINDS = Object.keys(NEEDED) as Kind[];
