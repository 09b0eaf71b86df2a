/** Below this share of common letter pairs, a suggestion would only mislead. */
const MIN_SIMILARITY = 0.5;

/** Five bits of a letter, which also folds its case. */
const letterAt = (bytes: Uint8Array, at: number): number => (bytes[at] ?? 0) & 31;

/**
 * Finds the name most like a wanted one among names that pass by and are not kept. It counts common
 * letter pairs (Dice's coefficient): an edit distance to each name would cost more than the scan.
 */
export class NearestName {
  name: string | undefined;
  #similarity = MIN_SIMILARITY;
  /** For each letter, a bit for each letter that follows it in the wanted name. */
  readonly #followers = Array<number>(32).fill(0);
  readonly #length: number;

  constructor(wanted: Uint8Array) {
    this.#length = wanted.length;
    for (let at = 0, last = 0; at < wanted.length; last = letterAt(wanted, at++)) {
      this.#followers[last] = (this.#followers[last] ?? 0) | (1 << letterAt(wanted, at));
    }
  }

  offer(bytes: Buffer, start: number, end: number): void {
    const most = Math.min(end - start, this.#length);
    const mean = (end - start + this.#length) / 2;
    if (most / mean <= this.#similarity) return;
    const followers = this.#followers;
    let common = 0;
    for (let at = start, last = 0; at < end; at++) {
      const letter = letterAt(bytes, at);
      common += ((followers[last] ?? 0) >> letter) & 1;
      last = letter;
    }
    const similarity = Math.min(common, most) / mean;
    if (similarity <= this.#similarity) return;
    this.#similarity = similarity;
    this.name = bytes.toString('utf8', start, end);
  }
}
