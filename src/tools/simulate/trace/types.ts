/**
 * What a value stands for: the requests in its step, requests a second, a running total, or
 * nothing at all because each row is one request.
 */
export const MEANINGS = ['count', 'rate', 'counter', 'row'] as const;
export type Meaning = (typeof MEANINGS)[number];

export const SECONDS_PER = {
  ns: 1e-9,
  us: 1e-6,
  ms: 1e-3,
  s: 1,
  m: 60,
  h: 3600,
  d: 86_400,
} as const;
export type TimeUnit = keyof typeof SECONDS_PER;

/** Settles what is ambiguous in a file. Each is the command-line option of the same name. */
export interface TraceOptions {
  readonly values?: Meaning;
  /** A part of a column's or a series' name, or `all` for their sum. */
  readonly series?: string;
  readonly gaps?: 'zero' | 'hold';
  readonly stepMs?: number;
  readonly timeUnit?: TimeUnit;
  readonly decimal?: '.' | ',';
  readonly dateOrder?: 'dmy' | 'mdy';
}

export interface Cell {
  readonly text: string;
  readonly line: number;
}

export interface Sample {
  /** In seconds. */
  readonly time: number;
  /** Undefined where the file has a blank or a NaN. */
  readonly value: number | undefined;
  readonly line: number | undefined;
}

/** A file's content, before it is laid out second by second. */
export interface Recording {
  /** To be added up. */
  readonly series: readonly (readonly Sample[])[];
  /** Undefined if the file does not say. */
  readonly meaning: Meaning | undefined;
  readonly notes: readonly string[];
}

export interface Trace {
  /** Whole requests in each second. */
  readonly requests: Float64Array;
  /** How the input was understood, for the user to check. */
  readonly notes: readonly string[];
}

// A run keeps a few numbers per row and per second, so these hold it to about a gigabyte.
export const MAX_TRACE_BYTES = 64 * 2 ** 20;
export const MAX_ROWS = 2_000_000;
export const MAX_DAYS = 14;
/** Far above one revision's traffic: a larger value is a running total or the wrong column. */
export const MAX_REQUESTS_PER_SECOND = 1_000_000;
