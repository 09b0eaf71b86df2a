import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { pipeline, Readable } from 'node:stream';
import { constants, createGzip } from 'node:zlib';
import type { Page } from './assets.ts';

export const JSON_TYPE = 'application/json';

export function sendPage(response: ServerResponse, { html, policy }: Page): void {
  const headers = { 'content-type': 'text/html; charset=utf-8', 'content-security-policy': policy };
  response.writeHead(200, headers).end(html);
}

export function sendJson(response: ServerResponse, status: number, body: object): void {
  const text = JSON.stringify(body);
  response.writeHead(status, { 'content-type': JSON_TYPE }).end(text);
}

export function refuse(response: ServerResponse, status: number, error: string): void {
  sendJson(response, status, { error });
}

/**
 * Sends a long body at the reader's pace, and gives up quietly if the connection closes. It watches
 * the socket, since a response that is queued behind another gets no close event.
 */
export async function sendChunks(
  response: ServerResponse,
  contentType: string,
  chunks: AsyncIterable<string>,
): Promise<void> {
  const { socket, method, headers } = response.req;
  response.setHeader('content-type', contentType);
  if (method === 'HEAD') return void response.end();

  let body = Readable.from(chunks, { objectMode: false });
  if (/\bgzip\b/.test(String(headers['accept-encoding']))) {
    response.setHeader('content-encoding', 'gzip');
    // A failure of either stream reaches the loop below.
    body = pipeline(body, createGzip({ level: constants.Z_BEST_SPEED }), () => {});
  }
  const closed = new AbortController();
  const onClose = (): void => closed.abort();
  socket.once('close', onClose);
  try {
    for await (const chunk of body) {
      if (!response.write(chunk)) await once(response, 'drain', { signal: closed.signal });
    }
    response.end();
  } catch (error) {
    if (socket.destroyed) return;
    // Closing the socket tells the client that the body is incomplete.
    socket.destroy();
    throw error;
  } finally {
    socket.off('close', onClose);
  }
}
