// Stands between the autoscaler and the API server, to count its writes.
import { readFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { Agent, createServer, request } from 'node:https';
import { KEEP_ALIVE_MS } from '../../src/sandbox/sockets/http.ts';
import { AdminClient } from '../../test/support/admin-client.ts';
import type { ControlPlane } from '../../test/support/control-plane.ts';
import { NODE_IP } from '../../test/support/sandbox.ts';

export const PROXY_PORT = 6443;

export class ApiProxy {
  /** Lease renewals aside. */
  writes = 0;
  /** Reaches the API server by the same way as the autoscaler. */
  readonly client: AdminClient;
  readonly #plane: ControlPlane;
  readonly #agent: Agent;

  constructor(plane: ControlPlane) {
    this.#plane = plane;
    this.#agent = new Agent({ ca: plane.ca, keepAlive: true });
    this.client = new AdminClient(
      `https://${NODE_IP}:${PROXY_PORT}`,
      plane.ca,
      plane.tokenOf('admin'),
    );
  }

  start(): void {
    const tls = { cert: this.#plane.ca, key: readFileSync(this.#plane.keyFile) };
    createServer({ ...tls, keepAliveTimeout: KEEP_ALIVE_MS, requestTimeout: 0 }, (call, response) =>
      this.#forward(call, response),
    ).listen(PROXY_PORT, NODE_IP);
  }

  #forward(call: IncomingMessage, response: ServerResponse): void {
    const { method, url: path = '', headers } = call;
    if (method !== 'GET' && !path.includes('/leases')) this.writes++;
    const { host, port } = this.#plane;
    const upstream = request({ host, port, agent: this.#agent, method, path, headers }, (reply) => {
      response.writeHead(reply.statusCode ?? 502, reply.headers).flushHeaders();
      reply.on('error', () => response.destroy()).pipe(response);
    });
    response.on('close', () => {
      if (!response.writableFinished) upstream.destroy(); // An abandoned watch.
    });
    call.pipe(upstream.on('error', () => response.destroy()));
  }
}
