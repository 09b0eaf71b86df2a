// What an autoscaler meets on the network: DNS, queue-proxies, and kube-proxy or a mesh sidecar.
import { randomInt } from 'node:crypto';
import { createServer } from 'node:http';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { encodeStat } from '../../src/protocol/wire.ts';
import { serveDns } from '../../test/support/cluster-dns.ts';
import type { Fleet } from './fleet.ts';
import { NAMESPACE } from './objects.ts';
import type { Pod, Revision } from './revision.ts';

// Go's servers, like queue-proxy, do not close an idle connection after Node's five seconds.
const KEEP_ALIVE_MS = 90_000;
// A thousand revisions can dial in the same instant.
const BACKLOG = 4096;

function anyPod({ ready }: Revision): Pod | undefined {
  return ready[randomInt(ready.length || 1)];
}

export class Network {
  /** With `strict`, the autoscaler has a sidecar that refuses bare pod addresses, as under mTLS. */
  mesh: 'none' | 'strict' = 'none';
  readonly counts = { scrapes: 0, connections: 0, lookups: 0 };
  readonly #fleet: Fleet;
  readonly #podOfConnection = new WeakMap<Socket, Pod | undefined>();

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
  }

  /** Every address that these servers cover is inside the sandbox. */
  start(): void {
    createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) =>
      this.#scrape(request, response),
    )
      .on('connection', () => this.counts.connections++)
      .listen({ port: 9090, host: '0.0.0.0', backlog: BACKLOG });
    createServer(({ headers }, response) => {
      const probed = headers['k-network-probe'] === 'activator';
      response.end(probed && this.#revisionNamed(headers.host)?.proxied ? 'activator' : 'queue');
    }).listen(80, '0.0.0.0');
    serveDns(
      (namespace, service) =>
        namespace === NAMESPACE ? this.#fleet.serviceIps.get(service) : undefined,
      () => this.counts.lookups++,
    );
  }

  #revisionNamed(host = ''): Revision | undefined {
    const [service = '', namespace] = host.split(/[.:]/);
    if (namespace !== NAMESPACE) return undefined;
    return this.#fleet.revisions.get(service.replace(/-private$/, ''));
  }

  #scrape({ socket, headers }: IncomingMessage, response: ServerResponse): void {
    this.counts.scrapes++;
    const dialled = socket.localAddress ?? '';
    const service = this.#fleet.revisionsByServiceIp.get(dialled);
    if (this.mesh === 'none') {
      const pod = service ? this.#pinnedPod(socket, service) : this.#fleet.podsByIp.get(dialled);
      if (pod && this.#fleet.podsByIp.has(pod.ip)) answerAs(pod, response);
      else socket.resetAndDestroy();
      return;
    }
    // A sidecar routes by Host and picks a pod for each request.
    const revision = this.#revisionNamed(headers.host) ?? service;
    const pod = revision && anyPod(revision);
    response.setHeader('server', 'envoy');
    if (pod) answerAs(pod, response.setHeader('x-envoy-upstream-service-time', '1'));
    else response.writeHead(503).end();
  }

  /** kube-proxy picks a pod for each connection. */
  #pinnedPod(socket: Socket, revision: Revision): Pod | undefined {
    const pod = this.#podOfConnection.get(socket) ?? anyPod(revision);
    this.#podOfConnection.set(socket, pod);
    return pod;
  }
}

function answerAs(pod: Pod, response: ServerResponse): void {
  const { revision } = pod;
  const load = pod.ready ? revision.demand / Math.max(1, revision.ready.length) : 0;
  const proxied = revision.proxied ? load : 0;
  response.setHeader('content-type', 'application/protobuf').end(
    encodeStat({
      podName: pod.name,
      concurrency: load,
      proxiedConcurrency: proxied,
      requests: load,
      proxiedRequests: proxied,
      uptimeSeconds: (performance.now() - pod.bornMs) / 1000,
      timestamp: 0,
    }),
  );
}
