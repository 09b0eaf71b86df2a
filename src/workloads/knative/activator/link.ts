import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import type { Clock, Timer } from '../../../runtime/clock.ts';

export const LINK_FAULTS = ['throttled', 'too-large', 'protocol', 'not-reading', 'dead'] as const;
export type LinkFault = (typeof LINK_FAULTS)[number];

export interface Allowance {
  readonly bytes: number;
  /** Messages, pings and pongs. */
  readonly frames: number;
  readonly stats: number;
}

export interface LinkOwner {
  readonly clock: Clock;
  readonly perSecond: Allowance;
  /** Returns the number of Stats in the message. */
  onMessage(data: Buffer, isBinary: boolean): number;
  /** The bytes held for an unfinished message changed by this much. */
  onBuffered(change: number): void;
  onFault(fault: LinkFault): void;
  onClose(link: Link): void;
}

// All we ever send is pings and pongs, so this much unsent means that nobody reads them.
const MAX_UNSENT_BYTES = 64 * 1024;
const CONTROL_HEADER_BYTES = 6;
const SERVICE_RESTART = 1012;

/** One WebSocket from an activator or another replica. */
export class Link {
  readonly #socket: WebSocket;
  readonly #owner: LinkOwner;
  #used = { since: -Infinity, bytes: 0, frames: 0, stats: 0 };
  #resume: Timer | undefined;
  #buffered = 0;
  #silentChecks = 0;

  constructor(socket: WebSocket, owner: LinkOwner) {
    this.#socket = socket;
    this.#owner = owner;
  }

  get buffered(): number {
    return this.#buffered;
  }

  start(wire: Duplex): void {
    const socket = this.#socket;
    const control = (data: Buffer): void => {
      this.#setBuffered(Math.max(0, this.#buffered - data.length - CONTROL_HEADER_BYTES));
      this.#spend('frames', 1);
    };
    wire.prependListener('data', (chunk: Buffer) => {
      this.#silentChecks = 0;
      this.#spend('bytes', chunk.length);
      this.#setBuffered(this.#buffered + chunk.length);
    });
    socket.on('pong', control).on('ping', (data) => {
      control(data);
      if (socket.bufferedAmount > MAX_UNSENT_BYTES) this.#fail('not-reading');
      else socket.pong(data);
    });
    socket.on('message', (data: Buffer, isBinary) => {
      this.#setBuffered(0);
      this.#spend('frames', 1);
      this.#spend('stats', this.#owner.onMessage(data, isBinary));
    });
    // ws has already sent the close frame that says why.
    socket.on('error', (error: NodeJS.ErrnoException) => {
      const tooLarge = error.code === 'WS_ERR_UNSUPPORTED_MESSAGE_LENGTH';
      this.#owner.onFault(tooLarge ? 'too-large' : 'protocol');
    });
    socket.on('close', () => {
      this.#resume?.cancel();
      this.#setBuffered(0);
      this.#owner.onClose(this);
    });
  }

  /** Called periodically: a peer that was silent for one period is pinged, after two it is cut. */
  check(): void {
    if (this.#silentChecks === 1) this.#socket.ping();
    if (this.#silentChecks++ === 2) this.#fail('dead');
  }

  /** Tells the peer to reconnect at once. */
  sayGoodbye(): void {
    this.#socket.close(SERVICE_RESTART, 'Restarting');
  }

  cut(): void {
    this.#socket.terminate();
    this.#setBuffered(0);
  }

  #fail(fault: LinkFault): void {
    if (this.#socket.readyState === this.#socket.OPEN) this.#owner.onFault(fault);
    this.cut();
  }

  #setBuffered(bytes: number): void {
    const change = bytes - this.#buffered;
    this.#buffered = bytes;
    this.#owner.onBuffered(change);
  }

  /** Past its allowance a peer is not read until its second is over. Nothing is lost. */
  #spend(kind: keyof Allowance, amount: number): void {
    const { clock, perSecond } = this.#owner;
    const now = clock.now();
    if (now >= this.#used.since + 1000) this.#used = { since: now, bytes: 0, frames: 0, stats: 0 };
    this.#used[kind] += amount;
    if (this.#used[kind] <= perSecond[kind] || this.#resume) return;
    this.#owner.onFault('throttled');
    this.#socket.pause();
    this.#resume = clock.after(this.#used.since + 1000 - now, () => {
      this.#resume = undefined;
      this.#socket.resume();
    });
  }
}
