import type { IncomingMessage, ServerResponse } from 'node:http';
import type { ApiResponse } from '../../kube/transport.ts';
import type { ApiServer } from '../api/server.ts';

/** The real server's limit. */
const MAX_BODY_BYTES = 3 << 20;
/** A watcher this far behind is cut off, and has to resume. */
const MAX_UNSENT_BYTES = 64 << 20;

const JSON_TYPE = { 'content-type': 'application/json' };

const reply = (response: ServerResponse, { status, body }: ApiResponse): void =>
  void response.writeHead(status, JSON_TYPE).end(body);

function watch(api: ApiServer, path: string, response: ServerResponse): void {
  response.setHeader('content-type', JSON_TYPE['content-type']);
  const opened = api.watch(path, {
    line(text) {
      if (response.writableLength > MAX_UNSENT_BYTES) response.destroy();
      else response.write(`${text}\n`);
    },
    end: () => response.end(),
  });
  if (typeof opened !== 'function') return reply(response, opened);
  response.once('close', opened);
  if (!response.headersSent) response.flushHeaders();
}

/** Answers one HTTP request to the API server. */
export function answerApi(
  api: ApiServer,
  request: IncomingMessage,
  response: ServerResponse,
): void {
  const { method = 'GET', url: path = '/' } = request;
  if (/[?&]watch=(1|true)(&|$)/.test(path)) return watch(api, path, response);
  let body = '';
  request
    .setEncoding('utf8')
    .on('data', (chunk: string) => {
      body += chunk;
      if (body.length > MAX_BODY_BYTES) request.destroy();
    })
    .on('end', () => reply(response, api.handle({ method, path, body })));
}
