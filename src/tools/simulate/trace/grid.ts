// Lays samples out as whole requests per second.
import { formatDuration } from '../../../config/go-values.ts';
import { InputError } from '../../../runtime/text-file.ts';
import { MAX_DAYS, MAX_REQUESTS_PER_SECOND } from './types.ts';
import type { Meaning, Recording, Sample, Trace, TraceOptions } from './types.ts';

/** Samples further apart than this many steps have a gap between them. */
const GAP_STEPS = 1.5; // Test: trace.test.ts "a sample may be a little late"
/** How far, as a share of a step, a sample may be off and still count as evenly spaced. */
const JITTER = 0.1; // Test: trace.test.ts "a sample may be a little late"

const byTime = (a: Sample, b: Sample): number => a.time - b.time;
const duration = (seconds: number): string => formatDuration(Math.round(seconds * 1000));
const gapsOf = (samples: readonly Sample[]): number[] =>
  samples
    .slice(1)
    .map(({ time }, index) => Math.round((time - (samples[index]?.time ?? 0)) * 1000) / 1000);

/** A counter's rate of growth from each sample to the next. A drop is a restart from 0. */
function growthRates(samples: readonly Sample[]): Sample[] {
  const known = samples.filter(({ value }) => value !== undefined);
  return known.flatMap((sample, index) => {
    const next = known[index + 1];
    if (!next) return [];
    const [from = 0, to = 0] = [sample.value, next.value];
    return { ...sample, value: (to >= from ? to - from : to) / (next.time - sample.time) };
  });
}

function rejectRepeatedTimes(samples: readonly Sample[]): void {
  const index = gapsOf(samples).indexOf(0);
  const [earlier, repeat] = [samples[index], samples[index + 1]];
  if (!earlier || !repeat) return;
  const what =
    earlier.line === undefined ? `time ${earlier.time}` : `the time of line ${earlier.line}`;
  const fix = 'add --series all to sum such rows, or --values row if each row is one request';
  throw new InputError(`${what} appears again; ${fix}`, repeat.line);
}

/** Pods come and go, so a time lacks a value only if every series lacks one. */
function addUp(series: readonly (readonly Sample[])[]): Sample[] {
  const sums: Sample[] = [];
  for (const sample of series.flat().sort(byTime)) {
    const last = sums.at(-1);
    if (last?.time !== sample.time) sums.push(sample);
    else if (sample.value !== undefined) {
      sums[sums.length - 1] = { ...last, value: (last.value ?? 0) + sample.value };
    }
  }
  return sums;
}

function findStep(samples: readonly Sample[]): { usual: number; regular: boolean } {
  const gaps = gapsOf(samples).sort((a, b) => a - b);
  const fits = (step: number): boolean =>
    gaps.every((gap) => Math.abs(gap / step - Math.max(1, Math.round(gap / step))) <= JITTER);
  const median = gaps[(gaps.length - 1) >> 1] ?? 1;
  // Where most rows are left out for being 0, the shortest distance is the step.
  const step = [median, gaps[0] ?? 1].find(fits);
  return { usual: step ?? median, regular: step !== undefined };
}

/** Whether the values are whole, never fall, and start above their total growth. */
function looksCumulative(samples: readonly Sample[]): boolean {
  const values = samples.flatMap(({ value }) => value ?? []);
  const [first = 0, last = 0] = [values[0], values.at(-1)];
  const rises = values.filter((value, index) => value > (values[index - 1] ?? Infinity)).length;
  return (
    values.length >= 10 &&
    rises > values.length / 2 &&
    first > last - first &&
    values.every((value, index) => Number.isInteger(value) && value >= (values[index - 1] ?? 0))
  );
}

/** A counter falls only when its process restarts. */
function fallsOften(samples: readonly Sample[]): boolean {
  const falls = samples.filter(
    ({ value = NaN }, index) => value < (samples[index - 1]?.value ?? 0),
  );
  return falls.length > Math.max(1, samples.length / 10);
}

function checkSpan(samples: readonly Sample[], seconds: number): void {
  if (seconds <= MAX_DAYS * 86_400) return;
  // A mistyped time is the likeliest cause, and it is at one side of the widest gap.
  const gaps = gapsOf(samples);
  const widest = gaps.indexOf(gaps.reduce((a, b) => Math.max(a, b), 0));
  const outlier = samples[widest < gaps.length / 2 ? widest : widest + 1];
  const message = `the trace spans ${Math.ceil(seconds / 86_400)} days, and the limit is ${MAX_DAYS}`;
  throw new InputError(message, outlier?.line);
}

function spread(grid: Float64Array, from: number, to: number, rate: number): void {
  for (let second = Math.floor(from); second < Math.min(to, grid.length); second++) {
    grid[second] = (grid[second] ?? 0) + rate * (Math.min(to, second + 1) - Math.max(from, second));
  }
}

/** Carries fractions over, so that 0.1 a second is one request in ten seconds. */
function wholeRequests(grid: Float64Array): Float64Array {
  let carry = 0;
  return grid.map((amount) => {
    const whole = Math.max(0, Math.round(carry + amount));
    carry += amount - whole;
    return whole;
  });
}

/** The meaning that the file suggests, unless its values contradict it. */
function confirmMeaning(
  { meaning, series }: Recording,
  samples: readonly Sample[],
  step: number | undefined,
): Meaning {
  let ambiguity: string | undefined;
  if (meaning === 'counter') {
    if (series.some((one) => fallsOften(one.toSorted(byTime)))) {
      ambiguity = 'the name is that of a running total, but the values often fall';
    }
  } else if (looksCumulative(samples)) ambiguity = 'the values only grow, like a running total';
  else if (meaning === undefined && step !== 1) {
    const apart = step === undefined ? 'at uneven times' : `${duration(step)} apart`;
    ambiguity = `the values are ${apart}, and the file does not say what they are`;
  }
  // At one row a second, a count and a rate are the same.
  if (ambiguity === undefined) return meaning ?? 'count';
  const choices = 'rate (per second), count (per step), counter (a running total) or row';
  throw new InputError(`${ambiguity}; add --values ${choices}`, samples[0]?.line);
}

export function toTrace(recording: Recording, options: TraceOptions): Trace {
  const stated = options.values ?? recording.meaning;
  let series: Sample[][] = recording.series.map((samples) => samples.toSorted(byTime));
  if (stated === 'counter' || (stated !== 'row' && options.series !== 'all'))
    series.forEach(rejectRepeatedTimes);
  const recorded = addUp(series);
  if (stated === 'counter') series = series.map(growthRates);
  const samples = stated === 'counter' ? addUp(series) : recorded;
  const [first, last] = [samples[0], samples.at(-1)];
  if (!first || !last) throw new InputError('there are too few samples to make a trace');

  const { usual, regular } = findStep(recorded);
  const meaning =
    options.values ?? confirmMeaning(recording, recorded, regular ? usual : undefined);
  const isRate = meaning === 'rate' || meaning === 'counter';
  // Counts at uneven times are not spread: each belongs to the second of its time.
  const ownStep = isRate || (meaning === 'count' && regular && usual > 1) ? usual : 1;
  const step = options.stepMs === undefined ? ownStep : options.stepMs / 1000;
  const isInstant = !isRate && step <= 1;
  const start = isInstant ? Math.floor(first.time) : first.time;
  const seconds = isInstant
    ? Math.floor(last.time) - start + 1
    : Math.ceil(last.time - start + step - 1e-3);
  checkSpan(samples, seconds);

  const grid = new Float64Array(Math.max(1, seconds));
  // A list of counts leaves out its zeros. A gap in rates may be a monitoring outage.
  const gaps = options.gaps ?? (isRate ? undefined : 'zero');
  let rate = 0;
  let missing = 0;
  for (const [index, { time, value, line }] of samples.entries()) {
    const at = (moment: number): number => (isInstant ? Math.floor(moment) : moment) - start;
    const from = at(time);
    const next = at(samples[index + 1]?.time ?? time + step);
    const to = isInstant ? from + 1 : next - from > step * GAP_STEPS ? from + step : next;
    if (value === undefined ? !options.gaps : next > to && !gaps) {
      const cause =
        value === undefined ? 'no value at' : `no value for ${duration(next - to)} after`;
      const fix =
        'add --gaps zero if there was no traffic, or --gaps hold to repeat the last value';
      throw new InputError(
        `${cause} ${line === undefined ? `time ${time}` : 'this time'}; ${fix}`,
        line,
      );
    }
    if (value !== undefined) rate = isRate ? value : value / (to - from);
    if (rate > MAX_REQUESTS_PER_SECOND) {
      throw new InputError(
        `more than the limit of ${MAX_REQUESTS_PER_SECOND} requests a second`,
        line,
      );
    }
    const known = value === undefined ? from : to;
    spread(grid, from, gaps === 'hold' ? Math.max(to, next) : known, rate);
    missing += Math.max(0, next - known);
  }

  const notes = [...recording.notes, describe(meaning, step)];
  if (missing > 0 && meaning !== 'row') {
    const filling = gaps === 'hold' ? 'repeat the last value' : 'count as no traffic';
    notes.push(`Gaps of ${duration(missing)} in all ${filling}.`);
  }
  return { requests: wholeRequests(grid), notes };
}

function describe(meaning: Meaning, step: number): string {
  const evenly = step > 1 ? `, spread evenly over steps of ${duration(step)}` : '';
  const what = {
    row: 'Each row is one request',
    count: 'Values are numbers of requests',
    rate: 'Values are requests a second',
    counter: 'Values are a running total of requests',
  };
  return `${what[meaning]}${evenly}.`;
}
