// A small client for the real API server, independent of the one under test.
import type { IncomingMessage } from 'node:http';
import https from 'node:https';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export class AdminClient {
  readonly #url: string;
  readonly #token: string;
  readonly #agent: https.Agent;
  #closed = false;

  constructor(url: string, ca: string, token: string) {
    this.#url = url;
    this.#token = token;
    this.#agent = new https.Agent({ ca, keepAlive: true });
  }

  /** Rejects with an ApiError unless the status is 2xx. */
  async send(method: string, path: string, body?: unknown, type?: string): Promise<any> {
    const response = await this.#open(method, path, body, type);
    const text = Buffer.concat(await response.toArray()).toString();
    const status = response.statusCode ?? 0;
    if (status >= 300) throw new ApiError(status, `${method} ${path}: ${status} ${text}`);
    return text.startsWith('{') ? JSON.parse(text) : text;
  }

  get(path: string) {
    return this.send('GET', path);
  }

  /** Like `get`, but undefined for an object that does not exist. */
  find(path: string) {
    return this.get(path).catch((error: unknown) => {
      if (!(error instanceof ApiError && error.status === 404)) throw error;
    });
  }

  create(path: string, object: unknown) {
    return this.send('POST', path, object);
  }

  merge(path: string, patch: unknown) {
    return this.send('PATCH', path, patch, 'application/merge-patch+json');
  }

  delete(path: string) {
    return this.send('DELETE', path);
  }

  /** Follows a collection until `close` or the signal. Each connection first replays what exists. */
  async watch(path: string, onEvent: (type: string, object: any) => void, signal?: AbortSignal) {
    while (!this.#closed && !signal?.aborted) {
      // Without a version, a watch of a quiet resource never starts on etcd 3.4.16.
      const query = 'watch=1&resourceVersion=0';
      const response = await this.#open('GET', `${path}?${query}`).catch(() => undefined);
      if (response?.statusCode === 200) {
        createInterface({ input: response })
          .on('error', () => {})
          .on('line', (line) => {
            if (signal?.aborted) return void response.destroy();
            const { type, object } = JSON.parse(line);
            if (type !== 'ERROR') onEvent(type, object);
          });
        await new Promise((resolve) => response.on('close', resolve));
      } else response?.resume();
      await sleep(200);
    }
  }

  close() {
    this.#closed = true;
    this.#agent.destroy();
  }

  #open(method: string, path: string, body?: unknown, type = 'application/json') {
    return new Promise<IncomingMessage>((resolve, reject) => {
      const headers = { authorization: `Bearer ${this.#token}`, 'content-type': type };
      https
        .request(this.#url + path, { method, headers, agent: this.#agent }, resolve)
        .on('error', reject)
        .end(typeof body === 'object' ? JSON.stringify(body) : body);
    });
  }
}
