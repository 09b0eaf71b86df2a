import { expect, test } from 'vitest';
import type { MeasuredRevision } from '../../src/cardinality/families.ts';
import { watchProcess } from '../../src/cardinality/process.ts';
import { MetricRegistry } from '../../src/cardinality/registry.ts';
import { many, pods, revision, settings, sizing } from '../status/fixtures.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

const fresh = () => new MetricRegistry(new VirtualClock());

async function scrape(registry: MetricRegistry, revisions: MeasuredRevision[] = [], limit = 1000) {
  let text = '';
  for await (const chunk of registry.render(revisions, limit)) text += chunk;
  return text.split('\n').filter((line) => line && !line.startsWith('#'));
}

/** By metric name, the values of one revision's series. */
const valuesOf = (lines: string[], name: string) =>
  Object.fromEntries(
    lines
      .filter((line) => line.includes(`kn_revision_name="${name}"`))
      .map((line) => [line.split('{')[0], Number(line.split(' ').at(-1))]),
  );

test("a revision has Knative's gauges and labels, and two of ours", async () => {
  const counts = { ready: 3, notReady: 2, pending: 1, terminating: 6 };
  const cart = revision('shop/cart-1', { pods: counts, want: 5, replicas: 4, configuration: 'c' });
  const lines = await scrape(fresh(), [cart]);
  expect(valuesOf(lines, 'cart-1')).toEqual({
    kn_revision_pods_desired: 3,
    kn_revision_pods_requested: 5,
    kn_revision_pods_count: 3,
    kn_revision_pods_not_ready_count: 2,
    kn_revision_pods_pending_count: 1,
    kn_revision_pods_terminating_count: 6,
    kn_revision_capacity_excess: -102,
    kn_revision_panic_mode: 0,
    kn_revision_concurrency_stable: 180,
    kn_revision_concurrency_panic: 190.5,
    kn_revision_concurrency_target: 70,
    tidegate_revision_replicas: 4,
    tidegate_revision_blind: 0,
  });
  expect(lines).toContain(
    'kn_revision_pods_count{k8s_namespace_name="shop",kn_configuration_name="c",' +
      'kn_revision_name="cart-1",kn_service_name="cart",' +
      'otel_scope_name="knative.dev/serving/pkg/autoscaler",otel_scope_schema_url="",' +
      'otel_scope_version=""} 3',
  );
});

test('a revision scaled on rps has the rps gauges in place of the concurrency ones', async () => {
  const api = revision('shop/api-1', { settings: settings({ metric: 'rps' }) });
  const names = Object.keys(valuesOf(await scrape(fresh(), [api]), 'api-1'));
  expect(names.filter((name) => /rps|concurrency/.test(name))).toEqual([
    'kn_revision_rps_stable_per_second',
    'kn_revision_rps_panic_per_second',
    'kn_revision_rps_target_per_second',
  ]);
});

test('an unknown load is a missing series, not zero', async () => {
  const lines = await scrape(fresh(), [revision('a/b', { sizing: undefined })]);
  expect(valuesOf(lines, 'b')).toHaveProperty('kn_revision_pods_count');
  expect(valuesOf(lines, 'b')).not.toHaveProperty('kn_revision_concurrency_stable');
});

test.each([
  { state: 'pods and no data', ready: 2, sized: undefined, blind: 1 },
  { state: 'pods and old data', ready: 2, sized: sizing({ fresh: false }), blind: 1 },
  { state: 'no pods and no data', ready: 0, sized: undefined, blind: 0 },
])('blind is $blind with $state', async ({ ready, sized, blind }) => {
  const lines = await scrape(fresh(), [revision('a/b', { pods: pods(ready), sizing: sized })]);
  expect(valuesOf(lines, 'b')['tidegate_revision_blind']).toBe(blind);
});

test('series go with their revision', async () => {
  const registry = fresh();
  const before = await scrape(registry);
  expect((await scrape(registry, many(20), 5)).length).toBeGreaterThan(before.length);
  expect(await scrape(registry)).toEqual(before);
});

test('a label value cannot end its quotes or its line', async () => {
  const lines = await scrape(fresh(), [revision('a/b', { service: 'x"} 1\nforged{y="\\' })]);
  expect(lines.join('\n')).toContain(String.raw`kn_service_name="x\"} 1\nforged{y=\"\\"`);
  expect(lines.filter((line) => line.startsWith('forged'))).toEqual([]);
});

test('past the cap, whatever can be summed is summed under one label', async () => {
  const revisions = [
    revision('a/small-1', { sizing: sizing({ panicking: true }) }),
    revision('a/large-1', { pods: pods(40) }),
    revision('a/blind-1', { sizing: undefined }),
  ];
  const lines = await scrape(fresh(), revisions, 1);
  expect(valuesOf(lines, 'large-1')['kn_revision_pods_count']).toBe(40);
  expect(valuesOf(lines, 'small-1')).toEqual({});
  expect(valuesOf(lines, '_overflow')).toEqual({
    kn_revision_pods_desired: 3,
    kn_revision_pods_requested: 6,
    kn_revision_pods_count: 6,
    kn_revision_pods_not_ready_count: 0,
    kn_revision_pods_pending_count: 0,
    kn_revision_pods_terminating_count: 0,
    kn_revision_panic_mode: 1,
    kn_revision_concurrency_stable: 180,
    kn_revision_concurrency_panic: 190.5,
    tidegate_revision_replicas: 6,
    tidegate_revision_blind: 1,
  });
  expect(lines).toContain('tidegate_metric_revisions_overflow 2');
});

test('the event loop runs between small chunks', async () => {
  let turns = 0;
  const spin = () => {
    turns++;
    spinner = setImmediate(spin);
  };
  let spinner = setImmediate(spin);
  const turnOfChunk = [];
  for await (const chunk of fresh().render(many(2000), 2000)) {
    expect(chunk.length).toBeLessThan(100_000);
    turnOfChunk.push(turns);
  }
  clearImmediate(spinner);
  expect(new Set(turnOfChunk).size).toBe(turnOfChunk.length);
});

test('parts that ask for the same metric share it, and every value starts at zero', async () => {
  const registry = fresh();
  const metric = { name: 'events_total', help: 'Events.', label: 'kind' };
  registry.counterBy({ ...metric, values: ['a', 'b'] }).add('a', 2);
  registry.counterBy({ ...metric, values: ['a', 'c'] }).add('a');
  registry.histogram({ name: 'sizes', help: 'Sizes.' }, [1]).observe(1);
  registry.histogram({ name: 'sizes', help: 'Sizes.' }, [1]).observe(2);
  const lines = await scrape(registry);
  expect(lines.filter((line) => line.startsWith('events_total'))).toEqual([
    'events_total{kind="a"} 3',
    'events_total{kind="b"} 0',
    'events_total{kind="c"} 0',
  ]);
  expect(lines).toContain('sizes_count 2');
});

test('a label value that was not declared makes no series', async () => {
  const registry = fresh();
  const metric = { name: 'events_total', help: 'Events.', label: 'kind', values: ['a'] };
  registry.counterBy<string>(metric).add('10.0.0.1');
  expect((await scrape(registry)).join()).not.toContain('10.0.0.1');
});

test('scrapes at the same time each see the true count', async () => {
  const registry = fresh();
  registry.counter({ name: 'events_total', help: 'Events.' }).add(7);
  for (const lines of await Promise.all([scrape(registry), scrape(registry), scrape(registry)])) {
    expect(lines).toContain('events_total 7');
  }
});

test('a gauge that throws costs only itself, and is counted', async () => {
  const registry = fresh();
  registry.gauge({ name: 'broken', help: 'Throws.' }, () => JSON.parse('{'));
  registry.gauge({ name: 'sound', help: 'Works.' }, () => -4);
  expect(await scrape(registry)).toContain('sound -4');
  expect(await scrape(registry)).toContain('tidegate_metric_read_errors_total 1');
});

test('a stall of the event loop is measured', async () => {
  const clock = new VirtualClock();
  const stalling = {
    now: () => clock.now(),
    after: (ms: number, run: () => void) => clock.after(ms + 400, run),
  };
  const registry = fresh();
  const watch = watchProcess(registry, stalling);
  await clock.advance(650);
  watch.cancel();
  const lines = await scrape(registry);
  expect(lines).toContain('tidegate_event_loop_delay_seconds_bucket{le="0.25"} 0');
  expect(lines).toContain('tidegate_event_loop_delay_seconds_bucket{le="0.5"} 1');
  expect(clock.pendingTimers).toBe(0);
});
