// Stand-ins on loopback for whatever may sit where a status server is expected.
import { createServer, request, type RequestListener } from 'node:http';
import { onTestFinished } from 'vitest';
import { listen } from '../../src/runtime/listen.ts';

/** Serves until the test ends. */
export async function httpServer(listener: RequestListener) {
  const server = createServer(listener);
  const port = await listen(server, '127.0.0.1', 0);
  onTestFinished(() => server.close().closeAllConnections());
  return { port, url: `http://127.0.0.1:${port}` };
}

/** Passes what is under `prefix` on to a local port, as `kubectl proxy` does. */
export const prefixProxy =
  (prefix: string, port: number): RequestListener =>
  ({ url = '', headers }, response) => {
    if (!url.startsWith(prefix)) return void response.writeHead(404).end();
    const path = url.slice(prefix.length) || '/';
    request({ host: '127.0.0.1', port, path, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
    )
      .on('error', () => response.destroy())
      .end();
  };
