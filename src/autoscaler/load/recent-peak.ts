// The largest value noted lately. The span is given on each call, so it can change while in use.

interface Peak {
  value: number;
  at: number;
}

/** Falling values, oldest first: a value that is no larger than a later one is never the peak. */
export type Peaks = Peak[];

// Past this many entries, the newest one takes in later values. That errs towards keeping pods.
const MAX_PEAKS = 256;

export function notePeak(peaks: Peaks, at: number, value: number, span: number): void {
  while (peaks[0] && peaks[0].at <= at - span) peaks.shift();
  while ((peaks.at(-2)?.value ?? Infinity) <= value) peaks.pop();
  const last = peaks.at(-1);
  if (last && (last.value <= value || peaks.length >= MAX_PEAKS)) {
    last.value = Math.max(last.value, value);
    last.at = at;
  } else {
    peaks.push({ value, at });
  }
}

/** The largest value noted after `at - span`, and when it was last noted. */
export const peakOf = (
  peaks: readonly Readonly<Peak>[],
  at: number,
  span: number,
): Readonly<Peak> | undefined => peaks.find((peak) => peak.at > at - span);
