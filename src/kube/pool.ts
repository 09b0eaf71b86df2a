import { createSecureContext, type ConnectionOptions, type SecureContext } from 'node:tls';
import { Client } from 'undici';
import { DeadlineExceeded } from './lanes.ts';
import type { Credentials, CredentialCache } from './credential-cache.ts';

// The API server closes a connection after 90 idle seconds; closing first avoids that race.
const KEEP_ALIVE_MS = 75_000;
const CONNECT_TIMEOUT_MS = 10_000;

interface Connection {
  readonly client: Client;
  readonly tls: ConnectionOptions;
  /** Destroying a client leaves a half-made socket open; this closes it. */
  readonly dial: AbortController;
}

// Parsing certificates is the costly part of opening a connection.
const contexts = new WeakMap<ConnectionOptions, SecureContext>();

/**
 * Kept connections to one server, each carrying one request at a time. undici's own Pool does not
 * settle an aborted request while it is queued or connecting, so it cannot enforce a Lease.
 */
export class Pool {
  readonly #origin: string;
  readonly #credentials: CredentialCache;
  readonly #all = new Set<Connection>();
  readonly #waiting = new Set<() => void>();
  #idle: Connection[] = [];
  #free: number;
  #closed = false;

  constructor(origin: string, credentialCache: CredentialCache, size: number) {
    this.#origin = origin;
    this.#credentials = credentialCache;
    this.#free = size;
  }

  /** Rejects as soon as the signal aborts, and sends nothing after that. */
  use<T>(
    signal: AbortSignal,
    work: (client: Client, credentials: Credentials) => Promise<T>,
  ): Promise<T> {
    if (signal.aborted) return Promise.reject(signal.reason);
    return new Promise((resolve, reject) => {
      let connection: Connection | undefined;
      const abort = (): void => {
        this.#waiting.delete(start);
        if (connection) this.#destroy(connection);
        // Whatever swallowed this connection has probably swallowed the idle ones too.
        if (signal.reason instanceof DeadlineExceeded) this.dropIdle();
        reject(signal.reason);
      };
      const run = async (): Promise<T> => {
        try {
          const credentials = await this.#credentials.get();
          signal.throwIfAborted();
          connection = this.#take(credentials.tls);
          const result = await work(connection.client, credentials);
          if (this.#all.has(connection)) this.#idle.push(connection);
          return result;
        } catch (error) {
          if (connection) this.#destroy(connection);
          throw error;
        } finally {
          signal.removeEventListener('abort', abort);
          this.#free++;
          const [next] = this.#waiting;
          next?.();
        }
      };
      const start = (): void => {
        this.#waiting.delete(start);
        this.#free--;
        run().then(resolve, reject);
      };
      signal.addEventListener('abort', abort, { once: true });
      if (this.#free > 0) start();
      else this.#waiting.add(start);
    });
  }

  dropIdle(): void {
    for (const connection of this.#idle.splice(0)) this.#destroy(connection);
  }

  close(): void {
    this.#closed = true;
    this.#idle = [];
    for (const connection of this.#all) this.#destroy(connection);
  }

  #take(tls: ConnectionOptions): Connection {
    if (this.#closed) throw new Error('the transport is closed');
    for (let last = this.#idle.pop(); last; last = this.#idle.pop()) {
      if (last.tls === tls && last.client.stats.connected) return last;
      this.#destroy(last);
    }
    const secureContext = contexts.get(tls) ?? createSecureContext(tls);
    contexts.set(tls, secureContext);
    const dial = new AbortController();
    const client = new Client(this.#origin, {
      connect: { ...tls, secureContext, signal: dial.signal, timeout: CONNECT_TIMEOUT_MS },
      keepAliveTimeout: KEEP_ALIVE_MS,
      headersTimeout: 0,
      bodyTimeout: 0,
    });
    const connection = { client, tls, dial };
    this.#all.add(connection);
    return connection;
  }

  #destroy(connection: Connection): void {
    if (!this.#all.delete(connection)) return;
    const { connected } = connection.client.stats;
    connection.client.destroy(() => {});
    if (!connected) connection.dial.abort();
  }
}
