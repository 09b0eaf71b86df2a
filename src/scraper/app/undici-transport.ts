// Streams an answer from the socket into the scanner. It follows no redirect and sends no credential.
import { connect, isIP, type Socket } from 'node:net';
import { createGunzip, type Gunzip } from 'node:zlib';
import { Client, errors, type buildConnector, type Dispatcher, util } from 'undici';
import { MAX_ANSWER_BYTES, Scanner } from '../../exposition/scanner.ts';
import type { Scan } from '../../exposition/types.ts';
import { hostPort } from '../../runtime/address.ts';
import { releaseHeaders } from '../raw-headers.ts';
import type { NoValue } from './target.ts';
import type { ExpositionConnection, ExpositionRequest, ExpositionTransport } from './transport.ts';

// uvicorn closes an idle connection after 5 s without saying so. Closing first avoids that race.
const KEEP_ALIVE_MS = 4000;
// This version has neither exemplars nor quoted names. Decompressing would cost more than scanning.
const HEADERS = ['accept', 'text/plain;version=0.0.4', 'accept-encoding', 'identity'];
const CLOSED = new errors.ClientDestroyedError();
const UNANSWERED: NoValue = {
  cause: 'reset-connection',
  message: 'the connection closed without an answer',
};

function badStatus(status: number): NoValue {
  let advice = '';
  // Python's ASGI servers redirect /metrics to /metrics/.
  if (status >= 300 && status < 400)
    advice = '; no redirect is followed, so check the path and its last slash';
  if (status === 401 || status === 403)
    advice = '; no credential is sent, so the path must be open to tidegate';
  if (status === 404)
    advice = '; check the port and the path, and that the server has metrics switched on';
  return { cause: 'status', message: `HTTP ${status}${advice}` };
}

/** One request and its answer, as a dispatch handler in undici's raw form. */
class Exchange implements Dispatcher.DispatchHandler {
  readonly #connection: UndiciConnection;
  readonly #request: ExpositionRequest;
  #done: ((answer: Scan | NoValue) => void) | undefined;
  /** Defined from the sending of the request to the end of its answer. */
  #abortRequest: ((error: Error) => void) | undefined;
  #scanner: Scanner | undefined;
  #gunzip: Gunzip | undefined;

  constructor(
    connection: UndiciConnection,
    request: ExpositionRequest,
    done: (answer: Scan | NoValue) => void,
  ) {
    this.#connection = connection;
    this.#request = request;
    this.#done = done;
  }

  cancel(): void {
    this.#done = undefined;
    this.#gunzip?.destroy();
  }

  onConnect(abort: (error: Error) => void): void {
    this.#abortRequest = abort;
  }

  onHeaders(status: number, headers: Buffer[]): boolean {
    if (status >= 200) this.#begin(status, util.parseHeaders(headers));
    releaseHeaders(headers);
    return true;
  }

  #begin(status: number, headers: Record<string, string | string[]>): void {
    if (status !== 200) return this.#abort(badStatus(status));
    const encoding = String(headers['content-encoding'] || 'identity').toLowerCase();
    const zipped = encoding === 'gzip';
    if (!zipped && encoding !== 'identity') {
      return this.#abort({
        cause: 'encoding',
        message: 'the answer is compressed, but not with gzip',
      });
    }
    const framed = zipped || 'content-length' in headers || 'transfer-encoding' in headers;
    const openMetrics = /openmetrics/i.test(String(headers['content-type']));
    const ending = openMetrics ? 'eof' : framed ? 'framing' : 'newline';
    const scanner = (this.#scanner = new Scanner(this.#request.expressions, { ending }));
    if (!zipped) return;
    this.#gunzip = createGunzip()
      .on('data', (chunk: Buffer) => this.#scan(chunk))
      .on('end', () => this.#finish(scanner.end()))
      .on('error', () => this.#abort({ cause: 'encoding', message: 'the gzip data is damaged' }));
  }

  onData(chunk: Buffer): boolean {
    if (this.#done && this.#gunzip) this.#gunzip.write(chunk);
    else this.#scan(chunk);
    return true;
  }

  onComplete(): void {
    this.#abortRequest = undefined;
    if (this.#gunzip) this.#gunzip.end();
    else if (this.#scanner) this.#finish(this.#scanner.end());
  }

  onError(error: Error): void {
    if (!this.#abortRequest) {
      this.#finish({
        cause: 'refused',
        message: `could not connect to port ${this.#connection.port}`,
      });
    } else if (error instanceof errors.ResponseExceededMaxSizeError) {
      this.#finish({ cause: 'too-large', message: 'the answer is too large' });
    } else if (error instanceof errors.HTTPParserError && !this.#scanner) {
      this.#finish({ cause: 'not-http', message: 'the answer is not plain HTTP/1' });
    } else if (!this.#scanner) this.#finish(UNANSWERED);
    else {
      this.#finish({
        cause: 'reset-connection',
        message: 'the connection closed before the answer was complete',
      });
    }
  }

  #scan(chunk: Buffer): void {
    if (!this.#done || !this.#scanner) return;
    // CPU time, or a workload would be charged for each pause of a throttled process.
    const before = process.cpuUsage();
    const wantsMore = this.#scanner.write(chunk);
    const { user, system } = process.cpuUsage(before);
    this.#connection.bytes += chunk.length;
    this.#connection.scanMs += (user + system) / 1000;
    if (!wantsMore) this.#abort(this.#scanner.end());
  }

  #abort(answer: Scan | NoValue): void {
    this.#finish(answer);
    this.#abortRequest?.(CLOSED);
  }

  /** Leaves undici's stack first: it would swallow the caller's errors, and may be in `get`. */
  #finish(answer: Scan | NoValue): void {
    const done = this.#done;
    this.cancel();
    if (done) process.nextTick(() => this.#connection.closed || done(answer));
  }
}

class UndiciConnection implements ExpositionConnection {
  bytes = 0;
  scanMs = 0;
  closed = false;
  readonly port: number;
  /** Undefined for an address that is not an IP literal, which must reach neither DNS nor a URL. */
  readonly #client: Client | undefined;
  #socket: Socket | undefined;
  #exchange: Exchange | undefined;

  constructor(ip: string, port: number) {
    this.port = port;
    if (!isIP(ip) || ip.includes('%')) return;
    this.#client = new Client(`http://${hostPort(ip, port)}`, {
      connect: (_, opened) => this.#dial(ip, port, opened),
      headersTimeout: 0,
      bodyTimeout: 0,
      keepAliveTimeout: KEEP_ALIVE_MS,
      // The scanner's own limit comes first, except for gzip data that unpacks to little.
      maxResponseSize: 2 * MAX_ANSWER_BYTES,
    });
  }

  get(request: ExpositionRequest, done: (answer: Scan | NoValue) => void): void {
    // A server may close an idle socket as the request arrives: gunicorn's limit is our interval.
    const kept = this.#socket?.destroyed === false;
    this.#send(request, (answer) =>
      kept && answer === UNANSWERED ? this.#send(request, done) : done(answer),
    );
  }

  close(): void {
    this.closed = true;
    this.#exchange?.cancel();
    this.#client?.destroy(CLOSED, () => {});
    this.#socket?.destroy(); // The client leaves a socket that is still connecting open.
  }

  #send(request: ExpositionRequest, done: (answer: Scan | NoValue) => void): void {
    const exchange = (this.#exchange = new Exchange(this, request, done));
    if (!this.#client) return exchange.onError(CLOSED);
    const headers = ['host', request.host, ...HEADERS];
    this.#client.dispatch({ method: 'GET', path: request.path, headers }, exchange);
  }

  #dial(ip: string, port: number, opened: buildConnector.Callback): void {
    const failed = (error: Error): void => opened(error, null);
    const socket = connect({ host: ip, port, noDelay: true }).once('error', failed);
    this.#socket = socket.once('connect', () => opened(null, socket.off('error', failed)));
  }
}

export const createExpositionTransport = (): ExpositionTransport => ({
  connect: (ip, port) => new UndiciConnection(ip, port),
});
