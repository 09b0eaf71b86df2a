import { isPlausible, type Stat } from '../../protocol/stat.ts';
import { decodeStat } from '../../protocol/wire.ts';
import type { ScrapeReply } from '../transport.ts';

/** Every way in which a scrape can fail. No message quotes what the other side sent. */
const MESSAGES = {
  dns: 'the name of the private Service does not resolve',
  refused: 'could not connect',
  reset: 'the connection closed before the answer was complete',
  timeout: 'no answer in time',
  status: 'an HTTP error',
  'not-http': 'the answer is not HTTP',
  'too-large': 'the answer is too large to be a Stat',
  'content-type': 'the answer is not application/protobuf',
  malformed: 'the answer is not a complete Stat',
  implausible: 'the Stat holds a negative, non-finite or absurd figure',
  'unknown-pod': 'the answer came from a pod that is not a ready pod of this revision',
  overloaded: 'too many scrapes are in flight',
} as const;

export type Cause = keyof typeof MESSAGES;
export const CAUSES = Object.keys(MESSAGES) as Cause[];

export interface Failure {
  readonly ok: false;
  readonly cause: Cause;
  readonly message: string;
}

export type Answer = { readonly ok: true; readonly stat: Stat } | Failure;

export const failure = (cause: Cause, message: string = MESSAGES[cause]): Failure => ({
  ok: false,
  cause,
  message,
});

export function readAnswer(reply: ScrapeReply): Answer {
  if (reply.kind === 'error') return failure(reply.cause);
  if (reply.status < 200 || reply.status > 299) return failure('status', `HTTP ${reply.status}`);
  if (reply.contentType !== 'application/protobuf') return failure('content-type');
  const stat = decodeStat(reply.body);
  // An empty body is a valid message of zeros, and would read as an idle pod.
  if (!stat || stat.podName === '') return failure('malformed');
  return isPlausible(stat) ? { ok: true, stat } : failure('implausible');
}
