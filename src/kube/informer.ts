import { backoffMs } from '../runtime/backoff.ts';
import { sleep } from '../runtime/clock.ts';
import { messageOf } from '../runtime/log.ts';
import type { LabelledCounter } from '../runtime/metrics.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { parseJson, type KubeApi } from './api.ts';
import { Cache, type OnChange } from './cache.ts';
import { DeadlinePassed, LANE_LIMITS, TOO_LARGE } from './lanes.ts';
import { broken, keyIn, troubleOf } from './list-watch.ts';
import type { Metadata, Trouble, WatchEvent } from './list-watch.ts';
import { pathOf, type Resource } from './resources.ts';
import type { ObjectView } from './views.ts';

export interface InformerOptions<T extends ObjectView> {
  readonly resource: Resource<T>;
  readonly namespace?: string | undefined;
  readonly labelSelector?: string | undefined;
  readonly fieldSelector?: string | undefined;
  /** Not called when only the resourceVersion differs. */
  readonly onChange: OnChange<T>;
}

// About 2 MiB of pods: parsing a page holds the event loop for tens of milliseconds.
const PAGE_SIZE = 250;
const DELETIONS_PER_TURN = 1000;
// A quiet watch and a dead one look alike, so we ask the server to end each one, after one to
// one and a half times this long. One that overstays is dead.
const WATCH_SECONDS = 30;
const OVERSTAY_MS = 10_000;
// After trouble comes a short watch, whose orderly end proves that we have caught up.
const TRIAL_SECONDS = 2;
// A watch that ends sooner than this was turned away, however politely.
const MIN_WATCH_MS = 1000;
// Covers one broken connection, the first backoff and the trial.
const GRACE_MS = 5000;
const BACKOFF = { firstMs: 250, maxMs: 10_000 };

const EVENTS = ['list', 'expired', 'broken', 'silent', 'malformed', 'handler-threw'] as const;

/** Lists a resource in pages, then follows it by watch, keeping only trimmed views. */
export class Informer<T extends ObjectView> {
  readonly #runtime: Runtime;
  readonly #api: KubeApi;
  readonly #options: InformerOptions<T>;
  readonly #cache: Cache<T>;
  readonly #events: LabelledCounter<(typeof EVENTS)[number]>;
  #pageSize = PAGE_SIZE;
  #synced = false;
  #liveUntil = -Infinity;
  #heardAt = -Infinity;

  constructor(runtime: Runtime, api: KubeApi, options: InformerOptions<T>) {
    this.#runtime = runtime;
    this.#api = api;
    this.#options = options;
    this.#cache = new Cache((next, previous) => this.#notify(next, previous));
    this.#events = runtime.metrics.counterBy({
      name: 'tidegate_informer_events_total',
      help: 'Lists made, and faults met, while following objects in the API server.',
      label: 'event',
      values: EVENTS,
    });
  }

  /** The first list is complete. Changes are reported before that, page by page. */
  get synced(): boolean {
    return this.#synced;
  }

  /** False while the cache is known to be, or may well be, behind the API server. */
  get live(): boolean {
    return this.#runtime.clock.now() < this.#liveUntil;
  }

  /** The last event, complete list or orderly end of a watch. A live watch may be silent since. */
  get heardAt(): number {
    return this.#heardAt;
  }

  get(key: string): T | undefined {
    return this.#cache.get(key);
  }

  values(): Iterable<T> {
    return this.#cache.values();
  }

  /** Takes the answer to our own write or GET, unless something newer is known. */
  absorb(view: T): void {
    this.#cache.absorb(view);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock, random } = this.#runtime;
    let step: 'list' | 'watch' | 'trial' = 'list';
    let failures = 0;
    while (!signal.aborted) {
      const trouble: Trouble | undefined = await (step === 'list'
        ? this.#list(signal)
        : this.#watch(step, signal));
      if (signal.aborted) break;
      if (!trouble) {
        // A list proves too little: lists that work and watches that do not would spin.
        if (step !== 'list') failures = 0;
        this.#heardAt = clock.now();
        this.#liveUntil = this.#heardAt + GRACE_MS;
        step = 'watch';
        continue;
      }
      this.#report(trouble);
      if (trouble.kind !== 'broken') this.#liveUntil = -Infinity;
      // Silent twice running: something on the way may be holding back streams, but not lists.
      const relist: boolean =
        trouble.kind === 'expired' || (trouble.kind === 'silent' && step === 'trial');
      step = relist || step === 'list' ? 'list' : 'trial';
      const askedMs = Math.min(trouble.failure.retryAfterMs ?? 0, LANE_LIMITS.read.maxPauseMs);
      await sleep(clock, askedMs + backoffMs(++failures, BACKOFF, random), signal);
    }
    this.#liveUntil = -Infinity;
  }

  async #list(signal: AbortSignal): Promise<Trouble | undefined> {
    const { clock } = this.#runtime;
    this.#events.add('list');
    this.#cache.beginList();
    let page: Metadata = {};
    do {
      const next = await this.#listPage(page.continue, signal);
      // Also after an expired token: pages from two moments would make no consistent whole.
      if ('failure' in next) return next;
      page = next;
    } while (page.continue && (await sleep(clock, 0, signal)));
    if (signal.aborted) return undefined;
    let count = 0;
    for (const _ of this.#cache.endList(page.resourceVersion ?? '')) {
      if (++count % DELETIONS_PER_TURN === 0) await sleep(clock, 0);
    }
    this.#synced = true;
    return undefined;
  }

  async #listPage(token: string | undefined, signal: AbortSignal): Promise<Metadata | Trouble> {
    const path = this.#path({ limit: String(this.#pageSize), continue: token });
    const result = await this.#api.call({ lane: 'read', method: 'GET', path, signal });
    if (!result.ok) {
      if (result.message === TOO_LARGE) this.#pageSize = Math.ceil(this.#pageSize / 4);
      return troubleOf(result);
    }
    const { metadata, items } = (result.object ?? {}) as { metadata?: Metadata; items?: unknown };
    // Taking any other answer for an empty list would report everything as deleted.
    if (!metadata?.resourceVersion || !(Array.isArray(items) || items === null)) {
      return broken('the answer is not a list');
    }
    for (const raw of items ?? []) {
      const key = keyIn(raw);
      if (key === undefined) this.#malformed('an object has no name');
      else this.#cache.listed(key, this.#view(key, raw));
    }
    return metadata;
  }

  async #watch(step: 'watch' | 'trial', signal: AbortSignal): Promise<Trouble | undefined> {
    const { clock, random } = this.#runtime;
    const seconds =
      step === 'trial' ? TRIAL_SECONDS : Math.round(WATCH_SECONDS * (1 + random() / 2));
    const path = this.#path({
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: this.#cache.position,
      timeoutSeconds: String(seconds),
    });
    const stream = new AbortController();
    const stop = (): void => stream.abort();
    let trouble: Trouble | undefined;
    const onLine = (line: string): void => {
      trouble ??= this.#apply(line);
      if (trouble) stop();
    };
    const startedAt = clock.now();
    const limitMs = seconds * 1000 + OVERSTAY_MS;
    const deadline = clock.after(limitMs, () => {
      trouble ??= { ...broken('the watch fell silent'), kind: 'silent' };
      stream.abort(new DeadlinePassed('the watch fell silent'));
    });
    if (step === 'watch') this.#liveUntil = startedAt + limitMs;
    signal.addEventListener('abort', stop, { once: true });
    const result = await this.#api.watch(path, onLine, stream.signal);
    signal.removeEventListener('abort', stop);
    deadline.cancel();
    this.#liveUntil = Math.min(this.#liveUntil, clock.now() + GRACE_MS);
    if (trouble) return trouble;
    if (!result.ok) return troubleOf(result);
    return clock.now() - startedAt < MIN_WATCH_MS ? broken('the watch ended at once') : undefined;
  }

  #apply(line: string): Trouble | undefined {
    const { type, object } = (parseJson(line) ?? {}) as WatchEvent;
    if (type === 'ERROR') {
      const message = String(object?.message ?? 'the watch reported an error');
      return troubleOf({ ok: false, status: object?.code ?? 0, message });
    }
    const version = object?.metadata?.resourceVersion;
    const key = keyIn(object);
    if (typeof version !== 'string' || (key === undefined && type !== 'BOOKMARK')) {
      this.#malformed('a watch event is unreadable');
      // It may have been a deletion, which only a list can tell.
      return { ...broken('a watch event is unreadable'), kind: 'expired' };
    }
    this.#heardAt = this.#runtime.clock.now();
    this.#cache.advance(version);
    if (key === undefined || type === 'BOOKMARK') return undefined;
    if (type === 'DELETED') this.#cache.deleted(key, version);
    else {
      const view = this.#view(key, object);
      if (view) this.#cache.watched(view);
    }
    return undefined;
  }

  #view(key: string, raw: unknown): T | undefined {
    try {
      return this.#options.resource.view(raw);
    } catch (error) {
      this.#malformed(`${key}: ${messageOf(error)}`);
      return undefined;
    }
  }

  #notify(next: T | undefined, previous: T | undefined): void {
    try {
      this.#options.onChange(next, previous);
    } catch (error) {
      this.#events.add('handler-threw');
      this.#log('handling a change failed', messageOf(error));
    }
  }

  #malformed(cause: string): void {
    this.#events.add('malformed');
    this.#log('skipped a malformed object', cause);
  }

  #report({ kind, failure }: Trouble): void {
    this.#events.add(kind);
    // A 410 is routine, and KubeApi has named a missing right or CRD.
    if ([403, 404, 410].includes(failure.status)) return;
    this.#log('cannot follow a resource; trying again', failure.message);
  }

  #log(message: string, cause: string): void {
    this.#runtime.log.failure(message, this.#options.resource.plural, { cause });
  }

  #path(parameters: Readonly<Record<string, string | undefined>>): string {
    const { resource, namespace, labelSelector, fieldSelector } = this.#options;
    const query = new URLSearchParams();
    for (const [name, value] of Object.entries({ ...parameters, labelSelector, fieldSelector })) {
      if (value) query.set(name, value);
    }
    return `${pathOf(resource, namespace)}?${query.toString()}`;
  }
}
