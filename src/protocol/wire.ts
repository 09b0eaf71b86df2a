// Knative's Stat and WireStatMessages, in protobuf.
import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import type { Stat, StatMessage } from './stat.ts';

/** Fields 2 to 6 of a Stat, in order. */
const DOUBLES = [
  'concurrency',
  'proxiedConcurrency',
  'requests',
  'proxiedRequests',
  'uptimeSeconds',
] as const;
const FIRST_DOUBLE_FIELD = 2;
const TIMESTAMP_FIELD = 7;
// A real message of 4 MiB has about 40,000 entries. One made of tiny entries could allocate a
// million objects. Test: "a message may have 50,000 entries, and no more".
const MAX_ENTRIES = 50_000;

type MutableStat = { -readonly [K in keyof Stat]: Stat[K] };

const emptyStat = (): MutableStat => ({
  podName: '',
  concurrency: 0,
  proxiedConcurrency: 0,
  requests: 0,
  proxiedRequests: 0,
  uptimeSeconds: 0,
  timestamp: 0,
});

function requireType(found: WireType, wanted: WireType): void {
  if (found !== wanted) throw new Error('wrong wire type');
}

function readStat(bytes: Uint8Array, stat: MutableStat): MutableStat {
  const reader = new BinaryReader(bytes);
  while (reader.pos < reader.len) {
    const [field, type] = reader.tag();
    const double = field >= FIRST_DOUBLE_FIELD ? DOUBLES[field - FIRST_DOUBLE_FIELD] : undefined;
    if (field === 1) {
      requireType(type, WireType.LengthDelimited);
      stat.podName = reader.string();
    } else if (double) {
      requireType(type, WireType.Bit64);
      stat[double] = reader.double();
    } else if (field === TIMESTAMP_FIELD) {
      requireType(type, WireType.Varint);
      stat.timestamp = Number(reader.int64());
    } else reader.skip(type, field);
  }
  // The reader does not check that a double ends within the bytes it was given.
  if (reader.pos > reader.len) throw new Error('cut short');
  return stat;
}

function readMessage(bytes: Uint8Array): StatMessage | undefined {
  const reader = new BinaryReader(bytes);
  let namespace = '';
  let name = '';
  let stat: MutableStat | undefined;
  while (reader.pos < reader.len) {
    const [field, type] = reader.tag();
    if (field <= 3) requireType(type, WireType.LengthDelimited);
    if (field === 1) namespace = reader.string();
    else if (field === 2) name = reader.string();
    else if (field === 3) stat = readStat(reader.bytes(), stat ?? emptyStat());
    else reader.skip(type, field);
  }
  return stat && { namespace, name, stat };
}

/** Undefined if the bytes are not a Stat. The figures are not checked: see `isPlausible`. */
export function decodeStat(bytes: Uint8Array): Stat | undefined {
  try {
    return readStat(bytes, emptyStat());
  } catch {
    return undefined;
  }
}

/** Undefined if any part is malformed, or there are too many. Entries without a Stat are left out. */
export function decodeStatMessages(bytes: Uint8Array): StatMessage[] | undefined {
  const reader = new BinaryReader(bytes);
  const messages: StatMessage[] = [];
  try {
    for (let entries = 0; reader.pos < reader.len; entries++) {
      if (entries === MAX_ENTRIES) return undefined;
      const [field, type] = reader.tag();
      if (field !== 1) {
        reader.skip(type, field);
        continue;
      }
      requireType(type, WireType.LengthDelimited);
      const message = readMessage(reader.bytes());
      if (message) messages.push(message);
    }
  } catch {
    return undefined;
  }
  return messages;
}

function writeString(writer: BinaryWriter, field: number, text: string): void {
  if (text !== '') writer.tag(field, WireType.LengthDelimited).string(text);
}

function writeStat(writer: BinaryWriter, stat: Stat): BinaryWriter {
  writeString(writer, 1, stat.podName);
  for (const [index, name] of DOUBLES.entries()) {
    if (stat[name] !== 0) writer.tag(FIRST_DOUBLE_FIELD + index, WireType.Bit64).double(stat[name]);
  }
  if (stat.timestamp !== 0)
    writer.tag(TIMESTAMP_FIELD, WireType.Varint).int64(BigInt(stat.timestamp));
  return writer;
}

export const encodeStat = (stat: Stat): Uint8Array => writeStat(new BinaryWriter(), stat).finish();

export function encodeStatMessages(messages: readonly StatMessage[]): Uint8Array {
  const writer = new BinaryWriter();
  for (const { namespace, name, stat } of messages) {
    writer.tag(1, WireType.LengthDelimited).fork();
    writeString(writer, 1, namespace);
    writeString(writer, 2, name);
    writeStat(writer.tag(3, WireType.LengthDelimited).fork(), stat).join().join();
  }
  return writer.finish();
}
