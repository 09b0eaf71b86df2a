import { statusOf } from '../../src/sandbox/api/status-error.ts';
import type { ApiServer } from '../../src/sandbox/api/server.ts';
import { parseTarget } from '../../src/sandbox/api/target.ts';
import type { ApiRequest, ApiResponse, ApiTransport } from '../../src/kube/transport.ts';
import type { Clock } from '../../src/runtime/clock.ts';
import { VirtualProcess } from './virtual-process.ts';

export interface Call {
  readonly at: number;
  /** The name of the replica that made it. */
  readonly by: string;
  readonly method: ApiRequest['method'] | 'WATCH';
  readonly path: string;
  /** The plural, such as `deployments`. */
  readonly resource: string;
  /** `namespace/name`; the name is empty for a collection. */
  readonly key: string;
  readonly subresource: string;
  readonly body: string | undefined;
  /** Undefined until the server has dealt with it. */
  status?: number;
}

export interface ApiFault {
  /** Before the server sees the request. One that is aborted meanwhile never arrives. */
  delayMs?: number;
  replyDelayMs?: number;
  /** Refuses it without carrying it out. */
  status?: number;
  message?: string;
  retryAfterMs?: number;
  /** The connection breaks before the request is carried out, or after. */
  reset?: 'before' | 'after';
}

export interface OpenWatch {
  readonly call: Call;
  /** How late events arrive. Their order is kept. */
  lagMs: number;
  cut(): void;
  /** Nothing more arrives, not even the end. */
  silence(): void;
}

/** One way. */
const LATENCY_MS = 1;

/** The network in front of the embedded API server: it records calls and injects faults. */
export class MemoryApi {
  readonly calls: Call[] = [];
  readonly watches = new Set<OpenWatch>();
  fault: (call: Call) => ApiFault | undefined = () => undefined;
  /** The call that the server is carrying out, for listeners on the store. */
  handling: Call | undefined;
  #server: ApiServer;
  #clock: Clock;

  constructor(server: ApiServer, clock: Clock) {
    this.#server = server;
    this.#clock = clock;
  }

  transport(by = 'client', process = new VirtualProcess(this.#clock)): ApiTransport {
    return {
      send: (request) => {
        const call = this.#record(by, request.method, request.path, request.body);
        return this.#exchange(call, process, request.signal, (exchange) => {
          this.handling = call;
          const response = this.#server.handle(request);
          this.handling = undefined;
          call.status = response.status;
          exchange.answer(response);
        });
      },
      stream: (path, onLine, signal) => {
        const call = this.#record(by, 'WATCH', path, undefined);
        return this.#exchange(call, process, signal, (exchange) =>
          this.#watch(call, exchange, onLine),
        );
      },
      close: async () => {},
    };
  }

  #record(by: string, method: Call['method'], path: string, body: string | undefined): Call {
    const { resource, namespace, name, subresource } = parseTarget(path);
    const key = `${namespace}/${name}`;
    return { at: this.#clock.now(), by, method, path, resource, key, subresource, body };
  }

  #exchange(
    call: Call,
    process: VirtualProcess,
    signal: AbortSignal,
    serve: (exchange: Exchange) => void,
  ) {
    return new Promise<ApiResponse>((resolve, reject) => {
      if (process.state === 'dead') return;
      if (signal.aborted) return reject(signal.reason);
      this.calls.push(call);
      const fault = this.fault(call) ?? {};
      const exchange = new Exchange(process, signal, fault, { resolve, reject });
      this.#clock.after(LATENCY_MS + (fault.delayMs ?? 0), () => {
        if (!exchange.open) return;
        if (fault.reset === 'before') return exchange.break();
        if (!fault.status) return serve(exchange);
        call.status = fault.status;
        const { status, retryAfterMs, message = 'an injected fault' } = fault;
        const body = statusOf({ code: status, reason: '', message });
        exchange.answer({ status, body: JSON.stringify(body), retryAfterMs });
      });
    });
  }

  #watch(call: Call, exchange: Exchange, onLine: (line: string) => void) {
    let silent = false;
    const watch: OpenWatch = {
      call,
      lagMs: 0,
      cut: () => exchange.break(),
      silence: () => (silent = true),
    };
    const opened = this.#server.watch(call.path, {
      line: (text) => silent || exchange.pass(watch.lagMs, () => onLine(text)),
      end: () => silent || exchange.answer({ status: 200, body: '' }),
    });
    call.status = typeof opened === 'function' ? 200 : opened.status;
    if (typeof opened !== 'function') return exchange.answer(opened);
    this.watches.add(watch);
    exchange.onClose = () => {
      opened();
      this.watches.delete(watch);
    };
  }
}

interface Outcome {
  resolve: (response: ApiResponse) => void;
  reject: (error: unknown) => void;
}

/** One request's connection. What the server sends arrives in order. */
class Exchange {
  open = true;
  onClose = () => {};
  #process: VirtualProcess;
  #signal: AbortSignal;
  #fault: ApiFault;
  #outcome: Outcome;
  #lastArrival = 0;

  constructor(process: VirtualProcess, signal: AbortSignal, fault: ApiFault, outcome: Outcome) {
    this.#process = process;
    this.#signal = signal;
    this.#fault = fault;
    this.#outcome = outcome;
    signal.addEventListener('abort', this.#abort);
    process.sockets.add(this.#close);
  }

  pass(delayMs: number, run: () => void) {
    const now = this.#process.now();
    this.#lastArrival = Math.max(this.#lastArrival, now + LATENCY_MS + delayMs);
    this.#process.deliver(this.#lastArrival - now, () => this.open && run());
  }

  answer(response: ApiResponse) {
    if (this.#fault.reset === 'after') return this.break();
    this.pass(this.#fault.replyDelayMs ?? 0, () => {
      this.#close();
      this.#outcome.resolve(response);
    });
  }

  break() {
    this.pass(0, () => {
      this.#close();
      this.#outcome.reject(new Error('connection reset'));
    });
  }

  #abort = () => {
    this.#close();
    this.#outcome.reject(this.#signal.reason);
  };

  #close = () => {
    this.open = false;
    this.#signal.removeEventListener('abort', this.#abort);
    this.#process.sockets.delete(this.#close);
    this.onClose();
  };
}
