export type LogLevel = 'debug' | 'info' | 'warn' | 'error';
export type Fields = Readonly<Record<string, unknown>>;

/** Messages are constants. Whatever comes from a user or the cluster goes in the fields. */
export interface Log {
  info(message: string, fields?: Fields): void;
  warn(message: string, fields?: Fields): void;
  error(message: string, fields?: Fields): void;
  /** A warning that may repeat: one line a minute per message and `kind`, with a count. */
  failure(message: string, kind: string, fields?: Fields): void;
  setLevel(level: LogLevel): void;
}

export const messageOf = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);
