import { createHash } from 'node:crypto';
import type { Metrics } from '../runtime/metrics.ts';

// 2^14 one-byte registers: 16 KiB, for a standard error under 1 %. Test: "within 3 percent".
const INDEX_BITS = 14;
const REGISTERS = 2 ** INDEX_BITS;

/** Counts distinct strings in fixed memory (HyperLogLog). */
class DistinctCount {
  readonly #ranks = new Uint8Array(REGISTERS);

  add(text: string): void {
    const digest = createHash('sha256').update(text).digest();
    const index = digest.readUInt32BE(0) >>> (32 - INDEX_BITS);
    const rank = Math.clz32(digest.readUInt32BE(4)) + 1;
    if (rank > (this.#ranks[index] ?? 0)) this.#ranks[index] = rank;
  }

  estimate(): number {
    let [sum, empty] = [0, 0];
    for (const rank of this.#ranks) {
      sum += 2 ** -rank;
      if (rank === 0) empty++;
    }
    // Up to about three values a register, linear counting of the empty ones is more accurate.
    const linearCount = REGISTERS * Math.log(REGISTERS / empty);
    if (linearCount <= 3 * REGISTERS) return Math.round(linearCount);
    // The constant is HyperLogLog's bias correction for many registers, 1 / (2 ln 2).
    return Math.round(REGISTERS ** 2 / (2 * Math.LN2 * sum));
  }
}

/**
 * Counts the distinct hosts and IP addresses that this process has connected to. A mesh sidecar may
 * keep state and metric series for each of them, and never drop it.
 */
export class AddressLedger {
  readonly #hosts = new DistinctCount();
  readonly #addresses = new DistinctCount();

  constructor(metrics: Metrics) {
    metrics.gauge(
      {
        name: 'tidegate_distinct_hosts',
        help: 'Distinct Host headers sent since the start (an estimate).',
      },
      () => this.#hosts.estimate(),
    );
    metrics.gauge(
      {
        name: 'tidegate_distinct_addresses',
        help: 'Distinct IP addresses dialled since the start (an estimate).',
      },
      () => this.#addresses.estimate(),
    );
  }

  /** Call it once per connection, not per request. */
  note(host: string, ip: string): void {
    this.#hosts.add(host);
    this.#addresses.add(ip);
  }
}
