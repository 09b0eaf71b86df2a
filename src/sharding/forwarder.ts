import type { AddressLedger } from '../cardinality/ledger.ts';
import type { StatMessage } from '../protocol/stat.ts';
import { Alarm } from '../runtime/alarm.ts';
import { backoffMs } from '../runtime/backoff.ts';
import type { Resolver, Runtime } from '../runtime/runtime.ts';
import { Backlog, type ForwardCounter } from './backlog.ts';
import { parseHolder } from './lease.ts';
import type { DialPeer, PeerLink } from './peer.ts';

export interface ForwarderOptions {
  /** The full name of the bucket's Service. */
  readonly host: string;
  readonly dialPeer: DialPeer;
  readonly resolver: Resolver;
  readonly ledger: Pick<AddressLedger, 'note'>;
  readonly outcomes: ForwardCounter;
}

// As in Knative, dial the bucket's Service if the holder's pod has not answered in this time.
const FIRST_DIAL_TIMEOUT_MS = 500; // Test: forwarding.test.ts "does not answer in 500 ms"
// For every later dial: the activator's own handshake timeout.
const DIAL_TIMEOUT_MS = 3000; // Test: forwarding.test.ts "a dial that hangs"
const RETRY = { firstMs: 250, maxMs: 2000 }; // Test: forwarding.test.ts "a dial that hangs"
// Stats in one WebSocket message, which stays well under the receiver's size limit.
const MAX_BATCH = 2000; // Test: forwarding.test.ts "a large backlog"
// The least time between sends. Two replicas that each take the other for the holder would
// otherwise pass Stats back and forth in a tight loop.
const MIN_GAP_MS = 10; // Test: forwarding.test.ts "keeps sending back"

/** The connection state for one holder. It is replaced when the holder changes. */
interface Route {
  readonly holder: string;
  link: PeerLink | undefined;
  dialling: AbortController | undefined;
  failures: number;
}

/** Passes one bucket's Stats to its holder, and keeps them briefly while there is none. */
export class Forwarder {
  readonly #runtime: Runtime;
  readonly #options: ForwarderOptions;
  readonly #backlog: Backlog;
  readonly #nextFlush: Alarm;
  #route: Route | undefined;
  #sentAt = -Infinity;

  constructor(runtime: Runtime, options: ForwarderOptions) {
    this.#runtime = runtime;
    this.#options = options;
    this.#backlog = new Backlog(runtime.clock, options.outcomes);
    this.#nextFlush = new Alarm(runtime.clock, () => this.#flush());
  }

  get waiting(): number {
    return this.#backlog.size;
  }

  /** Without a holder, Stats wait in the backlog. */
  setHolder(holder: string | undefined): void {
    const last = this.#route;
    if (holder === last?.holder) return;
    this.#route = holder
      ? { holder, link: undefined, dialling: undefined, failures: 0 }
      : undefined;
    last?.dialling?.abort();
    last?.link?.close();
    this.#nextFlush.cancel();
    this.#flush();
  }

  forward(messages: readonly StatMessage[]): void {
    this.#backlog.add(messages);
    this.#flush();
  }

  /** Stops forwarding, and returns the Stats that were waiting. */
  drain(): StatMessage[] {
    const messages = this.#backlog.take();
    this.setHolder(undefined);
    this.#nextFlush.cancel();
    return messages;
  }

  #flush(): void {
    const route = this.#route;
    if (this.#nextFlush.isSet || route?.dialling || this.#backlog.size === 0) return;
    const now = this.#runtime.clock.now();
    if (now < this.#sentAt + MIN_GAP_MS) return this.#nextFlush.fireBy(this.#sentAt + MIN_GAP_MS);
    const messages = this.#backlog.take();
    let sent = 0;
    while (sent < messages.length && route?.link?.send(messages.slice(sent, sent + MAX_BATCH))) {
      sent = Math.min(messages.length, sent + MAX_BATCH);
      this.#sentAt = now;
    }
    this.#options.outcomes.add('sent', sent);
    if (sent === messages.length) return;
    this.#backlog.add(messages.slice(sent));
    if (route && !route.link) void this.#connect(route);
    // Without a holder, waking only serves to expire the backlog.
    else this.#nextFlush.fireBy(now + (route ? RETRY.firstMs : RETRY.maxMs));
  }

  async #connect(route: Route): Promise<void> {
    const { clock, log, random } = this.#runtime;
    const { host, resolver } = this.#options;
    const { ip, podName } = parseHolder(route.holder);
    const timeoutMs = route.failures === 0 ? FIRST_DIAL_TIMEOUT_MS : DIAL_TIMEOUT_MS;
    route.dialling = new AbortController();
    let link = ip === undefined ? undefined : await this.#dial(route, ip, timeoutMs);
    if (!link && route === this.#route) {
      const serviceIp = await resolver.resolve(host);
      if (serviceIp !== undefined && route === this.#route) {
        link = await this.#dial(route, serviceIp, DIAL_TIMEOUT_MS);
        if (!link) resolver.forget(host);
      }
    }
    route.dialling = undefined;
    if (route !== this.#route) return link?.close();
    route.link = link;
    if (link) {
      route.failures = 0;
      return this.#flush();
    }
    log.failure('cannot reach the holder of a bucket', host, { holder: podName });
    this.#nextFlush.fireBy(clock.now() + backoffMs(++route.failures, RETRY, random));
  }

  async #dial(route: Route, ip: string, timeoutMs: number): Promise<PeerLink | undefined> {
    const { host, dialPeer, ledger } = this.#options;
    const dialling = (route.dialling = new AbortController());
    const deadline = this.#runtime.clock.after(timeoutMs, () => dialling.abort());
    let closed = false;
    const onClose = (): void => {
      closed = true;
      route.link = undefined;
    };
    ledger.note(host, ip);
    const link = await dialPeer({ ip, host, signal: dialling.signal, onClose });
    deadline.cancel();
    return closed ? undefined : link;
  }
}
