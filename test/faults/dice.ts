import { seededRandom } from '../../src/runtime/random.ts';

export class Dice {
  #random: () => number;

  constructor(seed: number) {
    // Neighbouring seeds must not give neighbouring streams.
    this.#random = seededRandom(seededRandom(seed)() * 2 ** 32);
  }

  chance(probability: number) {
    return this.#random() < probability;
  }

  /** Both ends included. */
  between(least: number, most: number) {
    return least + Math.floor(this.#random() * (most - least + 1));
  }

  pick<T>(choices: readonly T[]) {
    return choices[this.between(0, choices.length - 1)]!;
  }
}
