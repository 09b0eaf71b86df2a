import { describe, expect, test } from 'vitest';
import * as wire from '../../src/protocol/wire.ts';
import { readVectors } from '../support/vectors.ts';

const { stats, batches } = readVectors('wire');

const statOf = (value: any) => ({
  podName: value.podName,
  concurrency: Number(value.averageConcurrentRequests),
  proxiedConcurrency: Number(value.averageProxiedConcurrentRequests),
  requests: Number(value.requestCount),
  proxiedRequests: Number(value.proxiedRequestCount),
  uptimeSeconds: Number(value.processUptime),
  timestamp: Number(value.timestamp),
});

const messagesOf = (value: any[]) =>
  value.filter(({ stat }) => stat).map((entry) => ({ ...entry, stat: statOf(entry.stat) }));

// A timestamp is a JavaScript number here. One past 2^53 is refused long before it is forwarded.
const exact = (stat: any) => stat && Number.isSafeInteger(Number(stat.timestamp));
const base64 = (bytes: Uint8Array) => Buffer.from(bytes).toString('base64');

describe('Stat', () => {
  for (const { name, base64: text, canonical, decodes, value } of stats) {
    test(`${name}`, () => {
      const decoded = wire.decodeStat(Buffer.from(text, 'base64'));
      expect(decoded).toEqual(decodes ? statOf(value) : undefined);
      if (canonical && exact(value)) expect(base64(wire.encodeStat(statOf(value)))).toBe(text);
    });
  }
});

describe('WireStatMessages', () => {
  for (const { name, base64: text, canonical, decodes, value } of batches) {
    test(`${name}`, () => {
      const decoded = wire.decodeStatMessages(Buffer.from(text, 'base64'));
      expect(decoded).toEqual(decodes ? messagesOf(value) : undefined);
      if (canonical && value.every(({ stat }: any) => exact(stat))) {
        expect(base64(wire.encodeStatMessages(messagesOf(value)))).toBe(text);
      }
    });
  }
});
