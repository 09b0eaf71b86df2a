import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { LOOPBACK } from '../cluster/addresses.ts';
import type { Served } from './http.ts';

// The layout is that of RFC 1035, section 4.1.
const HEADER_BYTES = 12;
const TYPE_A = 1;
const TYPE_AAAA = 28;
const AUTHORITATIVE_RESPONSE = 0x85;
const RECURSION_AVAILABLE = 0x80;
const [NOERROR, NXDOMAIN] = [0, 3];

/** Finds a name's address. A number is a DNS error code, undefined is no such name, and null loses the query. */
export type Lookup = (name: string, type: 'A' | 'AAAA') => string | number | undefined | null;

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
function respond(lookup: Lookup, query: Buffer): Buffer | undefined {
  const labels: string[] = [];
  let at = HEADER_BYTES;
  for (let length = query[at]; length; length = query[at]) {
    labels.push(query.toString('latin1', at + 1, at + 1 + length));
    at += 1 + length;
  }
  // The question ends with an empty label, its type and its class.
  const end = at + 5;
  if (end > query.length) return undefined;
  const type = query.readUInt16BE(at + 1);
  const found = lookup(labels.join('.').toLowerCase(), type === TYPE_A ? 'A' : 'AAAA');
  if (found === null) return undefined;
  const [code, record] =
    typeof found === 'string' ? [NOERROR, recordOf(found, type)] : [found ?? NXDOMAIN, []];
  const flags = [AUTHORITATIVE_RESPONSE, RECURSION_AVAILABLE | code];
  const counts = [0, 1, 0, record.length > 0 ? 1 : 0, 0, 0, 0, 0];
  return Buffer.from([
    ...query.subarray(0, 2),
    ...flags,
    ...counts,
    ...query.subarray(HEADER_BYTES, end),
    ...record,
  ]);
}

/** A DNS server on UDP. It forwards no query. */
export async function serveDns(lookup: Lookup, host = LOOPBACK, port = 0): Promise<Served> {
  const socket = createSocket('udp4', (query, from) => {
    const response = respond(lookup, query);
    if (response) socket.send(response, from.port, from.address);
  });
  await once(socket.bind(port, host), 'listening');
  return {
    port: socket.address().port,
    close: () => new Promise((resolve) => socket.close(resolve)),
  };
}
