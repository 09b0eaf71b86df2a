// The kubeconfig path, on a mock API server: the real one's pod proxy refuses loopback addresses.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { explain } from './cli.ts';
import { revision, serve } from '../../status/fixtures.ts';
import { httpServer, prefixProxy } from '../../status/http.ts';

const PODS = '/api/v1/namespaces/knative-serving/pods';
const STOCK_IMAGE = 'gcr.io/knative-releases/knative.dev/serving/cmd/autoscaler@sha256:0';

interface MockPod {
  name: string;
  /** Where its metrics port really is. Without it the port is closed. */
  port?: number;
  image?: string;
  app?: string;
}

const lease = (bucket: string, holder: string, renewTime = '2030-01-01T12:00:00.000000Z') => ({
  metadata: { name: `autoscaler-bucket-${bucket}` },
  spec: { holderIdentity: holder && `${holder}_10.0.0.1`, renewTime },
});

const podObject = ({ name, image = 'tidegate' }: MockPod) => ({
  metadata: { name },
  spec: { containers: [{ image, ports: [{ name: 'metrics', containerPort: 9191 }] }] },
  status: { phase: 'Running' },
});

/** Returns `explain`, set to use this cluster. Paths that match `forbidden` get a 403. */
async function cluster(leases: object[], pods: MockPod[], forbidden?: RegExp) {
  const listener: RequestListener = (request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? '', 'http://mock');
    const send = (body: object, code = 200) => response.writeHead(code).end(JSON.stringify(body));
    const fail = (code: number, message: string) => send({ kind: 'Status', message }, code);
    if (forbidden?.test(pathname)) return fail(403, 'forbidden');
    if (pathname.endsWith('/knative-serving/leases')) return send({ items: leases });
    if (pathname === PODS) {
      const chosen = pods.filter(({ app }) => searchParams.get('labelSelector') === `app=${app}`);
      return send({ items: chosen.map(podObject) });
    }
    for (const pod of pods) {
      const proxy = `${PODS}/${pod.name}:9191/proxy`;
      if (pathname === `${PODS}/${pod.name}`) return send(podObject(pod));
      if (!pathname.startsWith(proxy)) continue;
      if (pod.port) return prefixProxy(proxy, pod.port)(request, response);
      return fail(503, 'error trying to reach service: connection refused');
    }
    return fail(404, 'not found');
  };
  const { url } = await httpServer(listener);
  const folder = mkdtempSync(join(tmpdir(), 'tidegate-explain-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const config = {
    'current-context': 'mock',
    clusters: [{ name: 'mock', cluster: { server: url } }],
    users: [{ name: 'mock', user: {} }],
    contexts: [{ name: 'mock', context: { cluster: 'mock', user: 'mock' } }],
  };
  writeFileSync(join(folder, 'config'), JSON.stringify(config));
  return (...args: string[]) => explain('--kubeconfig', join(folder, 'config'), ...args);
}

async function replica(name: string, key: string): Promise<MockPod> {
  return { name, port: (await serve([revision(key)], { podName: name })).port };
}

test("the revisions of all the Leases' holders are merged", async () => {
  const run = await cluster(
    [lease('00-of-03', 'a'), lease('01-of-03', 'b'), lease('02-of-03', 'a')],
    [await replica('a', 'shop/web-2'), await replica('b', 'shop/web-1')],
  );
  const { explained, warnings } = JSON.parse((await run('web', '--json')).stdout);
  expect(explained).toMatchObject([
    { podName: 'b', revision: { name: 'web-1' } },
    { podName: 'a', revision: { name: 'web-2' } },
  ]);
  expect(warnings).toEqual([]);
});

test('other Leases, and those of an earlier number of buckets, are passed over', async () => {
  const other = { metadata: { name: 'controller.00-of-01' }, spec: { holderIdentity: 'c_1' } };
  const run = await cluster(
    [other, lease('00-of-02', 'gone', '2029-01-01T00:00:00Z'), lease('00-of-01', 'a')],
    [await replica('a', 'shop/web-1')],
  );
  expect(await run()).toMatchObject({ stdout: expect.stringContaining('web-1'), stderr: '' });
});

test('a silent holder, a vanished one and a free Lease cost only a warning each', async () => {
  const run = await cluster(
    ['a', 'silent', 'gone', ''].map((holder, i) => lease(`0${i}-of-04`, holder)),
    [await replica('a', 'shop/web-1'), { name: 'silent' }],
  );
  const { stdout, stderr, code } = await run();
  expect(stdout).toContain('web-1');
  expect(stderr.trim().split('\n')).toEqual([
    expect.stringContaining('Leases without a holder: 1 of 4'),
    expect.stringContaining('gone holds a Lease, but there is no such pod'),
    expect.stringMatching(/Pod silent did not answer .* connection refused/),
  ]);
  expect(code).toBe(0);
  expect((await run('api')).stderr).toContain('Revisions may be missing.');
});

test('a stock holder is named as such, and the shadow beside it can be asked', async () => {
  const stock = await httpServer((_, response) => response.writeHead(404).end('page not found'));
  const run = await cluster(
    [lease('00-of-01', 'stock')],
    [
      { name: 'stock', port: stock.port, image: STOCK_IMAGE },
      { ...(await replica('shadow', 'shop/web-1')), app: 'tidegate-shadow' },
    ],
  );
  expect(await run('web')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Pod stock .*That is Knative's own autoscaler.*--shadow/s),
  });
  expect((await run('web', '--shadow')).stdout).toMatch(/^shop\/web-1 /);
  expect((await run('web', '--pod', 'shadow')).stdout).toMatch(/^shop\/web-1 /);
});

test.each([
  { forbidden: /leases$/, right: 'list leases', args: [] },
  { forbidden: /pods\/a$/, right: 'get pods', args: [] },
  { forbidden: /proxy/, right: 'get pods/proxy', args: [] },
  { forbidden: /pods$/, right: 'list pods', args: ['--shadow'] },
])('the missing right to $right is named', async ({ forbidden, right, args }) => {
  const run = await cluster([lease('00-of-01', 'a')], [await replica('a', 'a/b')], forbidden);
  const { stderr, code } = await run(...args);
  expect(stderr).toContain(`You lack the right to ${right} in namespace knative-serving.`);
  expect(code).toBe(1);
});

test.each([
  [[], 'There is no autoscaler Lease in namespace knative-serving'],
  [['--shadow'], 'has the label app=tidegate-shadow'],
  [['--pod', 'x'], 'There is no pod x in namespace knative-serving'],
])('in an empty cluster, %j says what was looked for', async (args, cause) => {
  const run = await cluster([], []);
  expect(await run(...args)).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
});
