import { createServer, type RequestListener } from 'node:http';
import { onTestFinished } from 'vitest';
import { listen } from '../../src/runtime/listen.ts';

export const kubeconfigText = (cluster: object, user: object = {}) =>
  JSON.stringify({
    'current-context': 'test',
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
  });

/** An HTTP server on loopback that ends with the test. */
export async function serve(listener: RequestListener) {
  const server = createServer({ keepAliveTimeout: 90_000 }, listener);
  const seen = { connections: 0, open: 0 };
  server.on('connection', (socket) => {
    seen.connections++;
    seen.open++;
    socket.on('close', () => seen.open--);
  });
  onTestFinished(() => server.close().closeAllConnections());
  return { server, seen, port: await listen(server, '127.0.0.1', 0) };
}
