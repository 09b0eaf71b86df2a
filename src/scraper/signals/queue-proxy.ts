import { isPlausible } from '../../protocol/stat.ts';
import { decodeStat } from '../../protocol/wire.ts';
import { failure } from '../failure.ts';
import type { Signal } from './signal.ts';

const PROTOBUF = 'application/protobuf';

/** The concurrency and request rate that Knative's queue-proxy reports. */
export const QUEUE_PROXY: Signal = {
  // A Stat takes at most 336 bytes. The rest is room for new fields and for a proxy's error text.
  request: { path: '/metrics', accept: PROTOBUF, maxBytes: 4096 },
  answerName: 'a Stat',
  read(body, contentType) {
    if (contentType !== PROTOBUF) return failure('content-type', `the answer is not ${PROTOBUF}`);
    const stat = decodeStat(body);
    // An empty body is a valid message of zeros, and would read as an idle pod.
    if (!stat?.podName) return failure('malformed', 'the answer is not a complete Stat');
    if (isPlausible(stat)) return stat;
    return failure('implausible', 'the Stat holds a negative, non-finite or absurd figure');
  },
};
