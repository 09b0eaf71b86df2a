import { WebSocket } from 'ws';
import { encodeStatMessages } from '../protocol/wire.ts';
import { hostPort } from '../runtime/address.ts';
import { every, systemClock, type Clock } from '../runtime/clock.ts';
import type { DialPeer, PeerLink } from './peer.ts';

// Past this the peer is behind, and Stats wait in the backlog, where they can expire.
const MAX_UNSENT_BYTES = 2 ** 20; // Test: ws-dialer.test.ts "stops reading"
// A peer sends nothing but pongs and a close frame.
const MAX_PAYLOAD_BYTES = 1024; // Test: ws-dialer.test.ts "a large message"
// A link that misses a pong for a whole period is dead.
const PING_PERIOD_MS = 5000; // Test: ws-dialer.test.ts "a missed pong"

export function createPeerDialer(port: number, clock: Clock = systemClock): DialPeer {
  return ({ ip, host, signal, onClose }) =>
    new Promise((resolve) => {
      // A URL cannot carry the zone of a link-local address.
      const url = `ws://${hostPort(ip, port)}/`;
      if (signal.aborted || !URL.canParse(url)) return resolve(undefined);
      const socket = new WebSocket(url, {
        headers: { host: `${host}:${port}` },
        perMessageDeflate: false,
        maxPayload: MAX_PAYLOAD_BYTES,
      });
      const abort = (): void => socket.terminate();
      signal.addEventListener('abort', abort, { once: true });
      // Every error is followed by a close.
      socket.on('error', () => {});
      socket.on('close', () => {
        signal.removeEventListener('abort', abort);
        resolve(undefined);
      });
      socket.on('open', () => {
        signal.removeEventListener('abort', abort);
        resolve(linkOver(socket, clock, onClose));
      });
    });
}

function linkOver(socket: WebSocket, clock: Clock, onClose: () => void): PeerLink {
  let answered = true;
  const pings = every(clock, PING_PERIOD_MS, () => {
    if (!answered) return socket.terminate();
    answered = false;
    socket.ping();
  });
  socket.on('pong', () => (answered = true));
  socket.on('close', () => {
    pings.cancel();
    onClose();
  });
  return {
    send(messages) {
      if (socket.readyState !== socket.OPEN || socket.bufferedAmount > MAX_UNSENT_BYTES)
        return false;
      socket.send(encodeStatMessages(messages));
      return true;
    },
    // Waiting for a close handshake would hold up an exit, and Knative logs it as an error.
    close: () => socket.terminate(),
  };
}
