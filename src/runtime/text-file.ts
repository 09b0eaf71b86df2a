import { createReadStream } from 'node:fs';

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

/** Reads a file, or standard input for `-`, as text with `\n` line ends and no BOM. */
export async function readTextFile(path: string, maxBytes: number): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of path === '-' ? process.stdin : createReadStream(path)) {
      size += (chunk as Buffer).length;
      if (size > maxBytes) break;
      chunks.push(chunk as Buffer);
    }
  } catch (failure) {
    const { code = '', message } = failure as NodeJS.ErrnoException;
    throw new InputError(READ_FAILURES[code] ?? message);
  }
  if (size > maxBytes) throw new InputError(`larger than the limit of ${maxBytes / 2 ** 20} MiB`);
  return decodeText(Buffer.concat(chunks));
}

export function decodeText(bytes: Buffer): string {
  const start = bytes.toString('hex', 0, 4);
  if (start.startsWith('1f8b')) throw new InputError('this is a gzip file; unpack it first');
  if (start === '504b0304') {
    throw new InputError('this is a zip archive or a spreadsheet; unpack it, or save it as text');
  }
  const text = decode(bytes, start);
  if (text.includes('\0')) throw new InputError('this is not UTF-8 or UTF-16 text');
  // Files joined with `cat` keep the BOM of each part.
  return text.replace(/\r{0,2}\n|\r/g, '\n').replace(/^\ufeff+/gm, '');
}

function decode(bytes: Buffer, start: string): string {
  // Without a BOM, UTF-16 shows in the zero half of its first two characters.
  if (/^(fffe|..00..00)/.test(start)) return new TextDecoder('utf-16le').decode(bytes);
  if (/^(feff|00..00..)/.test(start)) return new TextDecoder('utf-16be').decode(bytes);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    return bytes.toString('latin1'); // A Windows code page; what we read in it is ASCII anyway.
  }
}
