import { every, type Clock, type Timer } from '../../runtime/clock.ts';
import { statusOf, StatusError } from './status-error.ts';
import type { Change, Store } from './store.ts';
import { selectorOf, type Target } from './target.ts';

export interface WatchSink {
  /** One event as JSON, without the newline. */
  line(text: string): void;
  /** The server ended the watch. */
  end(): void;
}

/** As in the real API server. */
const BOOKMARK_PERIOD_MS = 60_000;

/** Streams changes to the sink. Returns the function that closes the watch. */
export function startWatch(
  { store, clock }: { store: Store; clock: Clock },
  target: Target,
  sink: WatchSink,
): () => void {
  const { resource, query } = target;
  const selects = selectorOf(target);
  const send = (type: string, object: object): void => sink.line(JSON.stringify({ type, object }));
  // An object that enters or leaves the selection is added or deleted, as far as this client knows.
  const forward = ({ type, object, previous }: Change): void => {
    const was = previous !== undefined && selects(previous);
    if (type !== 'DELETED' && selects(object)) send(was ? 'MODIFIED' : 'ADDED', object);
    else if (was) send('DELETED', object);
  };

  const from = Number(query.get('resourceVersion'));
  if (from > 0) {
    const missed = store.changesSince(resource, from);
    if (!missed) {
      send('ERROR', statusOf(new StatusError(410, `too old resource version: ${from}`)));
      sink.end();
      return () => {};
    }
    missed.forEach(forward);
  } else {
    for (const object of store.objects(resource).values()) {
      if (selects(object)) send('ADDED', object);
    }
  }

  const unsubscribe = store.subscribe(resource, forward);
  const timers: Timer[] = [];
  const stop = (): void => {
    unsubscribe();
    for (const timer of timers) timer.cancel();
  };
  const wantsBookmarks = query.get('allowWatchBookmarks') === 'true';
  const bookmark = (): void =>
    send('BOOKMARK', { metadata: { resourceVersion: String(store.version) } });
  if (wantsBookmarks) timers.push(every(clock, BOOKMARK_PERIOD_MS, bookmark));
  const timeoutMs = Number(query.get('timeoutSeconds')) * 1000;
  if (timeoutMs > 0) {
    const expire = (): void => {
      if (wantsBookmarks) bookmark();
      stop();
      sink.end();
    };
    timers.push(clock.after(timeoutMs, expire));
  }
  return stop;
}
