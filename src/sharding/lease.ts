import { isIP } from 'node:net';
import type { V1Lease } from '@kubernetes/client-node';
import type { ElectionSettings } from '../config/types.ts';
import type { Resource } from '../kube/resources.ts';
import { objectView, type ObjectView, type Strings } from '../kube/views.ts';

/** Times stay text: they come from another clock, so the election only compares them. */
export interface LeaseSpec {
  readonly holderIdentity: string;
  readonly leaseDurationSeconds: number;
  readonly acquireTime: string | undefined;
  readonly renewTime: string | undefined;
  readonly leaseTransitions: number;
}

export interface LeaseView extends ObjectView {
  readonly labels: Strings | undefined;
  readonly annotations: Strings | undefined;
  readonly spec: LeaseSpec;
}

export const LEASES: Resource<LeaseView> = {
  apiVersion: 'coordination.k8s.io/v1',
  kind: 'Lease',
  plural: 'leases',
  view(raw) {
    const { metadata, spec } = raw as Pick<V1Lease, 'metadata'> & { spec?: Partial<LeaseSpec> };
    return {
      ...objectView(raw),
      labels: metadata?.labels,
      annotations: metadata?.annotations,
      spec: {
        holderIdentity: spec?.holderIdentity ?? '',
        leaseDurationSeconds: spec?.leaseDurationSeconds ?? 0,
        acquireTime: spec?.acquireTime,
        renewTime: spec?.renewTime,
        leaseTransitions: spec?.leaseTransitions ?? 0,
      },
    };
  },
};

/** Kubernetes' MicroTime takes exactly six decimals. */
export const microTime = (ms: number): string => new Date(ms).toISOString().replace('Z', '000Z');

export const holderIdentity = (podName: string, podIp: string): string => `${podName}_${podIp}`;

export function parseHolder(holder: string): { podName: string; ip: string | undefined } {
  const [podName = '', ...rest] = holder.split('_');
  const ip = rest.join('_');
  return { podName, ip: isIP(ip) ? ip : undefined };
}

export interface Timing {
  readonly durationSeconds: number;
  /** How long after sending a renewal we may write. */
  readonly validMs: number;
  readonly periodMs: number;
}

/** Clamps the settings so that three retry periods fit in `validMs`, and it ends before the Lease. */
export function timingOf(settings: ElectionSettings): Timing {
  // client-go notices renewals by the whole second, so it may count from a second too early.
  const marginMs = 1000;
  const durationSeconds = Math.max(2, Math.ceil(settings.leaseDurationMs / 1000));
  const validMs = Math.min(
    Math.max(settings.renewDeadlineMs, 1000),
    durationSeconds * 1000 - marginMs,
  );
  const periodMs = Math.min(Math.max(settings.retryPeriodMs, 100), validMs / 3);
  return { durationSeconds, validMs, periodMs: Math.floor(periodMs) };
}
