import { expect, test } from 'vitest';
import { metricsAddresses } from '../../src/status/address.ts';

// prettier-ignore
test.each([
  ['the ConfigMap sets both', undefined, true, '10.0.0.1', ['10.0.0.1:91', '10.0.0.1:90', '127.0.0.1:90']],
  ['a chosen host wins', '::1', true, '0.0.0.0', ['::1:91', '::1:90', '::1:90']],
  ['also over no host', '::1', true, '', ['::1:91', '::1:90', '::1:90']],
  ['a chosen port wins', undefined, false, '::1', ['::1:90', '::1:90', '127.0.0.1:90']],
  ['nobody names a host', undefined, true, '', ['*:91', '*:90', '127.0.0.1:90']],
])('%s', (_, host, portIsDefault, configured, expected) => {
  const addresses = metricsAddresses({ host, port: 90 }, portIsDefault, { host: configured, port: 91 });
  expect(addresses.map((one) => `${one.host ?? '*'}:${one.port}`)).toEqual(expected);
});
