import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { MAX_WAITING } from '../../src/status/reader-queue.ts';
import { ScrapeQueue, STALL_CHECK_MS } from '../../src/status/scrape-queue.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

function withOnePlace() {
  const clock = new VirtualClock();
  const queue = new ScrapeQueue(clock, 1);
  const log: string[] = [];
  function add(name: string) {
    const scrape = {
      socket: { destroyed: false, bytesWritten: 0 },
      response: { writableNeedDrain: true },
      finish: () => {},
      answer() {
        log.push(name);
        return new Promise<void>((resolve) => (scrape.finish = resolve));
      },
      cutOff() {
        log.push(`${name} cut off`);
        scrape.finish();
      },
    };
    if (!queue.add(scrape)) log.push(`${name} refused`);
    return scrape;
  }
  return { clock, log, add };
}

test('scrapes are answered in order, and not once they have gone', async () => {
  const { log, add } = withOnePlace();
  const [first, gone] = [add('first'), add('gone'), add('next'), add('last')];
  gone.socket.destroyed = true;
  first.finish();
  await nextTurn();
  expect(log).toEqual(['first', 'next']);
});

test('the queue has a limit, to which closed connections do not count', () => {
  const { log, add } = withOnePlace();
  add('first');
  const waiting = Array.from({ length: MAX_WAITING }, () => add('waits'));
  add('one more');
  waiting[0]!.socket.destroyed = true;
  add('another');
  expect(log).toEqual(['first', 'one more refused']);
});

test.each([
  { name: 'has stopped reading', sent: 0, full: true, waits: true, cut: true },
  { name: 'still reads', sent: 1, full: true, waits: true, cut: false },
  { name: 'was given nothing to read', sent: 0, full: false, waits: true, cut: false },
  { name: 'keeps nobody waiting', sent: 0, full: true, waits: false, cut: false },
])('a client that $name: cut off is $cut', async ({ sent, full, waits, cut }) => {
  const { clock, log, add } = withOnePlace();
  const [first, next] = [add('first'), add('next')];
  await clock.advance(STALL_CHECK_MS - 1);
  first.socket.bytesWritten += sent;
  first.response.writableNeedDrain = full;
  next.socket.destroyed = !waits;
  await clock.advance(1);
  await nextTurn();
  expect(log).toEqual(cut ? ['first', 'first cut off', 'next'] : ['first']);
});
