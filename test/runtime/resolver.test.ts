import { Resolver } from 'node:dns/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { CachingResolver } from '../../src/runtime/resolver.ts';
import { serveDns } from '../../src/sandbox/sockets/dns.ts';
import { virtualRuntime } from '../support/runtime.ts';

const NAME = 'app-private.shop.svc.corp.test';
const [SERVFAIL, NXDOMAIN] = [2, 3];

/** A resolver with a DNS server of its own. A record is an address or an error code. */
async function start(records: Record<string, string | number>, { lose = 0 } = {}) {
  const queries: string[] = [];
  const server = await serveDns((name, type) => {
    queries.push(`${type} ${name}`);
    return queries.length <= lose ? null : records[name];
  });
  const runtime = virtualRuntime();
  const resolver = new CachingResolver(runtime, `127.0.0.1:${server.port}`);
  onTestFinished(() => {
    resolver.close();
    return server.close();
  });
  return { ...runtime, resolver, queries };
}

test('callers share one query for the full name, and later ones make none', async () => {
  const { resolver, queries, clock } = await start({ [NAME]: '10.96.0.1' });
  const together = await Promise.all([resolver.resolve(NAME), resolver.resolve(NAME)]);
  await clock.advance(4 * 60_000);
  expect([...together, await resolver.resolve(NAME)]).toEqual(Array(3).fill('10.96.0.1'));
  expect(queries).toEqual([`A ${NAME}`]);
});

test('a Service with only an IPv6 address is found', async () => {
  const { resolver, queries } = await start({ [NAME]: 'fd00::1' });
  expect(await resolver.resolve(NAME)).toBe('fd00::1');
  expect(queries).toEqual([`A ${NAME}`, `AAAA ${NAME}`]);
});

test('an address reported dead is asked for again, at most every five seconds', async () => {
  const records = { [NAME]: '10.96.0.1' };
  const { resolver, queries, clock } = await start(records);
  await resolver.resolve(NAME);
  records[NAME] = '10.96.0.2';
  resolver.forget(NAME);
  await clock.advance(4999);
  expect(await resolver.resolve(NAME)).toBe('10.96.0.1');
  await clock.advance(1);
  expect(await resolver.resolve(NAME)).toBe('10.96.0.2');
  expect(queries).toHaveLength(2);
});

test('a missing name is asked for ever more rarely, and found once it exists', async () => {
  const records: Record<string, string> = {};
  const { resolver, queries, clock, metrics } = await start(records);
  for (let second = 0; second < 60; second++) {
    expect(await resolver.resolve(NAME)).toBeUndefined();
    resolver.forget(NAME);
    await clock.advance(1000);
  }
  expect(queries.length).toBeLessThan(12);
  expect(metrics.value('tidegate_dns_lookups_total', 'missing')).toBe(queries.length);
  records[NAME] = '10.96.0.1';
  await clock.advance(15_000);
  expect(await resolver.resolve(NAME)).toBe('10.96.0.1');
});

test('an address outlasts a DNS failure, but not its Service', async () => {
  const records: Record<string, string | number> = { [NAME]: '10.96.0.1' };
  const { resolver, clock, metrics } = await start(records);
  await resolver.resolve(NAME);
  records[NAME] = SERVFAIL;
  await clock.advance(5 * 60_000);
  expect(await resolver.resolve(NAME)).toBe('10.96.0.1');
  expect(metrics.value('tidegate_dns_lookups_total', 'failed')).toBe(1);
  records[NAME] = NXDOMAIN;
  await clock.advance(1000);
  expect(await resolver.resolve(NAME)).toBeUndefined();
});

test('more names than may be asked for at once all resolve', async () => {
  const names = Array.from({ length: 250 }, (_, i) => `app${i}.shop.svc.corp.test`);
  const { resolver } = await start(Object.fromEntries(names.map((n, i) => [n, `10.96.0.${i}`])));
  const found = await Promise.all(names.map((name) => resolver.resolve(name)));
  expect(found).toEqual(names.map((_, i) => `10.96.0.${i}`));
});

test('closing settles the lookups that are under way or waiting', async () => {
  const { resolver } = await start({});
  const lookups = Array.from({ length: 100 }, (_, i) => resolver.resolve(`app${i}.corp.test`));
  resolver.close();
  expect(await Promise.all(lookups)).toEqual(Array(100).fill(undefined));
});

test('a malformed name does not resolve, and does not throw', async () => {
  const { resolver } = await start({});
  expect(await resolver.resolve(`${'x'.repeat(300)}..corp.test`)).toBeUndefined();
});

test.each(['dns.corp.test:53', '127.0.0.1:0', '127.0.0.1:99999', ''])(
  'the DNS server %j is refused by name',
  (dnsServer) => {
    expect(() => new CachingResolver(virtualRuntime(), dnsServer)).toThrow(
      `expected a DNS server as IP or IP:PORT, got "${dnsServer}"`,
    );
  },
);

test('one lost packet does not fail a lookup', async () => {
  const { resolver } = await start({ [NAME]: '10.96.0.1' }, { lose: 1 });
  expect(await resolver.resolve(NAME)).toBe('10.96.0.1');
});

test('lookups in flight and lookups waiting have a limit', async () => {
  const query = vi.spyOn(Resolver.prototype, 'resolve4').mockReturnValue(new Promise(() => {}));
  onTestFinished(() => query.mockRestore());
  const { resolver, metrics } = await start({});
  for (let i = 0; i < 20_003; i++) void resolver.resolve(`app${i}.corp.test`);
  expect(query).toHaveBeenCalledTimes(64);
  expect(metrics.value('tidegate_dns_lookups_total', 'refused')).toBe(3);
});
