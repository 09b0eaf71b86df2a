import { connect, isIP, type Socket } from 'node:net';
import { Client, errors, type buildConnector, type Dispatcher } from 'undici';
import { hostPort } from '../runtime/address.ts';
import { releaseHeaders } from './raw-headers.ts';
import type { Endpoint, ScrapeConnection, ScrapeReply } from './transport.ts';
import type { ScrapeRequest, ScrapeTransport } from './transport.ts';

// Longer than the wait for a pod's turn in a revision of 5,000. Unused connections are closed
// by their owner, not by this.
const KEEP_ALIVE_MS = 10 * 60_000;

// Shared, because undici would otherwise capture a stack trace for every connection closed.
const CLOSED = new errors.ClientDestroyedError();
const NO_BODY = Buffer.alloc(0);
// net-istio matches the first. Knative's own scraper sends the second.
const PASSTHROUGH = ['k-passthrough-lb', 'true', 'knative-direct-lb', 'true'];

function contentTypeOf(headers: readonly Buffer[]): string {
  for (let i = 0; i < headers.length; i += 2) {
    const name = headers[i];
    if (name?.length !== 'content-type'.length) continue;
    if (name.toString('latin1').toLowerCase() !== 'content-type') continue;
    return headers[i + 1]?.toString('latin1') ?? '';
  }
  return '';
}

/**
 * One socket. It is its own dispatch handler, in undici's raw form, so that a request allocates
 * no promise, signal, stream or header object.
 */
class UndiciConnection implements ScrapeConnection, Dispatcher.DispatchHandler {
  readonly #client: Client;
  readonly #endpoint: Endpoint;
  #socket: Socket | undefined;
  #connected = false;
  #done: ((reply: ScrapeReply) => void) | undefined;
  #status = 0;
  #contentType = '';
  #body: Buffer = NO_BODY;

  constructor(ip: string, port: number, endpoint: Endpoint) {
    this.#endpoint = endpoint;
    this.#client = new Client(`http://${hostPort(ip, port)}`, {
      connect: (_, opened) => this.#dial(ip, port, opened),
      headersTimeout: 0,
      bodyTimeout: 0,
      keepAliveTimeout: KEEP_ALIVE_MS,
      maxResponseSize: endpoint.maxBytes,
    });
  }

  get(request: ScrapeRequest, done: (reply: ScrapeReply) => void): void {
    this.#done = done;
    this.#status = 0;
    const headers = ['host', request.host, 'accept', this.#endpoint.accept];
    if (request.passthrough) headers.push(...PASSTHROUGH);
    this.#client.dispatch({ method: 'GET', path: this.#endpoint.path, headers }, this);
  }

  close(): void {
    this.#done = undefined;
    this.#client.destroy(CLOSED, () => {});
    this.#socket?.destroy(); // The client leaves a socket that is still connecting open.
  }

  /** undici requires it. Requests end by `close`, so its abort function is not kept. */
  onConnect(): void {}

  onHeaders(status: number, headers: Buffer[]): boolean {
    this.#status = status;
    this.#contentType = contentTypeOf(headers);
    releaseHeaders(headers);
    return true;
  }

  onData(chunk: Buffer): boolean {
    this.#body = this.#body.length === 0 ? chunk : Buffer.concat([this.#body, chunk]);
    return true;
  }

  onComplete(): void {
    const [status, contentType, body] = [this.#status, this.#contentType, this.#body];
    this.#reply({ kind: 'response', status, contentType, body });
  }

  onError(error: Error): void {
    // Report the HTTP error, even if its page was cut short or too large.
    if (this.#status >= 300) this.onComplete();
    else this.#reply({ kind: 'error', cause: this.#causeOf(error) });
  }

  #causeOf(error: Error): Extract<ScrapeReply, { kind: 'error' }>['cause'] {
    if (!this.#connected) return 'refused';
    if (error instanceof errors.ResponseExceededMaxSizeError) return 'too-large';
    if (error instanceof errors.HeadersOverflowError) return 'too-large';
    return error instanceof errors.HTTPParserError ? 'not-http' : 'reset';
  }

  /** Leaves undici's stack first: it would swallow the caller's errors, and may be in `get`. */
  #reply(reply: ScrapeReply): void {
    this.#body = NO_BODY;
    process.nextTick(() => {
      const done = this.#done;
      this.#done = undefined;
      done?.(reply);
    });
  }

  #dial(ip: string, port: number, opened: buildConnector.Callback): void {
    this.#connected = false;
    const failed = (error: Error): void => opened(error, null);
    const socket = connect({ host: ip, port, noDelay: true }).once('error', failed);
    this.#socket = socket.once('connect', () => {
      this.#connected = true;
      opened(null, socket.off('error', failed));
    });
  }
}

/** Stands for an address that is not an IP literal, which must reach neither DNS nor a URL. */
function refusedConnection(): ScrapeConnection {
  let reply: NodeJS.Immediate | undefined;
  return {
    get(_, done) {
      reply = setImmediate(() => done({ kind: 'error', cause: 'refused' }));
    },
    close: () => clearImmediate(reply),
  };
}

export function createScrapeTransport(defaultPort: number): ScrapeTransport {
  return {
    connect(ip, endpoint) {
      // A zone, as in fe80::1%eth0, passes isIP but is not valid in a URL.
      if (!isIP(ip) || ip.includes('%')) return refusedConnection();
      return new UndiciConnection(ip, endpoint.port ?? defaultPort, endpoint);
    },
  };
}
