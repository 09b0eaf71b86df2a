import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { LOOPBACK } from '../cluster/addresses.ts';
import type { Network } from '../cluster/network.ts';
import type { Served } from './http.ts';

// The layout is that of RFC 1035, section 4.1.
const HEADER_BYTES = 12;
const TYPE_A = 1;
const TYPE_AAAA = 28;
const AUTHORITATIVE_RESPONSE = 0x85;
const NO_ERROR = 0x80;
const NO_SUCH_NAME = 0x83;

function ipv6Bytes(ip: string): number[] {
  const [head = [], tail = []] = ip.split('::').map((part) => part.split(':').filter(Boolean));
  const groups = [...head, ...Array<string>(8 - head.length - tail.length).fill('0'), ...tail];
  return [...Buffer.from(groups.map((group) => group.padStart(4, '0')).join(''), 'hex')];
}

/** Empty if the address is of the other family. */
function recordOf(ip: string, type: number): number[] {
  const isV6 = ip.includes(':');
  if (type !== (isV6 ? TYPE_AAAA : TYPE_A)) return [];
  const address = isV6 ? ipv6Bytes(ip) : ip.split('.').map(Number);
  // A pointer to the name in the question, the type, class IN, and CoreDNS's 30 s to live.
  return [0xc0, HEADER_BYTES, 0, type, 0, 1, 0, 0, 0, 30, 0, address.length, ...address];
}

/** Undefined for bytes that hold no question. */
function respond(network: Network, query: Buffer): Buffer | undefined {
  const labels: string[] = [];
  let at = HEADER_BYTES;
  for (let length = query[at]; length; length = query[at]) {
    labels.push(query.toString('latin1', at + 1, at + 1 + length));
    at += 1 + length;
  }
  // The question ends with an empty label, its type and its class.
  const end = at + 5;
  if (end > query.length) return undefined;
  const ip = network.resolve(labels.join('.'));
  const record = ip ? recordOf(ip, query.readUInt16BE(at + 1)) : [];
  const flags = [AUTHORITATIVE_RESPONSE, ip ? NO_ERROR : NO_SUCH_NAME];
  const counts = [0, 1, 0, record.length > 0 ? 1 : 0, 0, 0, 0, 0];
  return Buffer.from([
    ...query.subarray(0, 2),
    ...flags,
    ...counts,
    ...query.subarray(HEADER_BYTES, end),
    ...record,
  ]);
}

/** The cluster's DNS, over UDP. */
export async function serveDns(network: Network): Promise<Served> {
  const socket = createSocket('udp4', (query, from) => {
    const response = respond(network, query);
    if (response) socket.send(response, from.port, from.address);
  });
  await once(socket.bind(0, LOOPBACK), 'listening');
  return {
    port: socket.address().port,
    close: () => new Promise((resolve) => socket.close(resolve)),
  };
}
