import type { StatMessage } from '../protocol/stat.ts';

/** An open WebSocket to another replica. */
export interface PeerLink {
  /** Returns false and sends nothing if the link is closed or its send buffer is full. */
  send(messages: readonly StatMessage[]): boolean;
  close(): void;
}

/**
 * Connects to another replica. `host` is the bucket's Service, sent as the Host header to `ip`.
 * Resolves to undefined on a failure, and as soon as the signal aborts.
 */
export type DialPeer = (peer: {
  readonly ip: string;
  readonly host: string;
  readonly signal: AbortSignal;
  readonly onClose: () => void;
}) => Promise<PeerLink | undefined>;
