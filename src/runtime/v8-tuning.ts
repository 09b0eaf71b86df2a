import { setFlagsFromString } from 'node:v8';

/**
 * Trades a little CPU for a much smaller process. V8's defaults suit a program that is short of
 * time and not of memory. The flags are set here because the image starts with no arguments.
 */
export function tuneV8(): void {
  // Optimising undici's HTTP parser takes 35 MiB that malloc never gives back.
  setFlagsFromString('--no-wasm-tier-up');
  setFlagsFromString('--no-wasm-dynamic-tiering');
  // The old generation would otherwise grow to four times its live size between collections.
  setFlagsFromString('--heap-growing-percent=30');
  // The first list would otherwise grow the young generation to 32 MiB or more, for good.
  const given = [...process.execArgv, process.env['NODE_OPTIONS']].join(' ');
  if (!/semi.space/.test(given)) setFlagsFromString('--semi-space-growth-factor=1');
}
