import { describe, expect, test } from 'vitest';
import { linesOf } from '../../../src/tools/explain/print.ts';
import { MAX_REPLY_BYTES } from '../../../src/tools/explain/replica.ts';
import { explain as toWords } from '../../../src/status/explanation.ts';
import { amount, duration } from '../../../src/status/words.ts';
import { explain } from './cli.ts';
import { NOW, pods, revision, serve, settings, sizing } from '../../status/fixtures.ts';
import { httpServer, prefixProxy } from '../../status/http.ts';

const AT_ZERO = {
  pods: pods(0),
  replicas: 0,
  want: 0,
  reason: 'at-zero',
  sizing: undefined,
} as const;
const retired = (key: string) =>
  revision(key, { ...AT_ZERO, settings: settings({ reachable: false }) });
const headlines = (stdout: string) => stdout.split('\n').filter((line) => /^\S/.test(line));

const held = revision('shop/cart-00002', {
  want: 12,
  replicas: 12,
  pods: pods(12),
  reason: 'backoff',
  until: NOW + 250_000,
  lastFailure: { at: NOW - 90_000, message: 'HTTP 409' },
  problems: [{ severity: 'error', key: 'window', message: 'expected a duration, got "x"' }],
  origins: [
    { key: 'target', value: '100', source: 'annotation' },
    { key: 'max-scale-up-rate', value: '5', source: 'configmap' },
    { key: 'min-scale', value: '0', source: 'default' },
  ],
});

describe('one revision', () => {
  test('is explained in a few lines', async () => {
    const { url } = await serve([held]);
    const { stdout, stderr, code } = await explain('shop/cart-00002', '--url', url);
    expect({ stderr, code }).toEqual({ stderr: '', code: 0 });
    expect(stdout.split('\n')).toEqual([
      'shop/cart-00002 wants 12 pods (12 ready).',
      expect.stringMatching(/^ {2}Why {7}backoff, for 4m10s more \(until 12:04:10 UTC\): Idle/),
      '  Load      180 requests in flight over the last 1m, 191 over the last 6s. The target is 70 per pod (70% of 100), so the longer average needs 3 pods.',
      '  Policy    adaptive, with 0 or more pods. Requests go through the activator.',
      '  Scraping  Through the Service. A sidecar refuses pod addresses.',
      '  Failure   A write or probe failed 1m30s ago: HTTP 409',
      '  Problem   window: expected a duration, got "x"',
      '  Settings  From annotations: target=100',
      '            From ConfigMaps: max-scale-up-rate=5',
      '            The rest are defaults.',
      '',
    ]);
  });

  test('is wrapped to the width of a terminal', () => {
    const stamp = { podName: 'a', shadow: true, ready: true, now: NOW };
    const sent = { ...held, settings: { ...held.settings, total: held.settings.capacityPerPod } };
    const explained = [{ ...stamp, revision: sent, explanation: toWords(held, stamp) }];
    const [, ...lines] = linesOf({ explained, unused: [], warnings: [] }, 50);
    expect(Math.max(...lines.map((line) => line.length))).toBeLessThanOrEqual(50);
  });

  test.each([
    ['adaptive', 'stable', 150, 0, 3, 'longer average, 150 without queued requests, needs 3 pods.'],
    [
      'adaptive',
      'stable',
      200,
      0,
      3,
      'longer average, 200 as the policy estimates it, needs 3 pods.',
    ],
    ['knative', 'stable', 150, 0, 3, 'longer average, 150 at the last decision, needs 3 pods.'],
    ['knative', 'panic', 190.5, 0, 3, 'the shorter average needs 3 pods.'],
    ['adaptive', 'newest', 700, 0, 10, "the newest second's 700 needs 10 pods."],
    [
      'adaptive',
      'newest',
      700,
      0,
      8,
      'needs 8 pods. A peak or a queue may fill pods past the target.',
    ],
    [
      'adaptive',
      'newest',
      70,
      900,
      4,
      'of 900 need 4 pods. A peak or a queue may fill pods past the target.',
    ],
    ['adaptive', 'newest', 70, 0, 4, 'needs 4 pods. Slow requests fill that many.'],
  ] as const)(
    'under %s, leads from a %s of %d and %d queued to %d pods',
    (policy, figure, load, queued, needed, end) => {
      const need = { figure, load, queued, pods: needed };
      const sized = revision('a/b', { settings: settings({ policy }), sizing: sizing({ need }) });
      const { lines } = toWords(sized, { podName: 'a', shadow: false, ready: true, now: NOW });
      expect(lines.find(({ label }) => label === 'Load')!.text.slice(-end.length)).toBe(end);
    },
  );

  test('with a ceiling below its floor has the ceiling for both', async () => {
    const { url } = await serve([
      revision('a/b', { settings: settings({ minScale: 4, maxScale: 2 }) }),
    ]);
    expect((await explain('b', '--url', url)).stdout).toContain('with 2 to 2 pods');
  });

  test('with pods and no data has an unknown load, not none', async () => {
    const { url } = await serve([revision('a/b', { sizing: undefined, reason: 'no-data' })]);
    expect((await explain('b', '--url', url)).stdout).toMatch(/Load +Unknown\./);
  });

  test('in shadow is shown beside the live answer, with what shadow cannot see', async () => {
    const { url } = await serve([revision('a/b', { want: 8, replicas: 3 })], { shadow: true });
    const { stdout } = await explain('b', '--url', url);
    expect(stdout).toContain('a/b would get 8 pods; the live autoscaler set 3 (3 ready).');
    expect(stdout).toContain('neither a wake from zero');
    expect((await explain('--url', url)).stdout).toMatch(/TIDEGATE +LIVE.*\n.* 8 +3 /);
  });

  test('as JSON has its settings and history', async () => {
    const { url } = await serve([held]);
    const { explained } = JSON.parse((await explain('cart', '--json', '--url', url)).stdout);
    expect(explained).toMatchObject([
      { revision: { origins: held.origins, history: held.history } },
    ]);
  });
});

describe('a name', () => {
  test('of a Service gives the revisions in use', async () => {
    const { url } = await serve([revision('a/web-10'), retired('a/web-1'), revision('a/web-9')]);
    expect(headlines((await explain('web', '--url', url)).stdout)).toEqual([
      'a/web-9 wants 3 pods (3 ready).',
      'a/web-10 wants 3 pods (3 ready).',
      'Not shown: 1 revision with no route or pod.',
    ]);
  });

  test('of a Service with none in use gives its last revision', async () => {
    const { url } = await serve([retired('a/web-2'), retired('a/web-1')]);
    expect((await explain('web', '--url', url)).stdout).toMatch(/^a\/web-2 wants 0 pods/);
  });

  test('of a revision wins over that of a Service', async () => {
    const { url } = await serve([revision('a/web-1'), revision('a/web-1-00001')]);
    expect(headlines((await explain('web-1', '--url', url)).stdout)).toHaveLength(1);
  });

  test('in two namespaces gets the choices, and a namespace settles it', async () => {
    const { url } = await serve([revision('a/web-1'), revision('b/web-1')]);
    expect(await explain('web', '--url', url)).toEqual({
      code: 1,
      stdout: '',
      stderr: 'error: "web" is in 2 namespaces. Name one:\n  a/web\n  b/web\n',
    });
    expect((await explain('web', '-n', 'b', '--url', url)).stdout).toMatch(/^b\/web-1 /);
  });

  test.each(['chekout', 'check', 'default/checkout', 'Checkout'])(
    'such as %s gets a suggestion',
    async (name) => {
      const { url } = await serve([revision('shop/checkout-00001'), revision('shop/search-00001')]);
      expect(await explain(name, '--url', url)).toMatchObject({
        code: 1,
        stderr: `error: No revision or Service is named "${name}".\nDid you mean:\n  shop/checkout\n`,
      });
    },
  );

  test("that another replica would own gets that replica's name", async () => {
    const { url } = await serve([], { holderOf: () => 'autoscaler-b' });
    expect((await explain('a/b', '--url', url)).stderr).toContain('would belong to autoscaler-b');
  });
});

test('no name gives a table', async () => {
  const { url } = await serve([
    held,
    revision('blog/web-00001', AT_ZERO),
    revision('shop/api-00001', {
      settings: settings({ metric: 'rps', target: 140 }),
      sizing: sizing({ fresh: false }),
    }),
  ]);
  expect((await explain('--url', url)).stdout.split('\n')).toEqual([
    'NAMESPACE  REVISION    LOAD     TARGET  WANTED  REPLICAS  READY  REASON',
    'blog       web-00001   -        70      0       0         0      at-zero',
    'shop       api-00001   unknown  140/s   3       3         3      follows-load',
    'shop       cart-00002  180      70      12      12        12     backoff (4m10s)',
    '',
  ]);
  const { revisions } = JSON.parse((await explain('-n', 'blog', '--json', '--url', url)).stdout);
  expect(revisions).toMatchObject([{ name: 'web-00001', owner: { podName: 'autoscaler-a' } }]);
});

test('a replica that is still starting is warned of', async () => {
  const { url } = await serve([], { health: { alive: () => true, ready: () => false } });
  expect((await explain('--url', url)).stderr).toContain('still filling its caches');
});

test('control characters never reach the terminal', async () => {
  const text = 'x\u001b[2J\u009b1m\u0007\r\n\u007f\u202e\u2028\u{e0041}';
  const lastFailure = { at: NOW, message: text };
  const { url } = await serve([revision(`a/${text}`, { service: 'web', lastFailure })]);
  for (const args of [[], ['--json'], ['web'], ['web', '--json'], ['x\u001b']]) {
    const { stdout, stderr } = await explain(...args, '--url', url);
    expect(stdout + stderr).toContain('\\u001b[2J');
    expect(stdout + stderr).toMatch(/^[\n -~]*$/);
  }
  const { revisions } = JSON.parse((await explain('--json', '--url', url)).stdout);
  expect(revisions[0].name).toBe(text);
});

describe('--url', () => {
  test('may have a prefix and a fragment, and need not have a scheme', async () => {
    const { port } = await serve([held]);
    const proxy = await httpServer(prefixProxy('/pods/a:9090/proxy', port));
    const address = `127.0.0.1:${proxy.port}/pods/a:9090/proxy#shop/cart`;
    expect((await explain('cart', '--url', address)).stdout).toContain('wants 12 pods');
  });

  test.each([
    [200, '<html>'],
    [200, 'null'],
    [200, '{"revisions":[null]}'],
    [404, '404 page not found'],
    [302, ''],
  ])('at a server that answers %i %s says that it is not tidegate', async (status, body) => {
    const { url } = await httpServer((_, response) => response.writeHead(status).end(body));
    const { stderr, code } = await explain('--url', url);
    expect(stderr).toContain(`did not answer with tidegate's status (HTTP ${status})`);
    expect(code).toBe(1);
  });

  test('at a server that says too much stops reading', async () => {
    const { url } = await httpServer((_, response) =>
      response.end(' '.repeat(MAX_REPLY_BYTES + 1)),
    );
    expect((await explain('--url', url)).stderr).toContain('the answer is too large');
  });

  test('at a server that hangs up names the address', async () => {
    const { url } = await httpServer(({ socket }) => socket.destroy());
    expect((await explain('--url', url)).stderr).toContain(`error: Cannot read ${url}/: `);
  });
});

test.each([
  [['a/b/c'], 'Expected NAME or NAMESPACE/NAME, found "a/b/c"'],
  [[''], 'Expected NAME or NAMESPACE/NAME'],
  [['a/b', '-n', 'c'], 'is not in --namespace c'],
  [['--shadow'], "cannot be used with option '--shadow'"],
  [['--port', '0'], 'Expected 1 to 65535'],
  [['--url', 'ftp://127.0.0.1'], 'expected an http(s) address'],
])('the arguments %j are refused with the cause', async (args, cause) => {
  const { url } = await serve([]);
  const { stderr, code } = await explain('--url', url, ...args);
  expect(stderr).toContain(cause);
  expect(code).toBe(1);
});

test('figures are short', () => {
  expect([0, 0.01234, 7, 99.96, 12_345.6].map(amount)).toEqual([
    '0',
    '0.0123',
    '7',
    '100',
    '12346',
  ]);
  const spans = [-5, 59_400, 59_600, 61_000, 3_600_000, 7_530_000];
  expect(spans.map(duration)).toEqual(['0s', '59s', '1m', '1m1s', '1h', '2h5m']);
});
