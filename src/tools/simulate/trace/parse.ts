import { readCsv } from './csv.ts';
import { toTrace } from './grid.ts';
import { readPrometheus } from './prometheus.ts';
import type { Trace, TraceOptions } from './types.ts';

/** Reads a trace in any supported format. Throws an InputError rather than guess. */
export function parseTrace(text: string, options: TraceOptions = {}): Trace {
  // A web server's times begin with a bracket too, but a digit follows it.
  const isJson = /^\s*(\{|\[\s*[[{\]])|"resultType"\s*:/.test(text.slice(0, 1000));
  return toTrace(isJson ? readPrometheus(text, options) : readCsv(text, options), options);
}
