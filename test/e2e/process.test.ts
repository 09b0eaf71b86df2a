// The bundle as a process in a container.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { networkInterfaces, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { nodeFlagsOf } from '../support/bundle.ts';
import { CONTROL_PLANE_TOOLS } from '../support/control-plane.ts';
import { freePort, spawnTethered, stopChild, until } from '../support/processes.ts';
import { noteSkip, toolsFor } from '../support/tools.ts';
import { path } from '../support/mirror.ts';
import { BUNDLE } from './support/subject.ts';
import { SLOW, useControlPlane } from './support/suite.ts';
import { SETTINGS, SYSTEM } from './support/world.ts';

const tools = await toolsFor('the end-to-end tests', CONTROL_PLANE_TOOLS);

const addresses = Object.values(networkInterfaces()).flat();
const hasIpv6 = addresses.some((entry) => entry?.address === '::1');
if (!hasIpv6)
  noteSkip('the IPv6 test', 'this machine has no address ::1. Enable IPv6 on loopback.');

const dockerfile = fs.readFileSync('Dockerfile', 'utf8');
const entrypoint: string[] = JSON.parse(/^ENTRYPOINT (.*)/m.exec(dockerfile)![1]!);
const imageFlags = [/^ENV NODE_OPTIONS=(.*)/m.exec(dockerfile)![1]!, ...entrypoint.slice(1, -1)];
// The image has Node 24. An older Node does not know its flag for the heap limit.
const imageV8Flags = imageFlags.filter((flag) => !flag.startsWith('--max-old-space-size-'));

function temporaryFolder() {
  const folder = fs.mkdtempSync(join(tmpdir(), 'tidegate-image-'));
  onTestFinished(() => {
    fs.chmodSync(folder, 0o700);
    fs.rmSync(folder, { recursive: true });
  });
  return folder;
}

test('with no arguments and no credentials it says so and points to the demo', () => {
  const options = { env: { HOME: temporaryFolder() }, encoding: 'utf8', timeout: 50_000 } as const;
  const { status, stderr } = spawnSync(process.execPath, [BUNDLE], options);
  expect(stderr).toMatch(/no Kubernetes credentials[^]*tidegate demo/i);
  expect(stderr).not.toMatch(/^\s+at /m);
  expect(status).toBe(1);
});

test("run directly, the bundle starts Node with the image's V8 flags, and the user's win", () => {
  const script = 'console.error(JSON.stringify([process.execArgv,process.env.NODE_OPTIONS]))';
  const usersOptions = `--max-semi-space-size=16 --import=data:text/javascript,${script}`;
  const env = { ...process.env, NODE_OPTIONS: usersOptions };
  const { status, stderr } = spawnSync(BUNDLE, ['--version'], { env, encoding: 'utf8' });
  const [imageOptions, ...imageArguments] = imageV8Flags;
  expect(JSON.parse(stderr)).toEqual([imageArguments, `${imageOptions} ${usersOptions}`]);
  expect(nodeFlagsOf(BUNDLE)).toEqual(imageV8Flags);
  expect(status).toBe(0);
});

test('the bundle is ASCII, which V8 keeps in half the memory', () => {
  expect(fs.readFileSync(BUNDLE, 'utf8').match(/.{0,30}[\u0080-\uffff]/)).toBeNull();
});

test.each([BUNDLE, manifest.bin.tidegate])('%s runs through a link, as npm makes one', (file) => {
  const link = join(temporaryFolder(), 'a link');
  fs.symlinkSync(resolve(file), link);
  const { status, stderr } = spawnSync(link, ['two words'], { encoding: 'utf8' });
  expect(stderr).toContain('no command "two words"');
  expect(status).toBe(1);
});

describe.skipIf(!tools)('as a process', SLOW, () => {
  const newWorld = useControlPlane();

  test("the bundle alone works as the image's user in a read-only folder", async () => {
    const world = await newWorld();
    const flags = parseInt(process.versions.node) >= 24 ? [...imageFlags] : [...imageV8Flags];
    // Node gives up root only once it has started, as it may lie in a folder closed to other users.
    const uid = Number(/^USER (\d+)/m.exec(dockerfile)![1]);
    const dropRoot = `process.setgroups([]);process.setgid(${uid});process.setuid(${uid})`;
    if (process.getuid?.() === 0) flags.push(`--import=data:text/javascript,${dropRoot}`);
    const cwd = temporaryFolder();
    const token = await world.plane.serviceAccountToken(SYSTEM, 'controller');
    fs.copyFileSync(BUNDLE, join(cwd, 'tidegate.mjs'));
    fs.copyFileSync(world.plane.kubeconfig({ token }), join(cwd, 'kubeconfig'));
    for (const name of ['.', ...fs.readdirSync(cwd)]) fs.chmodSync(join(cwd, name), 0o555);

    const program = [process.execPath, ...flags, 'tidegate.mjs'];
    const env = { HOME: cwd, TMPDIR: cwd };
    const tidegate = await world.run({ program, kubeconfig: 'kubeconfig', cwd, env });
    await world.connect(tidegate);
    const app = await world.add('alone-00001', { demand: 13 });
    await app.settlesAt(2);
    expect(await (await fetch(tidegate.url)).text()).toContain('<html');
    expect(await tidegate.stop()).toBe(0);
    // Every line is JSON: no warning from Node, and no stray print.
    for (const line of tidegate.output.trim().split('\n')) {
      expect(JSON.parse(line)).toBeTypeOf('object');
    }
  });

  test('a stalled stdout neither stops scaling nor blocks the exit', async () => {
    const world = await newWorld();
    const tidegate = await world.connect(await world.run());
    tidegate.child.stdout?.pause();
    const stalled = () => tidegate.metric('tidegate_log_lines_dropped_total', 'stalled');
    const setSettings = (data: object) =>
      world.plane.admin.send('PUT', path('configmaps', SYSTEM, 'config-autoscaler'), {
        metadata: { name: 'config-autoscaler' },
        data,
      });
    // Each unknown key is a warning, so new ones fill the pipe and then the logger's buffer.
    let batch = 0;
    await until('log lines to be dropped', async () => {
      for (const last = batch + 20; batch < last; batch++) {
        const keys = Array.from({ length: 50 }, (_, i) =>
          `tidegate.${batch}-${i}`.padEnd(250, 'x'),
        );
        await setSettings({ ...SETTINGS, ...Object.fromEntries(keys.map((key) => [key, '1'])) });
      }
      return stalled();
    });
    await setSettings(SETTINGS);
    const app = await world.add('quiet-00001', { demand: 13 });
    await app.settlesAt(2);
    expect(await tidegate.stop()).toBe(0);
  });
});

// Only Linux has more than one loopback address.
describe.skipIf(!tools || process.platform !== 'linux')('metrics-endpoint', SLOW, () => {
  const newWorld = useControlPlane();
  const [CONFIGURED, CHOSEN] = ['127.0.0.2', '127.0.0.3'];

  test.each([
    ['METRICS_PROMETHEUS_HOST', 'host'],
    ['METRICS_PROMETHEUS_PORT', 'port'],
    ['--host', 'host'],
    ['--metrics-port', 'port'],
  ])('gives way to %s for the %s alone', async (name, part) => {
    const { plane } = await newWorld();
    const [configuredPort, chosenPort] = [await freePort(), await freePort()];
    const data = {
      'metrics-protocol': 'prometheus',
      'metrics-endpoint': `${CONFIGURED}:${configuredPort}`,
    };
    const map = `observability-${configuredPort}`;
    await plane.admin.create(path('configmaps', SYSTEM), { metadata: { name: map }, data });

    const value = part === 'host' ? CHOSEN : `${chosenPort}`;
    const isFlag = name.startsWith('--');
    const flags = ['--shadow', `--kubeconfig=${plane.kubeconfig()}`, '--stats-port=0'];
    if (isFlag) flags.push(`${name}=${value}`);
    // An empty variable counts as unset.
    const unset = { METRICS_PROMETHEUS_HOST: '', METRICS_PROMETHEUS_PORT: '' };
    const env = { ...unset, CONFIG_OBSERVABILITY_NAME: map, ...(!isFlag && { [name]: value }) };
    const child = spawnTethered([process.execPath, BUNDLE, 'run', ...flags], { env });
    onTestFinished(() => stopChild(child).then(() => {}));

    const isReady = (host: string, port: number) =>
      fetch(`http://${host}:${port}/readyz`).then(
        ({ ok }) => ok,
        () => false,
      );
    const [host, otherHost] = part === 'host' ? [CHOSEN, CONFIGURED] : [CONFIGURED, CHOSEN];
    const [port, otherPort] =
      part === 'port' ? [chosenPort, configuredPort] : [configuredPort, chosenPort];
    await until('the metrics port', () => isReady(host, port), 30_000);
    expect([await isReady(otherHost, port), await isReady(host, otherPort)]).toEqual([
      false,
      false,
    ]);
  });
});

describe.skipIf(!tools || !hasIpv6)('on an IPv6 cluster', SLOW, () => {
  const newWorld = useControlPlane({ host: '::1' });

  test('it reaches the API server, the pods and the activator', async () => {
    const world = await newWorld({ ipv6: true });
    await world.connect(await world.run({ env: { POD_IP: '::1' } }));
    const app = await world.add('six-00001', { demand: 3 });
    await app.until('Serve', () => !app.model.proxied);
    // Only a scrape can show this load, and only a probe can allow zero.
    app.model.demand = 13;
    await app.settlesAt(2);
    app.model.demand = 0;
    await app.settlesAt(0);
    const { items } = await world.plane.admin.get(path('leases', SYSTEM));
    expect(items[0].spec.holderIdentity).toBe('autoscaler-0_::1');
  });
});
