import { expect, test } from 'vitest';
import { domainIn, podEnvironment } from '../../src/runtime/pod-environment.ts';

test.each([
  ['search ns.svc.corp.test. svc.corp.test. corp.test.\n', 'corp.test'],
  ['nameserver 10.0.0.1\r\nsearch\ta.svc.x.y  svc.x.y\r\noptions ndots:5', 'x.y'],
  ['# search svc.commented.out\nsearch example.com', undefined],
  ['', undefined],
])('the cluster domain in %j is %s', (text, domain) => {
  expect(domainIn(text)).toBe(domain);
});

test('CLUSTER_DOMAIN wins, and without it or a resolv.conf the domain is cluster.local', () => {
  expect(podEnvironment({ CLUSTER_DOMAIN: 'corp.test' }).clusterDomain).toBe('corp.test');
  expect(podEnvironment({ CLUSTER_DOMAIN: '' }, '/no/such').clusterDomain).toBe('cluster.local');
});

test('a POD_IP that is no address is refused by name', () => {
  expect(podEnvironment({ POD_IP: '::1' }).podIp).toBe('::1');
  expect(() => podEnvironment({ POD_IP: 'pod' })).toThrow('POD_IP: expected an IP address');
});
