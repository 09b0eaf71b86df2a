import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import type { AddressLedger } from '../../../cardinality/ledger.ts';
import { serviceHost } from '../../../runtime/address.ts';
import { messageOf } from '../../../runtime/log.ts';
import type { Resolver } from '../../../runtime/runtime.ts';

export interface ProbeTarget {
  /** The revision's public Service. */
  readonly service: string;
  readonly namespace: string;
  readonly protocol: 'http1' | 'h2c';
}

export type ProbeResult =
  { readonly passed: true } | { readonly passed: false; readonly message: string };

/** Asks whether a Service leads to an activator. Never rejects; the signal is its only deadline. */
export type ProbeActivator = (target: ProbeTarget, signal: AbortSignal) => Promise<ProbeResult>;

export interface ProbeOptions {
  readonly resolver: Resolver;
  readonly ledger: Pick<AddressLedger, 'note'>;
  readonly clusterDomain: string;
  readonly ports: Readonly<Record<ProbeTarget['protocol'], number>>;
}

// In characters: enough of an unexpected body to tell which server sent it.
const MAX_BODY_LENGTH = 100;

const failed = (message: string): ProbeResult => ({ passed: false, message });

export function createProbe(options: ProbeOptions): ProbeActivator {
  const { resolver, ledger, clusterDomain, ports } = options;

  async function ask(target: ProbeTarget, signal: AbortSignal): Promise<ProbeResult> {
    const name = serviceHost(target.service, target.namespace, clusterDomain);
    const port = ports[target.protocol];
    const ip = await resolver.resolve(name);
    if (ip === undefined) return failed(`${name} does not resolve`);
    try {
      signal.throwIfAborted();
      ledger.note(name, ip);
      const { status, body } = await fetchProbe(ip, port, `${name}:${port}`, signal);
      if (status === 200 && body === 'activator') return { passed: true };
      return failed(`${name} answered ${status} ${JSON.stringify(body)}, not 200 "activator"`);
    } catch (error) {
      resolver.forget(name);
      return failed(`${name} is unreachable: ${messageOf(error)}`);
    }
  }

  return (target, signal) =>
    new Promise((resolve) => {
      const giveUp = (): void => resolve(failed(`${target.service} did not answer in time`));
      if (target.service === '') return resolve(failed('the revision has no public Service yet'));
      if (signal.aborted) return giveUp();
      signal.addEventListener('abort', giveUp, { once: true });
      void ask(target, signal).then((result) => {
        signal.removeEventListener('abort', giveUp);
        resolve(result);
      });
    });
}

async function fetchProbe(
  ip: string,
  port: number,
  host: string,
  signal: AbortSignal,
): Promise<{ status: number | undefined; body: string }> {
  const request = get({
    host: ip,
    port,
    path: '/healthz',
    headers: { host, 'k-network-probe': 'activator', 'user-agent': 'Knative-Autoscaling-Probe' },
    // A keep-alive connection would stay with the endpoint it first reached.
    agent: false,
    signal,
  });
  // After the headers, a failure also ends the body, and is reported from there.
  request.on('error', () => {});
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  let body = '';
  for await (const chunk of response.setEncoding('utf8')) {
    body += chunk as string;
    if (body.length > MAX_BODY_LENGTH) break;
  }
  request.destroy();
  return { status: response.statusCode, body: body.slice(0, MAX_BODY_LENGTH) };
}
