import { WebSocket } from 'ws';
import { encodeStatMessages } from '../../protocol/wire.ts';
import { sleep, type Clock } from '../../runtime/clock.ts';
import type { Activators } from '../cluster/activators.ts';
import { LOOPBACK } from '../cluster/addresses.ts';

/** How long Knative's activator waits before its first attempt to reconnect. */
const RECONNECT_MS = 100;

/** Keeps the activator connected to an autoscaler's stats port until the signal aborts. */
export async function linkActivator(
  { activator, clock }: { activator: Activators; clock: Clock },
  port: number,
  signal: AbortSignal,
  host = LOOPBACK,
): Promise<void> {
  if (signal.aborted) return;
  do {
    const socket = new WebSocket(`ws://${host}:${port}`);
    const disconnect = (): void => socket.terminate();
    signal.addEventListener('abort', disconnect);
    socket.on('open', () => {
      activator.link = (messages) => socket.send(encodeStatMessages(messages));
    });
    // An error is always followed by a close.
    await new Promise((resolve) => socket.on('error', () => {}).on('close', resolve));
    activator.link = undefined;
    signal.removeEventListener('abort', disconnect);
  } while (await sleep(clock, RECONNECT_MS, signal));
}
