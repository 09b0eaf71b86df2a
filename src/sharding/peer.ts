import type { StatMessage } from '../protocol/stat.ts';

/** An open WebSocket to another replica. */
export interface PeerLink {
  /** False if the link is closed or too far behind; nothing was sent then. */
  send(messages: readonly StatMessage[]): boolean;
  close(): void;
}

/**
 * The wire to other replicas. `host` is the bucket's Service, whatever `ip` is dialled.
 * Resolves to undefined on a failure, and as soon as the signal aborts.
 */
export type DialPeer = (peer: {
  readonly ip: string;
  readonly host: string;
  readonly signal: AbortSignal;
  readonly onClose: () => void;
}) => Promise<PeerLink | undefined>;
