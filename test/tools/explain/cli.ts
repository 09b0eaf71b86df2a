import { vi } from 'vitest';
import { explainCommand } from '../../../src/tools/explain/command.ts';

/** Runs `tidegate explain` in this process, and returns what a shell would see. */
export async function explain(...args: string[]) {
  const seen = { stdout: '', stderr: '' };
  const spies = (['stdout', 'stderr'] as const).map((stream) =>
    vi.spyOn(process[stream], 'write').mockImplementation((text) => {
      seen[stream] += String(text);
      return true;
    }),
  );
  const listeners = process.stdout.listeners('error');
  try {
    await explainCommand()
      .exitOverride()
      .parseAsync(args, { from: 'user' })
      .catch((error: { exitCode: number }) => (process.exitCode = error.exitCode));
    return { ...seen, code: process.exitCode ?? 0 };
  } finally {
    process.exitCode = 0;
    for (const spy of spies) spy.mockRestore();
    for (const listener of process.stdout.listeners('error')) {
      if (!listeners.includes(listener)) process.stdout.off('error', listener as () => void);
    }
  }
}
