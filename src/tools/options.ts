import { InvalidArgumentError } from 'commander';
import type { ValueType } from '../config/value-types.ts';

/** Reads a command-line option in the same way as a setting of that type. */
export const parser =
  <T>(type: ValueType<T>, expects = type.expects) =>
  (raw: string): T => {
    const value = type.read(raw);
    if (value === undefined) throw new InvalidArgumentError(`Expected ${expects}.`);
    return value;
  };
