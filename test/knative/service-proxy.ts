// A stand-in kube-proxy and DNS: each connection to a Service goes to one of its ready endpoints.
import { randomInt } from 'node:crypto';
import { connect, createServer } from 'node:net';
import type { Socket } from 'node:net';
import { pipeline } from 'node:stream';
import type { V1EndpointSlice, V1ObjectMeta, V1Service } from '@kubernetes/client-node';
import type { AdminClient } from '../support/admin-client.ts';
import { serveDns } from '../support/cluster-dns.ts';

const serviceOf = ({ namespace, labels }: V1ObjectMeta = {}): string =>
  `${namespace}/${labels?.['kubernetes.io/service-name']}`;

/** Services are named `namespace/name`. None is deleted or given other ports during a run. */
export class ServiceProxy {
  readonly #admin: AdminClient;
  readonly #addresses = new Map<string, string>();
  readonly #slices = new Map<string | undefined, V1EndpointSlice>();
  readonly #connections = new Map<Socket, { service: string; host: string }>();

  constructor(admin: AdminClient) {
    this.#admin = admin;
  }

  start(): void {
    serveDns((namespace, name) => this.addressOf(`${namespace}/${name}`));
    void this.#admin.watch('/api/v1/services', (_, service: V1Service) => this.#listen(service));
    const slices = '/apis/discovery.k8s.io/v1/endpointslices';
    void this.#admin.watch(slices, (type, slice: V1EndpointSlice) => {
      if (type === 'DELETED') this.#slices.delete(slice.metadata?.uid);
      else this.#slices.set(slice.metadata?.uid, slice);
    });
  }

  addressOf(service: string): string | undefined {
    return this.#addresses.get(service);
  }

  endpoints(service: string, portName = 'http'): { host: string; port: number }[] {
    return [...this.#slices.values()]
      .filter((slice) => serviceOf(slice.metadata) === service)
      .flatMap((slice) => {
        const port = slice.ports?.find(({ name }) => name === portName)?.port;
        if (port === undefined) return [];
        return (slice.endpoints ?? [])
          .filter(({ conditions }) => conditions?.ready !== false)
          .flatMap(({ addresses }) => addresses.map((host) => ({ host, port })));
      });
  }

  /** The endpoint of each open connection through a Service. */
  connectedHosts(service: string): string[] {
    return [...this.#connections.values()].filter((c) => c.service === service).map((c) => c.host);
  }

  disconnect(service: string): void {
    for (const [client, connection] of this.#connections) {
      if (connection.service !== service) continue;
      this.#connections.delete(client);
      client.destroy();
    }
  }

  #listen({ metadata, spec }: V1Service): void {
    const service = `${metadata?.namespace}/${metadata?.name}`;
    if (!spec?.clusterIP || this.#addresses.has(service)) return;
    this.#addresses.set(service, spec.clusterIP);
    for (const { name, port } of spec.ports ?? []) {
      const server = createServer({ allowHalfOpen: true, noDelay: true });
      server.on('connection', (client) => this.#forward(client, service, name));
      server.listen(port, spec.clusterIP);
    }
  }

  #forward(client: Socket, service: string, portName: string | undefined): void {
    const endpoints = this.endpoints(service, portName);
    const endpoint = endpoints[randomInt(endpoints.length || 1)];
    if (!endpoint) {
      client.resetAndDestroy();
      return;
    }
    this.#connections.set(client, { service, host: endpoint.host });
    const upstream = connect({ ...endpoint, allowHalfOpen: true, noDelay: true });
    pipeline(client, upstream, client, () => this.#connections.delete(client));
  }
}
