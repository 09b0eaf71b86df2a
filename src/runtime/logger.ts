import { LRUCache } from 'lru-cache';
import pino from 'pino';
import { sleep } from './clock.ts';
import type { Fields, Log, LogLevel } from './log.ts';
import type { Runtime } from './runtime.ts';

// About 4,000 lines: enough for a burst, and all that a stalled reader can cost.
const MAX_BUFFER_BYTES = 1 << 20; // Test: logger.test.ts "outrun the output"
// In characters.
const MAX_FIELD_LENGTH = 1000; // Test: logger.test.ts "is cut to length"
const MAX_FAILURE_KINDS = 256; // Test: logger.test.ts "kinds of failure"
const REPEAT_MS = 60_000; // Test: logger.test.ts "a repeated failure"
// A reader that takes longer than this has stalled, and must not hold up the exit.
const FLUSH_MS = 300; // Test: logger.test.ts "the level applies at once"
const FLUSH_POLL_MS = 10; // Test: logger.test.ts "the level applies at once"

type LoggerOptions = Pick<Runtime, 'clock' | 'metrics'> & { readonly fd?: number | undefined };

function clipped(fields: Fields = {}): Fields {
  const clip = (value: unknown): unknown =>
    typeof value === 'string' ? value.slice(0, MAX_FIELD_LENGTH) : value;
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, clip(value)]));
}

/** JSON lines with the keys of Knative's logs: `severity`, `timestamp` and `message`. */
export function createLogger(options: LoggerOptions): Log & { close(): Promise<void> } {
  const { clock, metrics } = options;
  const unwritten = metrics.counterBy({
    name: 'tidegate_log_lines_dropped_total',
    help: 'Log lines not written: the output had stalled, or a failure repeated within a minute.',
    label: 'reason',
    values: ['stalled', 'repeated'],
  });
  // Reading `process.stdout` makes a pipe non-blocking. Otherwise a stalled reader hangs the exit.
  const fd = options.fd ?? process.stdout.fd;
  const destination = pino.destination({ fd, sync: false, maxLength: MAX_BUFFER_BYTES });
  let flushed = true;
  let closed = false;
  destination.on('drain', () => (flushed = true));
  // A closed pipe or a full disk must not stop scaling.
  for (const event of ['drop', 'error']) destination.on(event, () => unwritten.add('stalled'));
  const logger = pino(
    {
      base: { logger: 'autoscaler' },
      messageKey: 'message',
      timestamp: () => `,"timestamp":"${new Date(clock.now()).toISOString()}"`,
      formatters: {
        level: (label) => ({ severity: label === 'warn' ? 'WARNING' : label.toUpperCase() }),
      },
    },
    destination,
  );
  const at = (level: LogLevel) => (message: string, fields?: Fields) => {
    if (closed || !logger.isLevelEnabled(level)) return;
    flushed = false;
    logger[level](clipped(fields), message);
  };
  const warn = at('warn');
  const failures = new LRUCache<string, { loggedAt: number; repeats: number }>({
    max: MAX_FAILURE_KINDS,
  });

  return {
    info: at('info'),
    warn,
    error: at('error'),
    failure(message, kind, fields) {
      const key = `${message}\n${kind}`;
      const last = failures.get(key);
      if (last && clock.now() - last.loggedAt < REPEAT_MS) {
        last.repeats++;
        unwritten.add('repeated');
        return;
      }
      failures.set(key, { loggedAt: clock.now(), repeats: 0 });
      warn(message, { kind, ...fields, repeats: last?.repeats });
    },
    setLevel(level) {
      logger.level = level;
    },
    async close() {
      closed = true;
      const deadline = clock.now() + FLUSH_MS;
      while (!flushed && clock.now() < deadline) await sleep(clock, FLUSH_POLL_MS);
      destination.destroy();
    },
  };
}
