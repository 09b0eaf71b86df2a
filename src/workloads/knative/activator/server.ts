import { createServer, STATUS_CODES, type IncomingMessage, type Server } from 'node:http';
import type { ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { WebSocketServer } from 'ws';
import type { StatMessage } from '../../../protocol/stat.ts';
import { decodeStatMessages } from '../../../protocol/wire.ts';
import { every, type Timer, wallTime } from '../../../runtime/clock.ts';
import { answerHealth, listen, type Health } from '../../../runtime/listen.ts';
import { messageOf } from '../../../runtime/log.ts';
import type { Counter, LabelledCounter } from '../../../runtime/metrics.ts';
import type { Runtime } from '../../../runtime/runtime.ts';
import { admit, STAT_FAULTS } from './intake.ts';
import { Link, LINK_FAULTS, type LinkOptions } from './link.ts';

const MIB = 2 ** 20;

export const STATS_LIMITS = {
  // An entry takes about 100 bytes, so this is one report on some 40,000 busy revisions.
  messageBytes: 4 * MIB,
  // Knative runs at most 20 activators unless told otherwise.
  links: 1000,
  // Unfinished messages of all links together.
  bufferedBytes: 64 * MIB,
  // For each link. When many revisions wake at once, every revision gets a message of its own.
  perSecond: { bytes: 8 * MIB, frames: 10_000, stats: 100_000 },
};

export interface StatsServerOptions {
  readonly health: Health;
  holdsBucket(name: string): boolean;
  /** Gets only valid Stats, each with a timestamp. */
  onStats(messages: StatMessage[]): void;
  /** Answers another replica's status page. False for any other request. */
  answerPeer?(request: IncomingMessage, response: ServerResponse): boolean;
  readonly limits?: typeof STATS_LIMITS;
}

// Activators ping every 3.3 s, so a live one is never silent for this long.
const CHECK_PERIOD_MS = 15_000;
// For a client that connects and then sends no whole request.
const REQUEST_TIMEOUT_MS = 10_000;
// How long peers get to answer our close frame. All of shutdown has 5 s.
const CLOSE_TIMEOUT_MS = 1000;

const DROPS = ['text', 'undecodable', ...STAT_FAULTS] as const;
const FAULTS = [...LINK_FAULTS, 'too-many', 'buffer-full', 'wrong-door', 'cross-origin'] as const;

const isKubeletProbe = ({ headers }: IncomingMessage): boolean =>
  Boolean(headers['user-agent']?.startsWith('kube-probe/') || headers['k-kubelet-probe']);

/** A web page must not be able to send Stats through somebody's port-forward. */
const isCrossOrigin = ({ headers: { origin, host } }: IncomingMessage): boolean =>
  origin !== undefined && !(URL.canParse(origin) && new URL(origin).host === host);

/** Port 8080: the WebSocket for activators and other replicas, and the kubelet's probes. */
export class StatsServer {
  readonly #runtime: Runtime;
  readonly #options: StatsServerOptions;
  readonly #limits: typeof STATS_LIMITS;
  readonly #http: Server;
  readonly #webSockets: WebSocketServer;
  readonly #links = new Set<Link>();
  readonly #received: Counter;
  readonly #dropped: LabelledCounter<(typeof DROPS)[number]>;
  readonly #faults: LabelledCounter<(typeof FAULTS)[number]>;
  #bufferedBytes = 0;
  #checks: Timer | undefined;

  constructor(runtime: Runtime, options: StatsServerOptions) {
    this.#runtime = runtime;
    this.#options = options;
    this.#limits = options.limits ?? STATS_LIMITS;
    const { metrics } = runtime;
    this.#received = metrics.counter({
      name: 'tidegate_stats_received_total',
      help: 'Valid Stats from activators and other replicas.',
    });
    this.#dropped = metrics.counterBy({
      name: 'tidegate_stats_dropped_total',
      help: 'Invalid Stats, and whole messages that were text or undecodable.',
      label: 'reason',
      values: DROPS,
    });
    this.#faults = metrics.counterBy({
      name: 'tidegate_stats_link_faults_total',
      help: 'Times a connection to the stats port was refused, slowed down or cut.',
      label: 'reason',
      values: FAULTS,
    });
    metrics.gauge(
      { name: 'tidegate_stats_links', help: 'Open WebSockets from activators and other replicas.' },
      () => this.connections,
    );
    this.#webSockets = new WebSocketServer({
      noServer: true,
      clientTracking: false,
      // ws would disconnect a peer that does not read its pongs without telling us.
      autoPong: false,
      // ws also closes a link whose message has over 16,384 fragments.
      maxPayload: this.#limits.messageBytes,
      // Each wake-up is a message. At one a turn, a storm would wait behind its own first results.
      allowSynchronousEvents: true,
    });
    this.#http = this.#createServer();
  }

  get connections(): number {
    return this.#links.size;
  }

  async listen(host: string | undefined, port: number): Promise<number> {
    const bound = await listen(this.#http, host, port);
    this.#http.on('error', (error) => {
      this.#runtime.log.failure('cannot accept a connection', 'stats', { cause: error.message });
    });
    return bound;
  }

  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#http.close(resolve));
    this.#webSockets.close();
    this.#http.closeAllConnections();
    for (const link of this.#links) link.closeForRestart();
    const deadline = this.#runtime.clock.after(CLOSE_TIMEOUT_MS, () => {
      for (const link of this.#links) link.terminate();
    });
    await closed;
    deadline.cancel();
  }

  #createServer(): Server {
    const { health } = this.#options;
    const timeouts = { requestTimeout: REQUEST_TIMEOUT_MS, headersTimeout: REQUEST_TIMEOUT_MS };
    const server = createServer(timeouts, (request, response) => {
      if (answerHealth(request, response, health)) return;
      if (this.#options.answerPeer?.(request, response)) return;
      if (isKubeletProbe(request)) response.writeHead(health.alive() ? 200 : 503).end();
      else if (this.#isForOtherBucket(request)) response.end();
      else response.writeHead(400).end('This port takes WebSockets from Knative activators.\n');
    });
    server.timeout = REQUEST_TIMEOUT_MS;
    // Leaves room for probes when every link is taken.
    server.maxConnections = this.#limits.links + 1000;
    server.on('drop', () => this.#fault('too-many'));
    return server.on('upgrade', (request, tcp, head) => this.#upgrade(request, tcp, head));
  }

  #isForOtherBucket({ headers: { host = '' } }: IncomingMessage): boolean {
    if (!host.startsWith('autoscaler-bucket')) return false;
    return !this.#options.holdsBucket(host.replace(/[.:].*/, ''));
  }

  #upgrade(request: IncomingMessage, tcp: Duplex, head: Buffer): void {
    const refuse = (status: number, fault: (typeof FAULTS)[number]): void => {
      this.#fault(fault);
      const line = `HTTP/1.1 ${status} ${STATUS_CODES[status]}`;
      tcp.on('error', () => tcp.destroy());
      tcp.end(`${line}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n`, () => tcp.destroy());
    };
    if (this.#isForOtherBucket(request)) return refuse(200, 'wrong-door');
    if (isCrossOrigin(request)) return refuse(403, 'cross-origin');
    if (this.#links.size >= this.#limits.links) return refuse(503, 'too-many');
    this.#webSockets.handleUpgrade(request, tcp, head, (socket) => {
      const link = new Link(socket, this.#linkOptions());
      this.#links.add(link);
      link.start(tcp);
      this.#checks ??= every(this.#runtime.clock, CHECK_PERIOD_MS, () => {
        for (const each of this.#links) each.check();
      });
    });
  }

  #linkOptions(): LinkOptions {
    return {
      clock: this.#runtime.clock,
      perSecond: this.#limits.perSecond,
      onMessage: (data, isBinary) => this.#receive(data, isBinary),
      onFault: (fault) => this.#fault(fault),
      onBuffered: (change) => {
        this.#bufferedBytes += change;
        if (change <= 0 || this.#bufferedBytes <= this.#limits.bufferedBytes) return;
        this.#fault('buffer-full');
        [...this.#links].reduce((a, b) => (b.buffered > a.buffered ? b : a)).terminate();
      },
      onClose: (link) => {
        this.#links.delete(link);
        if (this.#links.size > 0) return;
        this.#checks?.cancel();
        this.#checks = undefined;
      },
    };
  }

  #receive(data: Buffer, isBinary: boolean): number {
    const decoded = isBinary ? decodeStatMessages(data) : undefined;
    if (!decoded) {
      this.#drop(isBinary ? 'undecodable' : 'text');
      return 0;
    }
    const now = wallTime(this.#runtime.clock);
    const messages: StatMessage[] = [];
    for (const message of decoded) {
      const admitted = admit(message, now);
      if (typeof admitted === 'string') this.#drop(admitted);
      else messages.push(admitted);
    }
    this.#received.add(messages.length);
    try {
      if (messages.length > 0) this.#options.onStats(messages);
    } catch (error) {
      // An activator without this connection fails its own health check, so it must stay open.
      this.#runtime.log.failure('handling Stats failed', 'stats', { cause: messageOf(error) });
    }
    return decoded.length;
  }

  #drop(reason: (typeof DROPS)[number]): void {
    this.#dropped.add(reason);
    this.#runtime.log.failure('dropped bad input on the stats port', reason);
  }

  #fault(fault: (typeof FAULTS)[number]): void {
    this.#faults.add(fault);
    // A request for a bucket that we do not hold is routine while its Lease changes holder.
    if (fault === 'wrong-door') return;
    this.#runtime.log.failure('limited a connection to the stats port', fault);
  }
}
