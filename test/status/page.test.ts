import { chromium, type Browser, type BrowserContextOptions, type Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { toolsFor } from '../support/tools.ts';
import { many, NOW, pods, revision, serve, sizing } from './fixtures.ts';
import { httpServer, prefixProxy } from './http.ts';

const tools = await toolsFor('the browser tests', ['chromium']);

const eventually = <T>(read: () => Promise<T>) => expect.poll(read, { timeout: 30_000 });
const namesOn = (page: Page) => page.locator('#rows a').allTextContents();
const textOf = (page: Page, selector: string) => page.locator(selector).innerText();

describe.skipIf(!tools)('the status page', () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: tools!.chromium, args: ['--disable-quic'] });
  });
  afterAll(() => browser?.close());

  /** Fails the test if the page throws, breaks its own policy or asks for anything elsewhere. */
  async function open(url: string, options: BrowserContextOptions = {}) {
    const page = await browser.newPage(options);
    const faults: string[] = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (line) => /Security Policy/.test(line.text()) && faults.push(line.text()));
    page.on(
      'request',
      (sent) => sent.url().startsWith(url.split('#')[0]!) || faults.push(sent.url()),
    );
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    await page.locator('#count:not(:empty)').waitFor();
    return page;
  }

  test('draws a revision with its holds, and leaves a gap for unknown load', async () => {
    const point = (
      ago: number,
      load: number | undefined,
      reason: 'panic' | 'backoff' | 'no-data',
    ) => ({ at: NOW - ago * 1000, load, want: 9, ready: 9, reason }) as const;
    const history = [
      point(120, 600, 'panic'),
      point(90, undefined, 'no-data'),
      point(60, 5, 'backoff'),
      point(30, 1, 'backoff'),
    ];
    const cart = revision('shop/cart-1', { history, reason: 'backoff', pods: pods(9) });
    const page = await open((await serve([revision('blog/web-1'), cart])).url);

    await eventually(() => textOf(page, '#headline')).toContain('shop/cart-1 wants');
    expect(await textOf(page, '#explanation')).toContain('Idle pods are kept');
    expect(await page.locator('#chart .held-name').allTextContents()).toEqual([
      'no-data',
      'backoff',
    ]);
    expect((await page.locator('#chart .load').getAttribute('d'))?.match(/M/g)).toHaveLength(2);
    await page.locator('#chart').press('ArrowLeft');
    await page.locator('#chart').press('ArrowLeft');
    expect(await textOf(page, '#readout')).toBe(
      '1m30s ago: load unknown, wanted 9, ready 9, no-data',
    );
  });

  test('sorts, filters and pages 5,000 revisions with a hundred rows drawn', async () => {
    const page = await open((await serve(many(5000))).url);
    expect(await textOf(page, '#count')).toBe('1–100 of 5,000');
    expect(await namesOn(page)).toHaveLength(100);
    expect(await textOf(page, '#series-note')).toBe('4,000 more summed under _overflow');

    await page.getByRole('button', { name: 'Wanted' }).click();
    expect((await namesOn(page))[0]).toBe('team-49/app-4999-00001');
    await page.getByRole('button', { name: 'Next' }).click();
    expect((await namesOn(page))[0]).toBe('team-49/app-4899-00001');
    await page.getByRole('button', { name: 'Wanted' }).click();
    await page.getByRole('searchbox').fill('APP-25 team-7/');
    expect(await namesOn(page)).toEqual(
      ['257', '2507', '2557'].map((n) => `team-7/app-${n}-00001`),
    );
    await page.getByRole('searchbox').fill('(');
    expect(await textOf(page, '#count')).toBe('No revision matches.');
  });

  test('shows hostile text as text', async () => {
    const text = `<img src=x onerror="document.title='broken'">"'&amp;?#%${'w'.repeat(300)}`;
    const problems = [{ severity: 'error', key: text, message: text }] as const;
    const hostile = revision('a/b', {
      namespace: '..',
      name: text,
      problems,
      origins: [{ key: text, value: text, source: 'annotation' }],
      lastFailure: { at: NOW, message: text },
    });
    const { url } = await serve([revision('z/z-1', { pods: pods(9) }), hostile], {
      podName: text,
      configProblems: () => problems,
      addressability: () => ({
        cluster: 'untested',
        namespaces: [{ name: text, verdict: 'addressable' }],
        revisions: { untested: 0, addressable: 1, 'not-addressable': 0 },
      }),
    });
    const page = await open(url);
    await page.locator('#rows tr').first().locator('td').last().click();
    await page.locator('#verdict-note').click();
    for (const part of ['#headline', '#explanation', '#rows', '#problems', '#pod', '#verdicts']) {
      await eventually(() => textOf(page, part)).toContain(text);
    }
    expect(await page.locator('img').count()).toBe(0);
    expect(await page.evaluate('document.documentElement.scrollWidth <= innerWidth')).toBe(true);
  });

  test('has a policy under which markup cannot be set at all', async () => {
    const page = await browser.newPage();
    onTestFinished(() => page.close());
    await page.goto((await serve([])).url);
    await expect(page.evaluate("document.body.innerHTML = '<b>'")).rejects.toThrow(/TrustedHTML/);
  });

  test.each(['', '/'])('works under a path prefix that ends in "proxy%s"', async (end) => {
    const prefix = '/api/v1/namespaces/knative-serving/pods/autoscaler-a:9090/proxy';
    const { port } = await serve([revision('a/one-1'), revision('a/two-1')]);
    const proxy = await httpServer(prefixProxy(prefix, port));
    const page = await open(`${proxy.url}${prefix}${end}#a/two-1`);
    await eventually(() => textOf(page, '#headline')).toContain('a/two-1 wants');
  });

  test('works with the keyboard alone, and keeps the focus when rows move', async () => {
    const revisions = [revision('a/one-1'), revision('a/two-1'), revision('b/other-1')];
    const page = await open((await serve(revisions)).url);
    await page.keyboard.type('/a/');
    for (const key of ['ArrowDown', 'ArrowDown', 'Enter']) await page.keyboard.press(key);
    await eventually(() => textOf(page, '#headline')).toContain('a/two-1 wants');

    revisions.splice(0, 1, revision('a/zero-1'));
    await eventually(() => namesOn(page)).toEqual(['a/two-1', 'a/zero-1']);
    expect(await page.locator(':focus').textContent()).toBe('a/two-1');
    await page.keyboard.press('Tab');
    expect(await page.locator(':focus').getAttribute('id')).toBe('chart');
  });

  test('in shadow, shows both answers and what it cannot see', async () => {
    const revisions = [revision('a/same-1'), revision('a/other-1', { want: 8, replicas: 2 })];
    revisions.push(revision('a/undecided-1', { want: undefined }));
    const page = await open((await serve(revisions, { shadow: true })).url);
    expect(await textOf(page, '#pods-figure')).toBe('11 tidegate, 5 live');
    expect(await textOf(page, '#shadow')).toMatch(/no activator reports.*wake from zero/);
    expect(await textOf(page, '#columns')).toMatch(/tidegate\s+Live/);
    await page.getByRole('combobox').selectOption({ label: 'tidegate ≠ live' });
    expect(await namesOn(page)).toEqual(['a/other-1']);
    expect(await page.locator('.differs').allTextContents()).toEqual(['8', '2']);
  });

  test('finds the revisions whose load is unknown', async () => {
    const revisions = [
      revision('a/seen-1'),
      revision('a/blind-1', { sizing: sizing({ fresh: false }) }),
    ];
    const page = await open((await serve(revisions)).url);
    await page.getByRole('combobox').selectOption({ label: 'Load unknown' });
    expect(await namesOn(page)).toEqual(['a/blind-1']);
  });

  test('says so when the address names no revision of this replica', async () => {
    const { url } = await serve([], { holderOf: () => 'autoscaler-b' });
    const page = await open(`${url}/#a/%E0`);
    await eventually(() => textOf(page, '#headline')).toMatch(/no revision a\/%E0.*autoscaler-b/);
    expect(await textOf(page, '#count')).toBe('This replica has no revisions.');
  });

  test('warns while tidegate does not answer, and recovers', async () => {
    const forward = prefixProxy('', (await serve([revision('a/b-1')])).port);
    let down = false;
    const proxy = await httpServer((request, response) =>
      down ? response.writeHead(503).end() : forward(request, response),
    );
    const page = await open(proxy.url);
    down = true;
    await eventually(() => textOf(page, '#trouble')).toContain(
      'No answer from tidegate (HTTP 503)',
    );
    expect(await namesOn(page)).toEqual(['a/b-1']);
    down = false;
    await page.locator('#trouble').waitFor({ state: 'hidden' });
  });

  test('follows the light or dark setting, and fits a phone', async () => {
    const { url } = await serve(many(3));
    const page = await open(url, { viewport: { width: 375, height: 700 }, colorScheme: 'light' });
    const background = 'getComputedStyle(document.body).backgroundColor';
    const light = await page.evaluate(background);
    await page.emulateMedia({ colorScheme: 'dark' });
    expect(await page.evaluate(background)).not.toBe(light);
    expect(await page.evaluate('document.documentElement.scrollWidth <= innerWidth')).toBe(true);
  });
});
