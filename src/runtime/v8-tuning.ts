import { setFlagsFromString } from 'node:v8';

// Beside this much, a young generation of full size is small, and is collected less often.
const LARGE_BYTES = 170 * 2 ** 20;
const CHECK_MS = 5000;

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
  if (/semi.space/.test(given)) return;
  setFlagsFromString('--semi-space-growth-factor=1');
  const check = setInterval(() => {
    if (process.memoryUsage.rss() < LARGE_BYTES) return;
    setFlagsFromString('--semi-space-growth-factor=2');
    clearInterval(check);
  }, CHECK_MS).unref();
}
