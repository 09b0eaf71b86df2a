import type { WriteStream } from 'node:tty';
import { changes, frame, usageHints, legend, summary, type DemoState } from './view.ts';

export interface Screen {
  show(state: DemoState): void;
  /** Restores the terminal, and prints a summary. */
  close(state: DemoState): void;
}

const ENTER = '\x1b[?1049h\x1b[?25l'; // the alternate screen, without a cursor
const LEAVE = '\x1b[?25h\x1b[?1049l';
const HOME = '\x1b[H';
const CLEAR_LINE = '\x1b[2K';
const CLEAR_BELOW = '\x1b[J';

/** Seconds between full repaints, which repair what typing into the terminal has overwritten. */
const REPAINT_SECONDS = 15; // Test: view.test.ts "rewrites the usage hints"

const print = (out: WriteStream, lines: readonly string[]): void =>
  void out.write(lines.map((line) => `${line}\n`).join(''));

function plainScreen(out: WriteStream): Screen {
  let before: DemoState | undefined;
  return {
    show(state) {
      // Skipped while the reader has stalled, or the lines would be buffered without limit.
      if (out.writableNeedDrain) return;
      const opening = before ? [] : [...usageHints(state), ...legend(state)];
      print(out, [...opening, ...changes(state, before)]);
      before = state;
    },
    close: (state) => print(out, summary(state)),
  };
}

function liveScreen(out: WriteStream): Screen {
  let painted: readonly string[] = [];
  const leave = (): void => void out.write(LEAVE);
  const repaint = (): void => void (painted = []);
  out.write(ENTER);
  out.on('resize', repaint);
  // A crash must not leave the terminal without its cursor.
  process.once('exit', leave);
  return {
    show(state) {
      const { columns, rows } = out;
      const lines = frame(state, { columns, rows, colour: out.hasColors() });
      // The usage hints are not rewritten: that would clear a selection that is about to be copied.
      const changing = lines.length - usageHints(state).length;
      const whole = lines.length !== painted.length || state.second % REPAINT_SECONDS === 0;
      const text = (whole ? lines : lines.slice(0, changing)).map((line) => CLEAR_LINE + line);
      out.write(`${HOME}${whole ? CLEAR_BELOW : ''}${text.join('\n')}`);
      painted = lines;
    },
    close(state) {
      process.off('exit', leave);
      out.off('resize', repaint);
      leave();
      print(out, summary(state));
    },
  };
}

/** A live view on a terminal, and plain lines anywhere else. */
export function openScreen(out: WriteStream): Screen {
  const capable = out.isTTY && out.columns > 0 && process.env['TERM'] !== 'dumb';
  return capable ? liveScreen(out) : plainScreen(out);
}
