import type { RequestOptions } from 'node:https';
import type { ConnectionOptions } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import { KubeConfig } from '@kubernetes/client-node';
import type { Clock } from '../runtime/clock.ts';

export interface Credentials {
  readonly headers: Readonly<Record<string, string>>;
  /** The same object for as long as the certificates stay the same. */
  readonly tls: ConnectionOptions;
}

// Projected tokens are replaced minutes before they expire.
const REREAD_MS = 60_000; // Test: credentials.test.ts "a token file is read again"
// A storm of 401s must not run an exec plugin for each of them.
const MIN_REREAD_MS = 1000; // Test: credentials.test.ts "a token file is read again"

/** Caches the credentials, and reads them again each minute and after a 401. */
export class CredentialCache {
  readonly #source: KubeConfig;
  readonly #clock: Clock;
  #reader: KubeConfig | undefined;
  #current: Credentials | undefined;
  #reading: Promise<Credentials> | undefined;
  #readAt = -Infinity;
  #refused = false;

  constructor(source: KubeConfig, clock: Clock) {
    this.#source = source;
    this.#clock = clock;
  }

  get(): Credentials | Promise<Credentials> {
    const ageMs = this.#clock.now() - this.#readAt;
    if (this.#current && ageMs < (this.#refused ? MIN_REREAD_MS : REREAD_MS)) return this.#current;
    this.#reading ??= this.#read().finally(() => (this.#reading = undefined));
    return this.#reading;
  }

  refused(): void {
    this.#refused = true;
  }

  async #read(): Promise<Credentials> {
    // A KubeConfig caches tokens, so use a new one. An exec plugin's token is kept until it
    // expires.
    if (!this.#reader?.getCurrentUser()?.exec || this.#refused) this.#reader = copy(this.#source);
    const options: RequestOptions = {};
    try {
      await this.#reader.applyToHTTPSOptions(options);
      this.#current = credentialsOf(options, this.#current);
    } catch (error) {
      // A file may be missing for a moment while it is being replaced.
      if (!this.#current || this.#refused) throw error;
    }
    this.#readAt = this.#clock.now();
    this.#refused = false;
    return this.#current;
  }
}

function copy(source: KubeConfig): KubeConfig {
  const cluster = source.getCurrentCluster();
  if (!cluster) throw new Error('the kubeconfig names no cluster');
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    // The library refuses http://, as served by `kubectl proxy`, unless verification is off.
    { ...cluster, skipTLSVerify: cluster.skipTLSVerify || cluster.server.startsWith('http:') },
    // Without a user it would skip the cluster's CA.
    source.getCurrentUser() ?? { name: 'anonymous' },
  );
  return config;
}

function credentialsOf(options: RequestOptions, last: Credentials | undefined): Credentials {
  const headers: Record<string, string> = { accept: 'application/json', 'user-agent': 'tidegate' };
  for (const [name, value] of Object.entries(options.headers ?? {})) {
    // A token file often ends in a newline.
    if (typeof value === 'string') headers[name.toLowerCase()] = value.trim();
  }
  if (options.auth) {
    headers['authorization'] = `Basic ${Buffer.from(options.auth).toString('base64')}`;
  }
  const { ca, cert, key, servername, rejectUnauthorized = true } = options;
  const tls = { ca, cert, key, servername, rejectUnauthorized };
  return { headers, tls: last && isDeepStrictEqual(last.tls, tls) ? last.tls : tls };
}
