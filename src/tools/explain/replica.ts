// A client for the status API of one replica, and its implementation for `--url`.
import { messageOf } from '../../runtime/log.ts';
import type { ErrorBody } from '../../status/answers.ts';

/** A failure that the user can act on. Its lines are printed without a stack trace. */
export class ExplainError extends Error {
  readonly lines: readonly string[];

  constructor(...lines: string[]) {
    super(lines.join(' '));
    this.lines = lines;
  }
}

export interface Reply {
  readonly status: number;
  readonly body: string;
}

export interface Replica {
  /** `path` is relative to the metrics port. Rejects with an ExplainError if nothing answers. */
  get(path: string): Promise<Reply>;
  /** The error for an answer that is not from tidegate's status API. */
  unexpected(reply: Reply): ExplainError;
}

/** The list of 5,000 revisions takes a fraction of this, even through a slow tunnel. */
export const DEADLINE_MS = 20_000;
/** Room for 100,000 revisions. */
export const MAX_REPLY_BYTES = 32 * 2 ** 20;
const MAX_QUOTE_LENGTH = 300;

/** Undefined for anything but a JSON object. */
export function jsonObjectOf({ body }: Reply): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(body);
    return value instanceof Object ? (value as Record<string, unknown>) : undefined;
  } catch {
    return undefined;
  }
}

/** A reply's HTTP status, and the error message in its body from tidegate or the API server. */
export function describeReply(reply: Reply): string {
  const object: (Partial<ErrorBody> & { message?: unknown }) | undefined = jsonObjectOf(reply);
  const message = object?.error ?? object?.message;
  const quote = typeof message === 'string' ? `: ${message.slice(0, MAX_QUOTE_LENGTH)}` : '';
  return `HTTP ${reply.status}${quote}`;
}

function baseOf(address: string): URL {
  const text = address.includes('://') ? address : `http://${address}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new ExplainError(`--url: expected an http(s) address, found "${address}".`);
  }
  if (url.username || url.password) throw new ExplainError('--url cannot carry credentials.');
  return new URL(`${url.origin}${url.pathname.replace(/\/*$/, '/')}`);
}

async function readBody({ body }: Response): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body ?? []) {
    bytes += chunk.length;
    if (bytes > MAX_REPLY_BYTES) throw new Error('the answer is too large');
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

export function replicaAt(address: string): Replica {
  const base = baseOf(address);
  return {
    async get(path) {
      try {
        const signal = AbortSignal.timeout(DEADLINE_MS);
        const response = await fetch(new URL(path, base), { signal, redirect: 'manual' });
        return { status: response.status, body: await readBody(response) };
      } catch (error) {
        // fetch hides the reason in `cause`. With several addresses tried, only its code is set.
        const cause = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
        throw new ExplainError(`Cannot read ${base.href}: ${messageOf(cause) || cause.code}.`);
      }
    },
    unexpected: (reply) =>
      new ExplainError(
        `${base.href} did not answer with tidegate's status (${describeReply(reply)}).`,
        '--url takes the address of the status page, on the metrics port (9090 by default).',
      ),
  };
}
