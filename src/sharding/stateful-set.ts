/**
 * As a StatefulSet, Knative's replicas own buckets by ordinal and take no Leases. A replica that
 * went by Leases beside them would write to their revisions, so it must not start.
 */
export function refuseStatefulSet(env: Readonly<Record<string, string | undefined>>): void {
  if (!env['STATEFUL_CONTROLLER_ORDINAL'] || !env['STATEFUL_SERVICE_NAME']) return;
  throw new Error(
    'buckets by StatefulSet ordinal are not supported: unset STATEFUL_CONTROLLER_ORDINAL and ' +
      'STATEFUL_SERVICE_NAME on every autoscaler replica, so that they share work through Leases',
  );
}
