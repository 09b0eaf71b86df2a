import { Resolver as DnsClient } from 'node:dns/promises';
import { isIP } from 'node:net';
import { LRUCache } from 'lru-cache';
import { backoffMs } from './backoff.ts';
import type { LabelledCounter } from './metrics.ts';
import type { Resolver, Runtime } from './runtime.ts';

// Two Services for each of 10,000 revisions.
const MAX_NAMES = 20_000; // Test: resolver.test.ts "have a limit"
// Queries at once. More would overflow a UDP receive buffer when a whole cluster starts.
const MAX_QUERIES = 64; // Test: resolver.test.ts "have a limit"
// A ClusterIP lasts as long as its Service, and callers `forget` an address that stops working.
const CACHE_TTL_MS = 5 * 60_000; // Test: resolver.test.ts "callers share one query"
// However often an address is reported dead, its name is asked for at most this often.
const MIN_REQUERY_MS = 5000; // Test: resolver.test.ts "reported dead"
// A new Service reaches DNS within seconds; a missing one may stay missing.
const MISSING_BACKOFF = { firstMs: 1000, maxMs: 15_000 }; // Test: resolver.test.ts "a missing name"
// The timeout is in milliseconds. The second try covers one lost packet.
const QUERY_OPTIONS = { timeout: 1000, tries: 2 }; // Test: resolver.test.ts "one lost packet"

const OUTCOMES = ['found', 'missing', 'failed', 'refused'] as const;
type Lookup = { outcome: 'found'; ip: string } | { outcome: 'missing' | 'failed' };

interface Entry {
  readonly ip: string | undefined;
  readonly askedAt: number;
  readonly misses: number;
  askAgainAt: number;
}

/** node:dns aborts the process on port 0, and takes 99999 for another port. */
function checkedServer(server: string): string {
  const [, ipv6, ipv4, port] = /^(?:\[(.+)\]|([\d.]+)):(\d+)$/.exec(server) ?? [];
  const withPort = isIP(ipv6 ?? ipv4 ?? '') !== 0 && Number(port) >= 1 && Number(port) <= 65_535;
  if (withPort || isIP(server) !== 0) return server;
  throw new Error(`expected a DNS server as IP or IP:PORT, got ${JSON.stringify(server)}`);
}

export class CachingResolver implements Resolver {
  readonly #runtime: Runtime;
  readonly #dns = new DnsClient(QUERY_OPTIONS);
  readonly #cache = new LRUCache<string, Entry>({ max: MAX_NAMES });
  readonly #lookups = new Map<string, Promise<string | undefined>>();
  readonly #waiting: (() => void)[] = [];
  readonly #outcomes: LabelledCounter<(typeof OUTCOMES)[number]>;
  #queries = 0;
  #closed = false;

  constructor(runtime: Runtime, dnsServer: string | undefined) {
    this.#runtime = runtime;
    this.#outcomes = runtime.metrics.counterBy({
      name: 'tidegate_dns_lookups_total',
      help: 'Lookups of Service names. Refused ones found the queue full.',
      label: 'outcome',
      values: OUTCOMES,
    });
    if (dnsServer !== undefined) this.#dns.setServers([checkedServer(dnsServer)]);
  }

  async resolve(name: string): Promise<string | undefined> {
    const known = this.#cache.get(name);
    if (known && this.#runtime.clock.now() < known.askAgainAt) return known.ip;
    let lookup = this.#lookups.get(name);
    if (lookup) return lookup;
    if (this.#lookups.size >= MAX_NAMES) {
      this.#outcomes.add('refused');
      return known?.ip;
    }
    lookup = this.#refresh(name, known).finally(() => this.#lookups.delete(name));
    this.#lookups.set(name, lookup);
    return lookup;
  }

  forget(name: string): void {
    const known = this.#cache.peek(name);
    if (known?.misses !== 0) return; // A name that is backing off keeps its schedule.
    known.askAgainAt = Math.min(known.askAgainAt, known.askedAt + MIN_REQUERY_MS);
  }

  close(): void {
    this.#closed = true;
    this.#dns.cancel();
  }

  async #refresh(name: string, known: Entry | undefined): Promise<string | undefined> {
    if (this.#queries < MAX_QUERIES) this.#queries++;
    else await new Promise<void>((turn) => this.#waiting.push(turn));
    const lookup = await this.#lookUp(name);
    const next = this.#waiting.shift();
    if (next) next();
    else this.#queries--;

    this.#outcomes.add(lookup.outcome);
    const now = this.#runtime.clock.now();
    if (lookup.outcome === 'found') {
      this.#cache.set(name, {
        ip: lookup.ip,
        askedAt: now,
        misses: 0,
        askAgainAt: now + CACHE_TTL_MS,
      });
      return lookup.ip;
    }
    // A DNS outage does not move a Service, so the last address stays in use.
    const ip = lookup.outcome === 'failed' ? known?.ip : undefined;
    const misses = (known?.misses ?? 0) + 1;
    const askAgainAt = now + backoffMs(misses, MISSING_BACKOFF, this.#runtime.random);
    this.#cache.set(name, { ip, askedAt: now, misses, askAgainAt });
    return ip;
  }

  /** Queries DNS directly. `dns.lookup` would try the search path, on the thread pool that logs use. */
  async #lookUp(name: string): Promise<Lookup> {
    for (const family of ['resolve4', 'resolve6'] as const) {
      if (this.#closed) return { outcome: 'failed' };
      try {
        const [ip] = await this.#dns[family](name);
        if (ip !== undefined) return { outcome: 'found', ip };
      } catch (error) {
        const { code } = error as NodeJS.ErrnoException;
        if (code === 'ENOTFOUND') break;
        if (code !== 'ENODATA') return { outcome: 'failed' };
      }
    }
    return { outcome: 'missing' };
  }
}
