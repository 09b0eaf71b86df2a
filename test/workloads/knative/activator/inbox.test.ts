import { expect, test } from 'vitest';
import { ReportInbox } from '../../../../src/workloads/knative/activator/inbox.ts';
import { virtualRuntime } from '../../../support/runtime.ts';
import { report } from './support.ts';

function start() {
  const runtime = virtualRuntime();
  const delivered: string[] = [];
  const inbox = new ReportInbox(runtime, (messages) => {
    for (const { name, stat } of messages) {
      delivered.push(`${name} ${stat.podName} ${stat.concurrency}`);
    }
  });
  const superseded = () => runtime.metrics.value('tidegate_stats_superseded_total');
  return { inbox, delivered, superseded, clock: runtime.clock };
}

const level = (concurrency: number, more = {}) => report({ concurrency, requests: 5, ...more });

test('of the reports that waited in a socket, only the newest of each activator is passed on', async () => {
  const { inbox, delivered, superseded, clock } = start();
  for (const concurrency of [200, 150, 3]) inbox.add([level(concurrency)]);
  inbox.add([level(7, { podName: 'activator-1' })]);
  expect(delivered).toEqual([]);
  await clock.advance(20);
  expect(delivered).toEqual(['web activator-0 3', 'web activator-1 7']);
  expect(superseded()).toBe(2);
});

test('a forwarded report does not replace one with a newer stamp', async () => {
  const { inbox, delivered, clock } = start();
  inbox.add([level(3, { timestamp: 11 }), level(200, { timestamp: 10 })]);
  await clock.advance(20);
  expect(delivered).toEqual(['web activator-0 3']);
});

test('a placeholder does not wait, and brings the closing zero before it along', () => {
  const { inbox, delivered } = start();
  inbox.add([level(0, { requests: 0 })]);
  inbox.add([report()]);
  expect(delivered).toEqual(['web activator-0 0', 'web activator-0 1']);
});

test('reports that never pause are passed on after 250 ms', async () => {
  const { inbox, delivered, clock } = start();
  for (let i = 1; i <= 25; i++) {
    expect(delivered).toEqual([]);
    inbox.add([level(i + 1)]);
    await clock.advance(10);
  }
  expect(delivered).toEqual(['web activator-0 26']);
});

test('past 50,000 waiting reports, all are passed on at once', () => {
  const { inbox, delivered } = start();
  inbox.add(Array.from({ length: 50_000 }, (_, i) => report({ concurrency: 2 }, `web-${i}`)));
  expect(delivered).toHaveLength(50_000);
});
