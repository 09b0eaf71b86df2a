import { InvalidArgumentError } from 'commander';

export function positiveInteger(text: string) {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a whole number above 0.');
}
