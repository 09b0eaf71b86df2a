/** Each lane has connections of its own, so a slow one cannot hold up another. */
export type Lane = 'scale' | 'status' | 'lease' | 'read';

export interface ApiRequest {
  readonly lane: Lane;
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** With its query string. */
  readonly path: string;
  /** JSON text. The body of a PATCH is a JSON Patch. */
  readonly body?: string | undefined;
  readonly signal: AbortSignal;
  /** The lane's idle connections may be dead, so none of them is to be used. */
  readonly newConnection?: boolean | undefined;
}

export interface ApiResponse {
  readonly status: number;
  readonly body: string;
  readonly retryAfterMs?: number | undefined;
}

/**
 * The wire to an API server. Both calls reject on a network failure and as soon as their signal
 * aborts. Deadlines are the caller's job.
 */
export interface ApiTransport {
  send(request: ApiRequest): Promise<ApiResponse>;
  /** A watch. Resolves when the server ends it; the body is empty unless it was refused. */
  stream(path: string, onLine: (line: string) => void, signal: AbortSignal): Promise<ApiResponse>;
  close(): Promise<void>;
}
