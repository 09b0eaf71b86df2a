/** What every request on one connection asks for. */
export interface Endpoint {
  /** By default the transport's own port, which `--scrape-port` sets. */
  readonly port?: number;
  readonly path: string;
  readonly accept: string;
  readonly maxBytes: number;
}

export interface ScrapeRequest {
  /** Always the private Service, whatever address was dialled. */
  readonly host: string;
  /** Whether to ask a sidecar to keep the dialled address. */
  readonly passthrough: boolean;
}

export type ScrapeReply =
  | {
      readonly kind: 'response';
      readonly status: number;
      readonly contentType: string;
      readonly body: Uint8Array;
    }
  | { readonly kind: 'error'; readonly cause: 'refused' | 'reset' | 'too-large' | 'not-http' };

/** One kept connection. It carries one request at a time, and is closed after an error. */
export interface ScrapeConnection {
  /** Calls `done` once, later, unless closed first. Deadlines are the caller's job. */
  get(request: ScrapeRequest, done: (reply: ScrapeReply) => void): void;
  close(): void;
}

export interface ScrapeTransport {
  connect(ip: string, endpoint: Endpoint): ScrapeConnection;
}
