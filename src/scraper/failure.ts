/** Every way in which a scrape can fail. No message may quote what the other side sent. */
const MESSAGES = {
  dns: 'the name of the private Service does not resolve',
  refused: 'could not connect',
  reset: 'the connection closed before the answer was complete',
  timeout: 'no answer in time',
  status: 'an HTTP error',
  'not-http': 'the answer is not HTTP',
  'too-large': 'the answer is too large',
  'content-type': 'the answer has the wrong content type',
  malformed: 'the answer cannot be parsed',
  implausible: 'the answer holds a negative, non-finite or absurd figure',
  'unknown-pod': 'the answer came from a pod that is not a ready pod of this revision',
  overloaded: 'too many scrapes are in flight',
} as const;

export type Cause = keyof typeof MESSAGES;
export const CAUSES = Object.keys(MESSAGES) as Cause[];
export type Failure = { readonly ok: false; readonly cause: Cause; readonly message: string };

export function failure(cause: Cause, message: string = MESSAGES[cause]): Failure {
  return { ok: false, cause, message };
}
