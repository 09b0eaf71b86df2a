import type { Answer } from '../signals/signal.ts';
import type { Connection } from './connection.ts';
import type { PodSet } from '../pod-set.ts';

/** What a route may know of the round that it serves. */
export interface Progress {
  /** The pods that have answered. */
  readonly heard: ReadonlySet<string>;
  /** The requests that are out and not yet overdue. */
  readonly awaited: ReadonlySet<Connection>;
  readonly asked: number;
}

/** A way to reach a revision's pods. It owns its connections. */
export interface Route {
  /** How many distinct pods make a full sample. */
  readonly sampleSize: number;
  /** The pods that it has a way to, and how many are known not to answer or are out of its reach. */
  readonly reachablePods: number;
  readonly silentPods: number;
  setPods(podSet: PodSet): void;
  /** The connection to ask next, or undefined if none is likely to add a pod now. */
  next(round: Progress): Connection | undefined;
  settled(connection: Connection, answer: Answer): void;
  /** Drops every connection. The route can be used again. */
  close(): void;
}
