import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Network, RESET, response, type Revision } from './network.ts';

type Step = (net: Network, app: Revision) => void;
const step = <T>(name: string, values: fc.Arbitrary<T>, make: (value: T) => Step) =>
  values.map((value) =>
    Object.assign(make(value), { [fc.toStringMethod]: () => `${name} ${fc.stringify(value)}` }),
  );

const faults = fc.record({
  reply: fc.constantFrom('hang' as const, RESET, response(503), response(200)),
  share: fc.constantFrom(0, 0.3, 1),
  directOnly: fc.boolean(),
});

const steps = fc.oneof(
  step('scale', fc.nat(24), (pods) => (_, app) => app.scale(pods)),
  step('mesh', fc.boolean(), (meshed) => (net) => (net.meshed = meshed)),
  step('dns', fc.boolean(), (works) => (net) => (net.dnsWorks = works)),
  step('latency', fc.constantFrom(1, 300, 1500, 4000), (ms) => (net) => (net.latencyMs = ms)),
  step('route', fc.constantFrom('auto', 'service', 'direct'), (scrapeRoute) => (_, app) => {
    app.settings = { ...app.settings, scrapeRoute };
  }),
  step('watch', fc.boolean(), (on) => (net, app) => {
    if (on) net.watch(app);
    else net.scraper.pause(app.key);
  }),
  step('fault', faults, ({ reply, share, directOnly }) => (net, app) => {
    app.fault = (_, direct) =>
      (direct || !directOnly) && net.runtime.random() < share ? reply : undefined;
  }),
);

test('after any run of trouble, scraping recovers and leaves nothing behind', async () => {
  const script = fc.array(fc.tuple(steps, fc.nat(6000)), { maxLength: 25, size: 'max' });
  const property = fc.asyncProperty(script, fc.nat(), async (events, seed) => {
    const net = new Network({ seed });
    const app = net.add('shop/app', 3);
    for (const [event, waitMs] of events) {
      event(net, app);
      await net.run(waitMs / 1000);
      expect(net.counts.open).toBeLessThan(100);
    }
    expect(app.takeTotals().filter((total) => total !== undefined && !(total >= 6))).toEqual([]);

    Object.assign(net, { dnsWorks: true, latencyMs: 2 });
    app.fault = () => undefined;
    app.scale(4);
    net.watch(app);
    await net.run(40);
    app.takeTotals();
    await net.run(5);
    expect(new Set(app.takeTotals())).toEqual(new Set([24]));

    net.scraper.forget(app.key);
    await net.run(5);
    expect([
      net.counts.open,
      net.runtime.clock.pendingTimers,
      net.metric('tidegate_scrape_sockets'),
      net.metric('tidegate_scrape_requests_in_flight'),
    ]).toEqual([0, 0, 0, 0]);
  });
  await fc.assert(property, { seed: 3, numRuns: 60 });
});
