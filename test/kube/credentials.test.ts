import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import {
  loadKubeConfig,
  NoCredentials,
  type CredentialSource,
} from '../../src/kube/credentials.ts';
import { CredentialCache } from '../../src/kube/credential-cache.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { kubeconfigText } from './loopback.ts';

let home: string;
beforeEach(() => void (home = fs.mkdtempSync(join(tmpdir(), 'tidegate-credentials-'))));
afterEach(() => fs.rmSync(home, { recursive: true }));

function write(name: string, text: string | Buffer) {
  const path = join(home, name);
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, text);
  return path;
}

const load = (source: CredentialSource, env: Record<string, string> = {}) =>
  loadKubeConfig(source, { env, home, serviceAccountDir: join(home, 'account') });
const serverOf = (...args: Parameters<typeof load>) => load(...args).getCurrentCluster()?.server;
const configAt = (name: string) =>
  write(name, kubeconfigText({ server: `https://${name}.invalid` }));

describe('finding credentials', () => {
  test('the flag beats KUBECONFIG, which beats the pod, which beats the home folder', () => {
    write('.kube/config', kubeconfigText({ server: 'https://home.invalid' }));
    write('account/token', 'secret');
    const pod = { KUBERNETES_SERVICE_HOST: 'fd00::1', KUBERNETES_SERVICE_PORT: '6443' };
    const env = { ...pod, KUBECONFIG: configAt('env') };
    expect(serverOf({ kubeconfig: configAt('flag') }, env)).toBe('https://flag.invalid');
    expect(serverOf({}, env)).toBe('https://env.invalid');
    expect(serverOf({}, pod)).toBe('https://[fd00::1]:6443');
    expect(serverOf({ context: 'test' }, pod)).toBe('https://home.invalid');
    expect(serverOf({})).toBe('https://home.invalid');
  });

  test('in a list of files, missing ones are skipped and the first definition wins', () => {
    const files = [join(home, 'absent'), write('empty', ''), configAt('one'), configAt('two')];
    expect(serverOf({}, { KUBECONFIG: files.join(delimiter) })).toBe('https://one.invalid');
  });

  test('a kubeconfig may be in UTF-16, as Windows PowerShell redirects it', () => {
    const text = `\ufeff${kubeconfigText({ server: 'https://wide.invalid' })}`;
    const kubeconfig = write('wide', Buffer.from(text, 'utf16le'));
    expect(serverOf({ kubeconfig })).toBe('https://wide.invalid');
  });

  test('with nothing to go by, it does not guess', () => {
    expect(() => load({})).toThrow(NoCredentials);
    expect(() => load({}, { KUBECONFIG: join(home, 'absent') })).toThrow(NoCredentials);
    expect(() => load({ kubeconfig: write('empty', '') })).toThrow(NoCredentials);
  });

  test('a pod needs no home folder', () => {
    const locations = {
      env: {},
      home: undefined,
      serviceAccountDir: dirname(write('a/token', 'x')),
    };
    expect(() => loadKubeConfig({}, locations)).toThrow(NoCredentials);
    const inPod = { ...locations, env: { KUBERNETES_SERVICE_HOST: '10.0.0.1' } };
    expect(loadKubeConfig({}, inPod).getCurrentCluster()?.server).toBe('https://10.0.0.1:443');
  });

  test('says what is wrong with a kubeconfig, without quoting its secrets', () => {
    const loading = (text: string) => () => load({ kubeconfig: write('config', text) });
    expect(() => load({ kubeconfig: configAt('a'), context: 'prod' })).toThrow('no context "prod"');
    expect(loading(kubeconfigText({ server: 'a.invalid:443' }))).toThrow('an http(s) URL');
    const proxied = { server: 'https://a.invalid', 'proxy-url': 'ftp://me:hunter2@b.invalid' };
    expect(loading(kubeconfigText(proxied))).toThrow(
      /^expected an http, https or socks5 URL as proxy-url$/,
    );
    expect(loading('token: "hunter2\n  x: [')).toThrow(
      /^cannot read the kubeconfig (?!.*hunter2)/s,
    );
  });
});

describe('an exec plugin', () => {
  const apiVersion = 'client.authentication.k8s.io/v1';
  const SCRIPT = `#!/bin/sh
printf '{"status":{"token":"%s"}}' "$(printf %s "$KUBERNETES_EXEC_INFO" | base64 | tr -d '\\n')"`;

  /** What a plugin beside the kubeconfig was told. */
  async function infoOf(cluster: object, exec: object) {
    fs.chmodSync(write('kube/bin/plugin', SCRIPT), 0o755);
    const user = { exec: { apiVersion, command: './bin/plugin', env: null, ...exec } };
    const kubeconfig = write('kube/config', kubeconfigText(cluster, user));
    const { headers } = await new CredentialCache(load({ kubeconfig }), new VirtualClock()).get();
    return JSON.parse(atob(headers['authorization']!.replace('Bearer ', '')));
  }

  test("is found from the kubeconfig's folder, and told that it has no terminal", async () => {
    expect(await infoOf({ server: 'https://a.invalid' }, {})).toEqual({
      kind: 'ExecCredential',
      apiVersion,
      spec: { interactive: false },
    });
  });

  test('is told about the cluster if it asks', async () => {
    write('kube/ca', 'the CA');
    const extensions = [
      { name: 'client.authentication.k8s.io/exec', extension: { audience: 'x' } },
    ];
    const cluster = { server: 'https://a.invalid', 'certificate-authority': 'ca', extensions };
    expect((await infoOf(cluster, { provideClusterInfo: true })).spec.cluster).toEqual({
      server: 'https://a.invalid',
      'certificate-authority-data': btoa('the CA'),
      config: { audience: 'x' },
    });
  });
});

describe('rotation', () => {
  function cacheWith(user: object) {
    const clock = new VirtualClock();
    const kubeconfig = write('config', kubeconfigText({ server: 'https://a.invalid' }, user));
    const cache = new CredentialCache(load({ kubeconfig }), clock);
    return { clock, cache, token: async () => (await cache.get()).headers['authorization'] };
  }

  test('a token file is read again after a minute, or a second after a refusal', async () => {
    write('token', 'one\n');
    const { clock, cache, token } = cacheWith({ tokenFile: 'token' });
    expect(await token()).toBe('Bearer one');
    write('token', 'two');
    await clock.advance(59_000);
    expect(await token()).toBe('Bearer one');
    await clock.advance(1000);
    expect(await token()).toBe('Bearer two');
    write('token', 'three');
    cache.refused();
    expect(await token()).toBe('Bearer two');
    await clock.advance(1000);
    expect(await token()).toBe('Bearer three');
  });

  test('an oidc token serves until it expires, and then the error says how to renew it', async () => {
    const jwt = (exp: number) =>
      [{}, { exp }, {}]
        .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
        .join('.');
    const issuer = {
      'client-id': 'a',
      'refresh-token': 'r',
      'idp-issuer-url': 'https://127.0.0.1:1',
    };
    const tokenOf = (id: string) =>
      cacheWith({
        'auth-provider': { name: 'oidc', config: { ...issuer, 'id-token': id } },
      }).token();
    expect(await tokenOf(jwt(1e11))).toBe(`Bearer ${jwt(1e11)}`);
    await expect(tokenOf(jwt(1))).rejects.toThrow('has expired; any kubectl command renews it');
  });

  test('the last token serves while its file is missing', async () => {
    const file = write('token', 'one');
    const { clock, token } = cacheWith({ tokenFile: file });
    await token();
    fs.rmSync(file);
    await clock.advance(60_000);
    expect(await token()).toBe('Bearer one');
  });

  test("a plugin's token is kept until it is refused", async () => {
    const answer = (token: string) =>
      write('answer', JSON.stringify({ status: { token, expirationTimestamp: '2999-01-01' } }));
    const exec = { command: 'cat', args: [answer('one')] };
    const { clock, cache, token } = cacheWith({ exec });
    await token();
    answer('two');
    await clock.advance(60_000);
    expect(await token()).toBe('Bearer one');
    cache.refused();
    await clock.advance(1000);
    expect(await token()).toBe('Bearer two');
  });

  test('TLS settings change only when a certificate does', async () => {
    const user = { 'client-certificate': write('crt', 'one'), 'client-key': write('key', 'key') };
    const { clock, cache } = cacheWith(user);
    const { tls } = await cache.get();
    await clock.advance(60_000);
    expect((await cache.get()).tls).toBe(tls);
    write('crt', 'two');
    await clock.advance(60_000);
    expect((await cache.get()).tls.cert).toEqual(Buffer.from('two'));
  });
});
