import type { AddressLedger } from '../../cardinality/ledger.ts';
import type { Counter, LabelledCounter, Metrics } from '../../runtime/metrics.ts';
import { CAUSES, type Cause } from '../signals/signal.ts';
import { Limits } from './limits.ts';
import { Connection, type OnAnswer } from './connection.ts';
import type { ScrapeTransport } from '../transport.ts';

export const ROUTES = ['service', 'direct'] as const;

/** Every connection and request of the scraper passes here, and is counted. */
export class Dialer {
  readonly limits: Limits;
  readonly failures: LabelledCounter<Cause>;
  /** Whether requests to a pod ask the sidecar to keep the dialled address. */
  passthrough = false;
  readonly #transport: ScrapeTransport;
  readonly #ledger: AddressLedger;
  readonly #connections: Counter;
  readonly #requests: LabelledCounter<(typeof ROUTES)[number]>;

  constructor(metrics: Metrics, transport: ScrapeTransport, ledger: AddressLedger) {
    this.limits = new Limits(metrics);
    this.#transport = transport;
    this.#ledger = ledger;
    this.#connections = metrics.counter({
      name: 'tidegate_scrape_connections_total',
      help: 'Connections opened for scraping.',
    });
    this.#requests = metrics.counterBy({
      name: 'tidegate_scrape_requests_total',
      help: 'Requests sent to queue-proxies.',
      label: 'route',
      values: ROUTES,
    });
    this.failures = metrics.counterBy({
      name: 'tidegate_scrape_failures_total',
      help: 'Scrapes that gave no usable sample.',
      label: 'reason',
      values: CAUSES,
    });
  }

  /** `to` is a pod, or a Service's address without a name. */
  open(
    host: string,
    to: { readonly ip: string; readonly name?: string },
    held: number,
  ): Connection {
    this.#connections.add();
    this.#ledger.note(host, to.ip);
    return new Connection(this.#transport.connect(to.ip), this.limits, held, to.name);
  }

  ask(connection: Connection, host: string, onAnswer: OnAnswer): void {
    const direct = connection.dialled !== undefined;
    this.#requests.add(direct ? 'direct' : 'service');
    // On a request to the Service the header would pin it to the ClusterIP, where no pod is.
    connection.ask({ host, passthrough: direct && this.passthrough }, onAnswer);
  }
}
