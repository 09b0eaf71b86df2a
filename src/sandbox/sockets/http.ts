import { createServer, type RequestListener, type Server } from 'node:http';
import { listen } from '../../runtime/listen.ts';

export interface Served {
  readonly port: number;
  close(): Promise<void>;
}

/** How long queue-proxy and the API server keep an idle connection. Node's default is 5 s. */
export const KEEP_ALIVE_MS = 90_000;

/** Serves on a free port, to this machine only, even if `host` is a wildcard. */
export async function serveHttp(
  host: string,
  answer: RequestListener,
): Promise<Served & { server: Server }> {
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, answer);
  server.on('connection', (socket) => {
    if (!/^(127\.|::1$)/.test(socket.localAddress ?? '')) socket.destroy();
  });
  return {
    port: await listen(server, host, 0),
    server,
    close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}
