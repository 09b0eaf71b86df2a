import type { Problem } from './types.ts';

/** Enough to recognise a value or a key, while a pasted file cannot flood a log. */
const MAX_SHOWN = 100;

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
  return text.length > MAX_SHOWN ? `${text.slice(0, MAX_SHOWN)}…` : text;
}

/** Spells out control and invisible characters, so that they neither act nor hide. */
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
  const bare = expects.startsWith('a duration') && /^[1-9]\d{0,9}$/.test(raw);
  return bare ? `; it needs a unit, as in "${raw}s"` : '';
}
