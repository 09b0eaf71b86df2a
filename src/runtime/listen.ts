import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { AddressInfo, Server } from 'node:net';

export interface Health {
  /** False when the control loop is stuck. An API server outage does not make it false. */
  alive(): boolean;
  /** True once the caches are filled. */
  ready(): boolean;
}

/** Without a host, listens on every address of both families. Resolves to the port. */
export async function listen(
  server: Server,
  host: string | undefined,
  port: number,
): Promise<number> {
  await once(server.listen({ host, port }), 'listening');
  return (server.address() as AddressInfo).port;
}

/** Answers /healthz and /readyz. False for any other path. */
export function answerHealth(
  request: IncomingMessage,
  response: ServerResponse,
  health: Health,
): boolean {
  const path = request.url?.split('?', 1)[0];
  if (path !== '/healthz' && path !== '/readyz') return false;
  let fault: string | undefined;
  if (!health.alive()) fault = 'the control loop is wedged';
  else if (path === '/readyz' && !health.ready()) fault = 'the caches are not filled yet';
  response.writeHead(fault ? 503 : 200, { 'content-type': 'text/plain' }).end(`${fault ?? 'ok'}\n`);
  return true;
}
