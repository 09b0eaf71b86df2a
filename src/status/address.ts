// Where the metrics port listens once `metrics-endpoint` is known.
import type { Endpoint } from '../config/value-types.ts';

export interface Address {
  /** Undefined means every address. */
  readonly host: string | undefined;
  readonly port: number;
}

/**
 * The addresses to try, in order. As in Knative, a host and a port from a flag or the environment
 * each win over the ConfigMap's. No fallback listens more widely than the first choice.
 */
export function metricsAddresses(
  atStart: Address,
  portIsDefault: boolean,
  endpoint: Endpoint,
): [Address, ...Address[]] {
  const host = atStart.host ?? (endpoint.host || undefined);
  return [
    { host, port: portIsDefault ? endpoint.port : atStart.port },
    { host, port: atStart.port },
    { host: atStart.host ?? '127.0.0.1', port: atStart.port },
  ];
}
