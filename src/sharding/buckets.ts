import { keyOf, type StatMessage } from '../protocol/stat.ts';

// Knative places keys with 64-bit FNV-1a, modulo 2048. Neither step of FNV carries high bits
// downwards, so the low 11 bits of its constants are all that is needed.
const RING_SIZE = 2048;
const OFFSET_BASIS = 0x325;
const PRIME = 0x1b3;
const SALT = Buffer.from('start-angle-salt');

function hash(bytes: Uint8Array, from = OFFSET_BASIS): number {
  let state = from;
  for (const byte of bytes) state = ((state ^ byte) * PRIME) & (RING_SIZE - 1);
  return state;
}

const twoDigits = (n: number): string => String(n).padStart(2, '0');

// Knative refuses a higher `buckets` value, as we do.
const MAX_BUCKETS = 10;

/** The `buckets` value that a Lease of this name belongs to. Undefined for any other Lease. */
export function bucketCountOf(name: string): number | undefined {
  const [, index, count] = /^autoscaler-bucket-(\d\d)-of-(\d\d)$/.exec(name) ?? [];
  return Number(index) < Number(count) && Number(count) <= MAX_BUCKETS ? Number(count) : undefined;
}

/** Knative's consistent hash of revisions into buckets. Each bucket has one Lease and one writer. */
export class Buckets {
  readonly names: readonly string[];
  readonly #hashes: readonly number[];

  constructor(total: number) {
    this.names = Array.from(
      { length: total },
      (_, index) => `autoscaler-bucket-${twoDigits(index)}-of-${twoDigits(total)}`,
    );
    this.#hashes = this.names.map((name) => hash(Buffer.from(name)));
  }

  /** The index of the first bucket at or after the key's position on the hash ring. */
  indexOf(key: string): number {
    if (this.#hashes.length === 1) return 0;
    const bytes = Buffer.from(key);
    const position = hash(SALT, hash(bytes));
    const distances = this.#hashes.map(
      (name) => (hash(bytes, name) - position + RING_SIZE) % RING_SIZE,
    );
    return distances.indexOf(Math.min(...distances));
  }

  /** The messages of each bucket, in the order of `names`. */
  split(messages: StatMessage[]): StatMessage[][] {
    if (this.names.length === 1) return [messages];
    const groups = this.names.map((): StatMessage[] => []);
    for (const message of messages) groups[this.indexOf(keyOf(message))]?.push(message);
    return groups;
  }
}
