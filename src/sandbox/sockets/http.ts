import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { listen } from '../../runtime/listen.ts';

export interface Served {
  readonly port: number;
  close(): Promise<void>;
}

export interface HttpServed extends Served {
  openSockets(): number;
}

/** Go's idle time-out, which queue-proxy and the API server both have. */
const KEEP_ALIVE_MS = 90_000;

/** Serves on a free port, to this machine only, even if `host` is a wildcard. */
export async function serveHttp(host: string, answer: RequestListener): Promise<HttpServed> {
  let open = 0;
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, answer);
  server.on('connection', (socket) => {
    open++;
    socket.once('close', () => open--);
    if (!/^(127\.|::1$)/.test(socket.localAddress ?? '')) socket.destroy();
  });
  return {
    port: await listen(server, host, 0),
    openSockets: () => open,
    async close() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}
