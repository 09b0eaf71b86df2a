import type { Problem } from './types.ts';

/** Enough to recognise a value, but a pasted file cannot flood a log. Test: "a long value is cut". */
const MAX_SHOWN_CHARS = 100;

export const error = (key: string, message: string): Problem => ({
  severity: 'error',
  key: shorten(key),
  message,
});

export const warning = (key: string, message: string): Problem => ({
  severity: 'warning',
  key: shorten(key),
  message,
});

function shorten(text: string): string {
  return text.length > MAX_SHOWN_CHARS ? `${text.slice(0, MAX_SHOWN_CHARS)}…` : text;
}

/** Escapes control and invisible characters, so that a terminal shows them and does not run them. */
export function printable(text: string): string {
  return text.replace(
    /(?! )[\p{C}\p{Z}]/gu,
    (character) => `\\u${character.codePointAt(0)?.toString(16).padStart(4, '0')}`,
  );
}

export const quote = (text: string): string => printable(JSON.stringify(shorten(text)));

export const expected = (expects: string, raw: string): string =>
  `expected ${expects}, got ${quote(raw)}${unitHint(expects, raw)}`;

function unitHint(expects: string, raw: string): string {
  const lacksUnit = expects.startsWith('a duration') && /^[1-9]\d{0,9}$/.test(raw);
  return lacksUnit ? `; it needs a unit, as in "${raw}s"` : '';
}
