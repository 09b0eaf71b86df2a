import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { InputError } from '../../../src/runtime/text-file.ts';
import { PATTERN_NAMES, patternTrace } from '../../../src/tools/simulate/patterns.ts';
import type { TraceOptions } from '../../../src/tools/simulate/trace/types.ts';
import { parseTrace } from '../../../src/tools/simulate/trace/parse.ts';

const T = 1_767_607_200;
const read = (text: string, options?: TraceOptions) => [...parseTrace(text, options).requests];

function refusal(text: string) {
  try {
    return `read as ${read(text).join()}`;
  } catch (failure) {
    if (!(failure instanceof InputError)) throw failure;
    return `${failure.line}: ${failure.message}`;
  }
}

const prometheus = (...series: [object, (string | undefined)[]][]) =>
  JSON.stringify({
    status: 'success',
    data: {
      resultType: 'matrix',
      result: series.map(([metric, values]) => ({
        metric,
        values: values.flatMap((value, index) => (value ? [[T + 2 * index, value]] : [])),
      })),
    },
  });

describe('3, 0 and 2 requests are read from', () => {
  test.each([
    ['a clean file', 'second,requests\n0,3\n1,0\n2,2\n'],
    ['no heading, and zeros left out', '7,3\n9,2\n8,0'],
    [
      'titles, blank rows and a total',
      'Traffic 2026\nExported,2026-01-05\n\nsecond,requests\n,\n2,2\n0,3\n1,0\nTotal,5',
    ],
    ['semicolons and decimal commas', 'sep=;\nsecond;requests\n0;3,0\n1;0,0\n2;2,0'],
    ['a footer without the separator', 'second;requests\n0;3\n1;0\n2;2\nTotal: 5 requests'],
    ['spaces', 'second  requests\n0  3\n1  0\n2  2'],
    ['a Markdown table', '| second | requests |\n|---|---|\n| 0 | 3 |\n| 1 | 0 |\n| 2 | 2 |'],
    ['swapped columns after row numbers', ',count,time_ms\n0,3,5000\n1,0,6000\n2,2,7000'],
    ['microseconds', 'time (µs),requests\n0,3\n1000000,0\n2000000,2'],
    ['a further column', 'second,latency,requests\n0,9,3\n1,9,0\n2,9,2'],
    [
      'several time zones',
      'time,n\n2026-01-05T10:00:00Z,3\n2026-01-05T11:00:01+01:00,0\n2026-01-05T05:00:02-0500,2',
    ],
    [
      'American dates over noon',
      'time,n\n1/5/2026 11:59:59 AM,3\n1/5/2026 12:00:00 PM,0\n1/5/2026 12:00:01 PM,2',
    ],
    [
      'date and time apart, over midnight',
      'date;time;n\n31.01.2026;23:59:59;3\n01.02.2026;00:00:00;0\n01.02.2026;00:00:01;2',
    ],
    [
      'named months',
      'time,n\n"Jan 5, 2026 10:00:00",3\n"Jan 5, 2026 10:00:01",0\n"Jan 5, 2026 10:00:02",2',
    ],
    [
      "Grafana's milliseconds and units",
      `"Time","shop"\n${T}000,3 req/s\n${T + 1}000,0 req/s\n${T + 2}000,2 req/s`,
    ],
    ['one timestamp per request', `${T}.1\n${T + 2}.5\n${T}.9\n${T}.9\n${T + 2}`],
    [
      'a log with other measures',
      'TIMESTAMP,status,ContextTokens\n0.5,200,7\n0.6,200,8\n0.9,503,9\n2,200,9\n2.1,200,1',
    ],
    [
      'an access log',
      [0, 0, 0, 2, 2]
        .map((s) => `::1 - - [05/Jan/2026:10:00:0${s} -0700] "GET /a,b" 200 51`)
        .join('\n'),
    ],
  ])('%s', (_, text) => expect(read(text)).toEqual([3, 0, 2]));
});

test.each<[string, string, number[], TraceOptions?]>([
  ['counts are spread over their step', 'time,count\n0,4\n2,2\n6,2', [2, 2, 1, 1, 0, 0, 1, 1]],
  [
    'counts off any beat stay in their second',
    'second,requests\n0,4\n2,2\n5,1',
    [4, 0, 2, 0, 0, 1],
  ],
  [
    'a sample may be a little late',
    'time,count\n0,20\n2,20\n4.1,19\n6,20',
    [10, 10, 10, 9, 10, 10, 10, 10],
  ],
  ['rates last for their step', 'Time,sum(rate(x_total[1m]))\n0,4\n2,2', [4, 4, 2, 2]],
  ['a heading may be a comment', '# time,rps\n0,4\n2,2', [4, 4, 2, 2]],
  ['increases are counts', 'Time,increase(x_total[2s])\n0,3.9\n2,2.1', [2, 2, 1, 1]],
  ['fractions carry over', 'Time,Value\n0,0.25\n4,0.25', [0, 1, 0, 0, 0, 1, 0, 0]],
  ['requests per minute are a rate', 'time,requests per minute\n0,120\n2,60', [2, 2, 1, 1]],
  ['Grafana abbreviates thousands', 'Time,a\n0,1.2K req/s\n1,950 req/s', [1200, 950]],
  ['one clear number settles a column', 'second;requests\n0;1.234\n1;2,0', [1234, 2]],
  [
    'series that come and go are summed',
    prometheus([{ pod: 'a' }, ['1', '2']], [{ pod: 'b' }, [undefined, '5', '3']]),
    [1, 1, 7, 7, 3, 3],
  ],
  [
    'a counter restarts from 0',
    prometheus([{ __name__: 'x_total' }, ['100', '106', '4']]),
    [3, 3, 2, 2],
  ],
  [
    '--series picks by label',
    prometheus([{ pod: 'a' }, ['1', '1']], [{ pod: 'b' }, ['5', '3']]),
    [5, 5, 3, 3],
    { series: 'pod=b' },
  ],
  ['--series all sums columns', 'Time,a,b\n0,1,2\n1,,4', [3, 4], { series: 'all' }],
  ['--values', 'Time,Value\n0,4\n2,2', [4, 4, 2, 2], { values: 'rate' }],
  [
    '--gaps hold',
    prometheus([{}, ['1', '2', undefined, 'NaN', '3']]),
    [1, 1, 2, 2, 2, 2, 2, 2, 3, 3],
    { gaps: 'hold' },
  ],
  ['--gaps zero', 'second,requests\n0,1\n1,\n2,3', [1, 0, 3], { gaps: 'zero' }],
  ['--step', 'second,requests\n0,4\n3,2', [4, 0, 0, 2], { stepMs: 1000 }],
  ['--decimal', 'second;requests\n0;1.234', [1234], { decimal: ',' }],
  ['--time-unit', 'time,n\n46027.4166666667,3\n46027.4166782407,2', [3, 2], { timeUnit: 'd' }],
])('%s', (_, text, requests, options) => expect(read(text, options)).toEqual(requests));

test('--date-order decides between a day and a month', () => {
  const text = 'time,n\n01/02/2026 00:00:00,1\n02/02/2026 00:00:00,1';
  expect(refusal(text)).toMatch(/^3: .*--date-order/);
  expect(read(text, { dateOrder: 'dmy' })).toHaveLength(2 * 86_400);
  expect(() => read(text, { dateOrder: 'mdy' })).toThrow('the limit is 14');
});

const growing = Array.from({ length: 12 }, (_, i) => String(5000 + 10 * i));

test.each([
  [
    'a word among the counts',
    'second,requests\n\n0,1\n1,five',
    /^4: expected a number, got "five"/,
  ],
  ['a damaged first row', 'second,requests\n#REF!,1\n1,2\n2,2', /^2: expected a time/],
  ['a number in a Windows code page', 'second;n\n0;1\ufffd200\n3;1\ufffd100', /^2: .*UTF-8/],
  ['a negative count', 'second,requests\n0,1\n1,-2', /^3: .*at least 0/],
  ['a blank count', 'second,requests\n0,1\n1,\n2,1', /^3: no value.*--gaps/],
  ['a repeated time', 'second,requests\n0,1\n1,1\n0,1', /^4: the time of line 2 appears again/],
  ['an unquoted decimal comma', 'second,requests\n0,1\n1,1,5\n2,1', /^3: .*more cells/],
  ['an unclear separator', 'second;requests\n0;5\n1;1.234', /^3: .*--decimal/],
  ['an open quotation', 'second,requests\n0,1\n1,"2\n2,3', /^3: a quotation mark/],
  [
    'a date that does not exist',
    'time,n\n2026-02-28 10:00:00,1\n2026-02-30 10:00:00,1',
    /^3: expected a time/,
  ],
  [
    'zones on only some times',
    'time,n\n2026-01-05T10:00:00Z,1\n2026-01-05T10:00:01,1',
    /^3: .*time zone/,
  ],
  ['clock times over midnight', 'time,n\n23:59:59,1\n00:00:00,1', /^3: .*midnight/],
  ['times that a spreadsheet rounded', '1.76761E+09\n1.76761E+09', /^1: .*lost its last digits/],
  ['request times without seconds', '2026-01-05 10:00\n2026-01-05 10:00', /^1: .*--step 1m/],
  ['counts without times', '5\n3\n8\n1', /^1: .*found only one/],
  ['times without their counts', 'second\n0\n1\n2\n3', /^2: .*found only one/],
  ['values of an unknown kind', 'Time,Value\n0,4\n15,2', /^2: the values are 15s apart.*--values/],
  ['several columns', 'Time,a,b\n0,1,2\n1,3,4', /^2: .*"a", "b".*--series/],
  ['a total that is none', 'time,x_total\n0,5\n1,2\n2,6\n3,1', /^2: .*often fall/],
  [
    'a mistyped time',
    `time,n\n${T},1\n${T + 1},1\n${T + 2},1\n${T + 9e6},1`,
    /^5: the trace spans 105 days/,
  ],
  ['an absurd load', 'second,requests\n0,1e12', /^2: more than the limit/],
  [
    'a hole in a rate',
    prometheus([{}, ['1', '1', undefined, '1']]),
    /no value for 2s after time 1767607202/,
  ],
  ['a summed counter', prometheus([{}, growing]), /running total/],
  ['histogram buckets', prometheus([{ le: '1' }, ['1']], [{ le: '2' }, ['1']]), /may not add up/],
  ['an infinite sample', prometheus([{}, ['1', '+Inf']]), /series 1, sample 2/],
  ['an instant query', '{"data":{"result":[{"value":[1,"2"]}]}}', /query_range/],
  ['a failed query', '{"status":"error","error":"bad step"}', /bad step/],
])('refuses %s', (_, text, message) => expect(refusal(text)).toMatch(message));

test('any order and separator of rows gives the same trace', () => {
  const counts = fc.array(fc.nat(999), { minLength: 2, maxLength: 9 });
  const shuffled = counts.chain((all) =>
    fc.tuple(fc.constant(all), fc.shuffledSubarray([...all.entries()], { minLength: all.length })),
  );
  fc.assert(
    fc.property(shuffled, fc.constantFrom(',', ';', '\t', '|', ' ', ', '), ([all, rows], mark) => {
      const text = [['second', 'requests'], ...rows].map((row) => row.join(mark)).join('\n');
      expect(read(text)).toEqual(all);
    }),
    { seed: 1 },
  );
});

test('a damaged file gives whole counts or a message, never a crash', () => {
  const samples = fc.constantFrom(
    'second,requests\n0,3\n1,0\n2,2\n',
    '"Time";"rps"\n2026-01-05 10:00:00;1,5\n2026-01-05 10:00:15;2\n',
    prometheus([{ __name__: 'x_total' }, ['1', '2', '4']]),
  );
  const insert = fc.string({
    unit: fc.constantFrom(...'019.,;:-e"[]{}# \n'.split('')),
    maxLength: 3,
  });
  fc.assert(
    fc.property(samples, fc.nat(150), fc.nat(6), insert, (sample, place, cut, inserted) => {
      const at = place % sample.length;
      const text = sample.slice(0, at) + inserted + sample.slice(at + cut);
      let requests: Float64Array;
      try {
        requests = parseTrace(text).requests;
      } catch (failure) {
        return failure instanceof InputError;
      }
      return (
        requests.length > 0 && requests.every((count) => Number.isInteger(count) && count >= 0)
      );
    }),
    { seed: 1, numRuns: 1500 },
  );
});

test('patterns hold whole requests at the rate that they state', () => {
  for (const name of PATTERN_NAMES) {
    expect(patternTrace(name, 1).requests.every((n) => Number.isInteger(n) && n >= 0)).toBe(true);
  }
  const { requests } = patternTrace('steady', 1);
  expect(requests.reduce((sum, count) => sum + count) / requests.length).toBeCloseTo(200, 0);
});
