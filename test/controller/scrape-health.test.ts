import { expect, test } from 'vitest';
import { ScrapeHealth } from '../../src/controller/scrape-health.ts';
import type { Round } from '../../src/scraper/target.ts';

const failed = (message: string) => ({ ok: false, message }) as Round;

test('a few lost rounds are no failure', () => {
  const health = new ScrapeHealth();
  for (const now of [0, 1000, 2000, 3000]) health.note(failed('reset'), now);
  expect(health.failure).toBeUndefined();
  health.note(failed('reset'), 4000);
  expect(health.failure).toBe('reset');
});

test('a cause that keeps changing changes the message once a minute', () => {
  const health = new ScrapeHealth();
  const messages = new Set<string | undefined>();
  for (let second = 0; second < 120; second++) {
    health.note(failed(`cause ${second}`), second * 1000);
    messages.add(health.failure);
  }
  expect([...messages]).toEqual([undefined, 'cause 4', 'cause 64']);
});
