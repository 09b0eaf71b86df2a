const REASONS = {
  400: 'BadRequest',
  404: 'NotFound',
  405: 'MethodNotAllowed',
  409: 'Conflict',
  410: 'Expired',
  422: 'Invalid',
};

/** A request that the API server refuses. */
export class StatusError extends Error {
  readonly code: keyof typeof REASONS;
  readonly reason: string;

  constructor(code: keyof typeof REASONS, message: string, reason = REASONS[code]) {
    super(message);
    this.code = code;
    this.reason = reason;
  }
}

/** The body of a refusal: a Kubernetes `Status`. */
export const statusOf = (cause: { code: number; reason: string; message: string }): object => ({
  kind: 'Status',
  apiVersion: 'v1',
  metadata: {},
  status: 'Failure',
  message: cause.message,
  reason: cause.reason,
  code: cause.code,
});
