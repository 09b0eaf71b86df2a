import type { Traffic } from '../../protocol/stat.ts';
import type { Failure } from '../failure.ts';
import type { Endpoint } from '../transport.ts';

/** One pod's load. The pod must name itself, since a Service or a sidecar may pick any pod. */
export interface PodStat extends Traffic {
  readonly podName: string;
}

/** A source of load figures: what to ask a pod, and how to read its answer. */
export interface Signal {
  readonly request: Endpoint;
  /** What a good answer is called in failure messages, such as "a Stat". */
  readonly answerName: string;
  /** Reads a 2xx response. It must not throw, whatever the body holds. */
  read(body: Uint8Array, contentType: string): PodStat | Failure;
}
