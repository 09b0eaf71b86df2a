import { X509Certificate } from 'node:crypto';
import type { RequestOptions } from 'node:https';
import { isIPv6 } from 'node:net';
import { checkServerIdentity, type ConnectionOptions, type PeerCertificate } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import { KubeConfig, type User } from '@kubernetes/client-node';
import type { Clock } from '../runtime/clock.ts';
import { withExecInfo } from './exec-plugin.ts';

export interface Credentials {
  readonly headers: Readonly<Record<string, string>>;
  /** The same object for as long as the certificates stay the same. */
  readonly tls: ConnectionOptions;
}

// Projected tokens are replaced minutes before they expire.
const REREAD_MS = 60_000; // Test: credentials.test.ts "a token file is read again"
// A storm of 401s must not run an exec plugin for each of them.
const MIN_REREAD_MS = 1000; // Test: credentials.test.ts "a token file is read again"

const OIDC_EXPIRED =
  "the kubeconfig's oidc token is missing or has expired; any kubectl command renews it";

const isOidc = (user: User | null): boolean => user?.authProvider?.name === 'oidc';

/** Renewing a token may use up the refresh token, and only kubectl stores the next one. */
function withoutRefreshToken(user: User): User {
  if (!isOidc(user)) return user;
  const config = { 'id-token': user.authProvider.config?.['id-token'] };
  return { ...user, authProvider: { name: 'oidc', config } };
}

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
      const hasCredentials = options.cert || 'Authorization' in (options.headers ?? {});
      if (isOidc(this.#reader.getCurrentUser()) && !hasCredentials) throw new Error(OIDC_EXPIRED);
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
  // Without a user the library would skip the cluster's CA.
  const user = source.getCurrentUser() ?? { name: 'anonymous' };
  config.loadFromClusterAndUser(
    // It refuses http://, as served by `kubectl proxy`, unless verification is off.
    { ...cluster, skipTLSVerify: cluster.skipTLSVerify || cluster.server.startsWith('http:') },
    { ...withoutRefreshToken(user), exec: user.exec && withExecInfo(user.exec, cluster) },
  );
  return config;
}

/** Node 22.23 and 24.17, and some releases after them, match no certificate to an IPv6 address. */
function checkIdentity(host: string, certificate: PeerCertificate): Error | undefined {
  if (isIPv6(host) && new X509Certificate(certificate.raw).checkIP(host)) return undefined;
  return checkServerIdentity(host, certificate);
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
  const tls = { ca, cert, key, servername, rejectUnauthorized, checkServerIdentity: checkIdentity };
  return { headers, tls: last && isDeepStrictEqual(last.tls, tls) ? last.tls : tls };
}
