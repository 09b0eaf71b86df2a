import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import type { Clock, Timer } from '../../../runtime/clock.ts';

export const LINK_FAULTS = ['throttled', 'too-large', 'protocol', 'not-reading', 'dead'] as const;
export type LinkFault = (typeof LINK_FAULTS)[number];

/** `frames` counts messages, pings and pongs. */
type Usage = Record<'bytes' | 'frames' | 'stats', number>;

export interface LinkOptions {
  readonly clock: Clock;
  readonly perSecond: Readonly<Usage>;
  /** Returns the number of Stats in the message. */
  onMessage(data: Buffer, isBinary: boolean): number;
  /** The bytes held for an unfinished message changed by this much. */
  onBuffered(change: number): void;
  onFault(fault: LinkFault): void;
  onClose(link: Link): void;
}

// All we ever send is pings and pongs, so this much unsent means that the peer is not reading.
const MAX_UNSENT_BYTES = 64 * 1024;
// From RFC 6455: the header of a masked ping or pong, and the close code for a restart.
const CONTROL_HEADER_BYTES = 6;
const SERVICE_RESTART = 1012;

/** One WebSocket from an activator or another replica. */
export class Link {
  /** The bytes held for an unfinished message. */
  buffered = 0;
  readonly #socket: WebSocket;
  readonly #options: LinkOptions;
  #used = { since: -Infinity, bytes: 0, frames: 0, stats: 0 };
  #resume: Timer | undefined;
  #silentChecks = 0;

  constructor(socket: WebSocket, options: LinkOptions) {
    this.#socket = socket;
    this.#options = options;
  }

  start(tcp: Duplex): void {
    const socket = this.#socket;
    const onControlFrame = (data: Buffer): void => {
      this.#setBuffered(Math.max(0, this.buffered - data.length - CONTROL_HEADER_BYTES));
      this.#countUsage('frames', 1);
    };
    tcp.prependListener('data', (chunk: Buffer) => {
      this.#silentChecks = 0;
      this.#countUsage('bytes', chunk.length);
      this.#setBuffered(this.buffered + chunk.length);
    });
    socket.on('pong', onControlFrame).on('ping', (data) => {
      onControlFrame(data);
      if (socket.bufferedAmount > MAX_UNSENT_BYTES) this.#fail('not-reading');
      else socket.pong(data);
    });
    socket.on('message', (data: Buffer, isBinary) => {
      this.#setBuffered(0);
      this.#countUsage('frames', 1);
      this.#countUsage('stats', this.#options.onMessage(data, isBinary));
    });
    // ws has already sent the close frame that says why.
    socket.on('error', (error: NodeJS.ErrnoException) => {
      const tooLarge = error.code === 'WS_ERR_UNSUPPORTED_MESSAGE_LENGTH';
      this.#options.onFault(tooLarge ? 'too-large' : 'protocol');
    });
    socket.on('close', () => {
      this.#resume?.cancel();
      this.#setBuffered(0);
      this.#options.onClose(this);
    });
  }

  /** Called periodically: pings a peer after one silent period, and disconnects it after two. */
  check(): void {
    if (this.#silentChecks === 1) this.#socket.ping();
    if (this.#silentChecks++ === 2) this.#fail('dead');
  }

  /** Tells the peer to reconnect at once. */
  closeForRestart(): void {
    this.#socket.close(SERVICE_RESTART, 'Restarting');
  }

  terminate(): void {
    this.#socket.terminate();
    this.#setBuffered(0);
  }

  #fail(fault: LinkFault): void {
    if (this.#socket.readyState === this.#socket.OPEN) this.#options.onFault(fault);
    this.terminate();
  }

  #setBuffered(bytes: number): void {
    const change = bytes - this.buffered;
    this.buffered = bytes;
    this.#options.onBuffered(change);
  }

  /** Past a rate limit, reading pauses until the current second ends. Nothing is lost. */
  #countUsage(kind: keyof Usage, amount: number): void {
    const { clock, perSecond } = this.#options;
    const now = clock.now();
    if (now >= this.#used.since + 1000) this.#used = { since: now, bytes: 0, frames: 0, stats: 0 };
    this.#used[kind] += amount;
    if (this.#used[kind] <= perSecond[kind] || this.#resume) return;
    this.#options.onFault('throttled');
    this.#socket.pause();
    this.#resume = clock.after(this.#used.since + 1000 - now, () => {
      this.#resume = undefined;
      this.#socket.resume();
    });
  }
}
