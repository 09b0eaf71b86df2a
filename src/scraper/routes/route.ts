import type { PodSet } from '../pod-set.ts';
import type { Connection } from './connection.ts';

/** What a route may know of the round that it serves. */
export interface Progress {
  /** The pods that have answered. */
  readonly heard: ReadonlySet<string>;
  /** The requests that are in flight and not yet overdue. */
  readonly awaited: ReadonlySet<Connection>;
  readonly asked: number;
}

/** A way to reach a revision's pods. It owns its connections. */
export interface Route {
  /** How many distinct pods make a full sample. */
  readonly sampleSize: number;
  readonly reachablePods: number;
  /** How many pods are known not to answer, or cannot be reached by this route. */
  readonly silentPods: number;
  setPods(podSet: PodSet): void;
  /** The connection to ask next, or undefined if none is likely to add a pod now. */
  next(round: Progress): Connection | undefined;
  /** A request has ended. `pod` is the one that answered, or undefined after a failure. */
  release(connection: Connection, pod: string | undefined): void;
  /** Drops every connection. The route can be used again. */
  close(): void;
}
