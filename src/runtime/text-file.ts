import { createReadStream } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { readUpTo } from './read-up-to.ts';

/** Something is wrong with what the user gave us. The message is meant for them. */
export class InputError extends Error {
  readonly line: number | undefined;

  constructor(message: string, line?: number) {
    super(message);
    this.line = line;
  }
}

const READ_FAILURES: Readonly<Record<string, string>> = {
  ENOENT: 'no such file',
  EISDIR: 'this is a folder; name the files in it',
  EACCES: 'permission denied',
};

/** Reads a file, or standard input for `-`, as text with `\n` line ends. */
export async function readTextFile(path: string, maxBytes: number): Promise<string> {
  const stream = path === '-' ? process.stdin : createReadStream(path);
  const bytes = await readUpTo(stream, maxBytes).catch((failure: NodeJS.ErrnoException) => {
    throw new InputError(READ_FAILURES[failure.code ?? ''] ?? failure.message);
  });
  if (!bytes) throw new InputError(`larger than the limit of ${maxBytes / 2 ** 20} MiB`);
  return decodeText(bytes);
}

/** Reads UTF-8, or the encoding that a byte-order mark names. */
export function decodeText(bytes: Buffer): string {
  const text = legacyHookDecode(bytes, 'utf-8');
  if (text.includes('\0')) {
    throw new InputError(
      'this is not text in UTF-8, or in UTF-16 with a byte-order mark; unpack it, or save it as UTF-8',
    );
  }
  // Files joined with `cat` keep the byte-order mark of each part.
  return text.replace(/\r{0,2}\n|\r/g, '\n').replace(/^\ufeff+/gm, '');
}
