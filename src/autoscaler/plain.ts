// Memory is plain data, so that it can be saved as JSON, printed and replayed.

/** The time, in seconds or milliseconds, of something that has not happened. JSON has no Infinity. */
export const NEVER = -1e15;

/** Marks memory that a function only reads. */
export type DeepReadonly<T> = { readonly [K in keyof T]: DeepReadonly<T[K]> };
