import type { Answer } from './answer.ts';
import type { Line } from './line.ts';
import type { Roster } from './roster.ts';

/** What a route may know of the round that it serves. */
export interface Progress {
  /** The pods that have answered. */
  readonly heard: ReadonlySet<string>;
  /** The requests that are out and not yet overdue. */
  readonly awaited: ReadonlySet<Line>;
  readonly asked: number;
}

/** A way to reach a revision's pods. It owns its connections. */
export interface Route {
  /** How many distinct pods make a full sample. */
  readonly sampleSize: number;
  /** The pods that it has a way to, and how many are known not to answer or are out of its reach. */
  readonly reachablePods: number;
  readonly silentPods: number;
  setRoster(roster: Roster): void;
  /** The connection to ask next, or undefined if none is likely to add a pod now. */
  next(round: Progress): Line | undefined;
  settled(line: Line, answer: Answer): void;
  /** Drops every connection. The route can be used again. */
  close(): void;
}
