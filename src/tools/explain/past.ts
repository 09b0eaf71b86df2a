// `--at` and `--since`: times as people type them, and the record as text.
import { InvalidArgumentError } from 'commander';
import { goDurationMs } from '../../config/go-values.ts';
import { printable } from '../../config/problems.ts';
import type { Decision } from '../../controller/snapshot.ts';
import type { Explanation, Recorded } from '../../status/answers.ts';
import { explainDecision, UNITS, wantedOf } from '../../status/decision-words.ts';
import { amount } from '../../status/words.ts';
import { textTable } from '../table.ts';

/** `at` is a moment. `sinceMs` counts back from the replica's own clock. */
export type Past = { readonly at: number } | { readonly sinceMs: number };

const TIME =
  /^(?:(\d{4}-\d\d-\d\d)[T ])?(\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)? ?(Z|UTC|[+-]\d\d:?\d\d)?$/i;
const DAY_MS = 86_400_000;
const pad = (number: number | string): string => String(number).padStart(2, '0');

/** Without a zone the time is local, and without a date it is the latest such time that has passed. */
export function parseTime(text: string, now = Date.now()): number {
  const [match, date, hour = '', minute, second = '00', fraction = '', zone = ''] =
    TIME.exec(text.trim()) ?? [];
  const offset = /^[a-z]/i.test(zone) ? 'Z' : zone.replace(/(\d\d)(\d\d)$/, '$1:$2');
  // Another zone's date may be a day ahead of the local one, or two behind.
  const days = date ? [date] : [1, 0, -1, -2].map((days) => dateOf(now, days));
  const times = days.map((day) =>
    Date.parse(`${day}T${pad(hour)}:${minute}:${second}${fraction}${offset}`),
  );
  // Date.parse would take 30 February for 2 March.
  const isReal = !date || new Date(`${date}T00:00Z`).getUTCDate() === Number(date.slice(8));
  if (!match || !isReal || times.some(Number.isNaN)) {
    throw new InvalidArgumentError(
      'Expected a time such as 03:00, 03:00Z or "2030-01-31 03:00:20".',
    );
  }
  const time = times.find((candidate) => candidate <= now);
  if (time === undefined) throw new InvalidArgumentError('That time is still to come.');
  return time;
}

export function parseSince(text: string): number {
  const ms = text === '1d' ? DAY_MS : goDurationMs(text);
  if (ms !== undefined && ms > 0) return ms;
  throw new InvalidArgumentError(
    'Expected a duration such as 90s, 30m or 2h. The record goes back 1d.',
  );
}

function dateOf(time: number, daysLater = 0): string {
  const date = new Date(time);
  date.setDate(date.getDate() + daysLater);
  return `${date.getFullYear()}-${pad(date.getMonth() + 1)}-${pad(date.getDate())}`;
}

const localTime = (time: number): string =>
  `${dateOf(time)} ${new Date(time).toTimeString().slice(0, 8)}`;

function zoneAt(time: number): string {
  const offset = new Date(time).toTimeString().slice(12, 17);
  return offset === '+0000' ? 'UTC' : offset;
}

const zonedTime = (time: number): string => `${localTime(time)} ${zoneAt(time)}`;

export function explainAt({ key, decisions, shadow }: Recorded, at: number): Explanation {
  const [decision, next] = decisions;
  const asked = zonedTime(at);
  if (decision && decision.at <= at) {
    const times = { asked, from: localTime(decision.at), until: next && localTime(next.at) };
    return explainDecision(key, decision, times, shadow);
  }
  const start = decision ? `It begins at ${localTime(decision.at)}. ` : '';
  const text = `${start}It goes back a day, and is lost with the replica that keeps it.`;
  return { headline: `At ${asked}, ${key} has no record.`, lines: [{ label: 'Record', text }] };
}

function cellsOf(decision: Decision): string[] {
  const { at, reason, count, replicas, ready, load, stable, panic, target, need } = decision;
  if (!reason)
    return [localTime(at), ...Array<string>(8).fill('-'), 'deleted, or with another replica'];
  const figures = [replicas, ready, load, stable, panic, target].map(amount);
  const why = count > 1 ? `${reason} (the peak of ${count} decisions)` : reason;
  const sized = amount(need?.load) + (need?.queued ? ` + ${amount(need.queued)} queued` : '');
  return [localTime(at), wantedOf(decision), ...figures, sized, why];
}

export function tableSince({ key, decisions, now, shadow }: Recorded, sinceMs: number): string[] {
  const titles = [`TIME (${zoneAt(now)})`, ...(shadow ? ['TIDEGATE', 'LIVE'] : ['WANTED', 'HAD'])];
  titles.push('READY', 'LOAD', 'STABLE', 'PANIC', 'TARGET', 'SIZED FOR', 'REASON');
  const start = decisions[0]?.at ?? now;
  const note = start > now - sinceMs ? ` has no record before ${localTime(start)}.` : '';
  const rows = decisions.map((decision) => cellsOf(decision).map(printable));
  const units = new Set(decisions.flatMap(({ reason, unit }) => (reason ? UNITS[unit] : [])));
  const legend = `Loads are ${[...units].join(', then ')}. SIZED FOR is the policy's own estimate.`;
  return [`${key}${note}`, ...textTable([titles, ...rows]), ...(units.size > 0 ? [legend] : [])];
}
