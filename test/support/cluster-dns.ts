// The sandbox's DNS: A records for Services, and nothing else. It forwards no query.
import { createSocket } from 'node:dgram';
import { NODE_IP } from './sandbox.ts';

type FindService = (namespace: string, service: string) => string | undefined;

const HEADER_BYTES = 12;
const TYPE_A = 1;
const [FOUND, NO_SUCH_NAME] = [0x80, 0x83];
// A pointer to the question's name, type A, class IN, CoreDNS's 30 s to live, four bytes of data.
const RECORD = [0xc0, HEADER_BYTES, 0, TYPE_A, 0, 1, 0, 0, 0, 30, 0, 4];

function answer(query: Buffer, find: FindService): Buffer {
  const labels: string[] = [];
  let at = HEADER_BYTES;
  for (let size = query.readUInt8(at); size > 0; size = query.readUInt8(at)) {
    labels.push(query.toString('latin1', at + 1, at + 1 + size));
    at += size + 1;
  }
  const [service = '', namespace = '', ...domain] = labels;
  const ip = domain.join('.') === 'svc.cluster.local' ? find(namespace, service) : undefined;
  const wanted = ip !== undefined && query.readUInt16BE(at + 1) === TYPE_A;
  const flags = [0x85, ip === undefined ? NO_SUCH_NAME : FOUND];
  const counts = [0, 1, 0, wanted ? 1 : 0, 0, 0, 0, 0];
  return Buffer.from([
    ...query.subarray(0, 2),
    ...flags,
    ...counts,
    ...query.subarray(HEADER_BYTES, at + 5),
    ...(wanted ? [...RECORD, ...ip.split('.').map(Number)] : []),
  ]);
}

export function serveDns(find: FindService, onQuery?: () => void): void {
  const socket = createSocket('udp4');
  socket.on('message', (query, from) => {
    onQuery?.();
    socket.send(answer(query, find), from.port, from.address);
  });
  socket.bind(53, NODE_IP);
}
