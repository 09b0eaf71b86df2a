// Reports, once a second, the demand of every revision whose requests pass through the activator.
import { WebSocket } from 'ws';
import { encodeStatMessages } from '../../src/protocol/wire.ts';
import type { Fleet } from './fleet.ts';
import { NAMESPACE } from './objects.ts';
import type { Revision } from './revision.ts';

const REPORT_MS = 1000;
const HANDSHAKE_MS = 3000;

export class Activator {
  readonly #fleet: Fleet;
  #socket: WebSocket | undefined;

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
  }

  get connected(): boolean {
    return this.#socket?.readyState === WebSocket.OPEN;
  }

  start(autoscalerIp: string): void {
    setInterval(() => {
      this.#socket ??= new WebSocket(`ws://${autoscalerIp}:8080`, {
        handshakeTimeout: HANDSHAKE_MS,
        perMessageDeflate: false,
      })
        .on('error', () => {}) // `close` follows, and the next beat dials again.
        .on('close', () => (this.#socket = undefined));
      this.report([...this.#fleet.revisions.values()]);
    }, REPORT_MS);
  }

  /** Reports at once, as the activator does for a first request. */
  report(revisions: readonly Revision[]): void {
    const messages = revisions
      .filter((revision) => revision.demand > 0 && revision.proxied)
      .map(({ name, demand }) => ({
        namespace: NAMESPACE,
        name,
        stat: {
          podName: 'activator-0',
          concurrency: demand,
          proxiedConcurrency: 0,
          requests: demand,
          proxiedRequests: 0,
          uptimeSeconds: 0,
          timestamp: 0,
        },
      }));
    if (this.connected && messages.length > 0) this.#socket?.send(encodeStatMessages(messages));
  }
}
