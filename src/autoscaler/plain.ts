// Memory is plain data, so that it can be saved as JSON, printed and replayed.

/** The time, in seconds or milliseconds, of something that has not happened. JSON has no Infinity. */
export const NEVER = -1e15;

/** Compares two objects of one shape, one level deep. */
export function sameFields<T extends object>(a: T, b: T | undefined): boolean {
  if (a === b || !b) return a === b;
  for (const field in a) if (a[field] !== b[field]) return false;
  return true;
}

/**
 * Copies `next` into the object that held the last value, or into a new one. An object that is kept
 * for a second reaches V8's old generation, so replacing one each second brings on full collections.
 */
export const overwrite = <T extends object>(kept: T | undefined, next: T): T =>
  kept ? Object.assign(kept, next) : { ...next };

/** Marks memory that a function only reads. */
export type DeepReadonly<T> = { readonly [K in keyof T]: DeepReadonly<T[K]> };
