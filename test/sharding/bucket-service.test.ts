import { expect, test } from 'vitest';
import { Fleet, NAMESPACE } from './fleet.ts';

const read = (fleet: Fleet, resource: string) =>
  fleet.store.get(resource, `${NAMESPACE}/${fleet.bucket}`);
const writes = (fleet: Fleet) =>
  fleet.api.calls
    .filter((call) => call.resource !== 'leases' && call.method !== 'GET')
    .map((call) => `${call.method} ${call.resource}`);

async function holdOnce(fleet: Fleet, name: string, ip: string) {
  fleet.api.calls.length = 0;
  const member = fleet.start(name, ip);
  await fleet.clock.advance(120_000);
  expect(member.bucketsHeld()).toBe(1);
  member.stop();
  await fleet.clock.advance(2000);
}

test('the holder creates a Service without a selector, and a slice that names it', async () => {
  const fleet = new Fleet();
  await holdOnce(fleet, 'a', '10.1.0.10');
  expect(writes(fleet)).toEqual(['POST services', 'POST endpointslices']);
  expect(read(fleet, 'services')?.spec).toEqual({
    ports: [{ name: 'http', port: 8080, targetPort: 8080, protocol: 'TCP' }],
  });
  expect(read(fleet, 'endpointslices')).toMatchObject({
    metadata: { labels: { 'kubernetes.io/service-name': fleet.bucket } },
    addressType: 'IPv4',
    endpoints: [{ addresses: ['10.1.0.10'], conditions: { ready: true } }],
  });
});

test('a restart writes nothing, and a new holder only the address', async () => {
  const fleet = new Fleet();
  await holdOnce(fleet, 'a', '10.1.0.10');
  await holdOnce(fleet, 'a', '10.1.0.10');
  expect(writes(fleet)).toEqual([]);
  await holdOnce(fleet, 'b', '10.1.0.11');
  expect(writes(fleet)).toEqual(['PUT endpointslices']);
});

test('an IPv6 holder replaces an IPv4 slice (knative/serving#16591)', async () => {
  const fleet = new Fleet();
  await holdOnce(fleet, 'a', '10.1.0.10');
  await holdOnce(fleet, 'b', 'fd00::11');
  expect(writes(fleet)).toEqual(['DELETE endpointslices', 'POST endpointslices']);
  expect(read(fleet, 'endpointslices')?.['addressType']).toBe('IPv6');
});

test('without the right to slices it writes Endpoints, and keeps to them afterwards', async () => {
  const fleet = new Fleet();
  fleet.api.fault = (call) => (call.resource === 'endpointslices' ? { status: 403 } : undefined);
  await holdOnce(fleet, 'a', '10.1.0.10');
  fleet.api.fault = () => undefined;
  await holdOnce(fleet, 'b', '10.1.0.11');
  expect(writes(fleet)).toEqual(['PUT endpoints']);
  expect(read(fleet, 'endpoints')?.['subsets']).toMatchObject([
    { addresses: [{ ip: '10.1.0.11' }] },
  ]);
});

test('a passing failure is retried, a lasting refusal is not', async () => {
  for (const [status, tries] of [[500, 3] as const, [422, 1] as const]) {
    const fleet = new Fleet();
    let posts = 0;
    fleet.api.fault = ({ method, resource }) =>
      method === 'POST' && resource === 'endpointslices' && ++posts < 3 ? { status } : undefined;
    await holdOnce(fleet, 'a', '10.1.0.10');
    expect(posts).toBe(tries);
  }
});
