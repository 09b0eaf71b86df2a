import { LRUCache } from 'lru-cache';
import type { KubeApi } from '../kube/api.ts';
import { EVENTS, pathOf, type ResourceName } from '../kube/resources.ts';
import type { ObjectView } from '../kube/views.ts';
import type { LabelledCounter } from '../runtime/metrics.ts';
import type { Runtime } from '../runtime/runtime.ts';

/** The content of one Event. */
export interface Notice {
  readonly type: 'Normal' | 'Warning';
  readonly reason: string;
  readonly message: string;
  /** Events on the same object and topic count as repeats. Defaults to `reason`. */
  readonly topic?: string;
  /** It waits for its turn, and is not dropped. A `folded` one takes in its repeats meanwhile. */
  readonly waits?: 'folded' | 'unique';
}

export const warning = (reason: string, message: string): Notice => ({
  type: 'Warning',
  reason,
  message,
});

// The least time between Events on one object and topic.
const REPEAT_MS = { Normal: 60_000, Warning: 600_000, unique: 0 }; // Test: foreign-writer.test.ts "is named"
// A token bucket for each class, so that many Scaled Events cannot crowd out a warning or a wake.
const BURST = 10;
const REFILL_MS = { Normal: 2000, Warning: 2000, unique: 250 }; // Test: writing.test.ts "Events are rate-limited"
/** For each class. Test: events.test.ts "past the limit". */
export const MAX_WAITING = 2000;
// A Normal Event is given up after this long, so that a storm is not followed by an hour of writes.
const NORMAL_WAIT_MS = 120_000; // Test: events.test.ts "are given up"
// Events share the status lane's 8 requests, and must leave room for status writes.
const MAX_IN_FLIGHT = 4;
// Topics whose last Event is remembered. One that is forgotten may repeat early.
const MAX_TOPICS = 2000;
// In characters. Kubernetes allows about this much in an Event's note.
const MAX_MESSAGE_LENGTH = 1000;
// Leaves room for the suffix within the 253 characters of a name.
const MAX_NAME_LENGTH = 200;

type Class = keyof typeof REPEAT_MS;

/** An Event that is yet to be sent, with the repeats that were folded into it. */
interface Waiting {
  readonly key: string;
  readonly resource: ResourceName;
  readonly object: ObjectView;
  readonly notice: Notice;
  readonly firstAt: number;
  readonly lastAt: number;
  readonly count: number;
}

/** Kubernetes Events for `kubectl describe`. Folding before sending needs no right to change one. */
export class Events {
  /** While this is true, Events with `waits` stay in their queue. */
  isPaused = (): boolean => false;
  readonly #runtime: Runtime;
  readonly #api: KubeApi;
  readonly #podName: string;
  readonly #writeSignal: (key: string) => AbortSignal | undefined;
  readonly #sentAt = new LRUCache<string, number>({ max: MAX_TOPICS });
  /** When each token bucket will be full again. */
  readonly #fullAt: Record<Class, number> = { Normal: 0, Warning: 0, unique: 0 };
  /** By object and topic, oldest first. */
  readonly #waiting = { unique: new Map<string, Waiting>(), Normal: new Map<string, Waiting>() };
  readonly #outcomes: LabelledCounter<'sent' | 'folded' | 'dropped' | 'failed'>;
  #inFlight = 0;
  #serial = 0;

  constructor(
    runtime: Runtime,
    api: KubeApi,
    podName: string,
    writeSignal: (key: string) => AbortSignal | undefined,
  ) {
    this.#runtime = runtime;
    this.#api = api;
    this.#podName = podName;
    this.#writeSignal = writeSignal;
    this.#outcomes = runtime.metrics.counterBy({
      name: 'tidegate_events_total',
      help: 'Kubernetes Events. A repeat is folded into one that waits; those past a limit are dropped.',
      label: 'outcome',
      values: ['sent', 'folded', 'dropped', 'failed'],
    });
  }

  /** Only the holder of a key's Lease emits Events for it. */
  mayEmit(key: string): boolean {
    return this.#writeSignal(key) !== undefined;
  }

  emit(key: string, resource: ResourceName, object: ObjectView, notice: Notice): void {
    if (!this.mayEmit(key)) return;
    const now = this.#runtime.clock.now();
    const kind = notice.waits === 'unique' ? 'unique' : notice.type;
    const topic = `${object.uid} ${kind === 'unique' ? this.#serial++ : (notice.topic ?? notice.reason)}`;
    const queue = notice.waits && kind !== 'Warning' ? this.#waiting[kind] : undefined;
    const earlier = queue?.get(topic);
    const count = (earlier?.count ?? 0) + 1;
    const event = {
      key,
      resource,
      object,
      notice,
      firstAt: earlier?.firstAt ?? now,
      lastAt: now,
      count,
    };
    if (earlier) this.#outcomes.add('folded');
    else if (!(queue && this.isPaused()) && this.#takeToken(topic, kind, now))
      return this.#send(event, now);
    else if (!queue || queue.size >= MAX_WAITING) return this.#outcomes.add('dropped');
    queue?.set(topic, event);
  }

  /** Sends the waiting Events whose turn has come. */
  sendDue(): void {
    if (this.isPaused()) return;
    const now = this.#runtime.clock.now();
    for (const kind of ['unique', 'Normal'] as const) {
      for (const [topic, event] of this.#waiting[kind]) {
        const isLate = kind === 'Normal' && now - event.firstAt > NORMAL_WAIT_MS;
        if (isLate || !this.mayEmit(event.key)) this.#outcomes.add('dropped');
        else if (this.#takeToken(topic, kind, now)) this.#send(event, now);
        else if (this.#hasToken(kind, now)) continue;
        else break;
        this.#waiting[kind].delete(topic);
      }
    }
  }

  #send({ key, resource, object, notice, firstAt, lastAt, count }: Waiting, now: number): void {
    const signal = this.#writeSignal(key);
    if (!signal) return;
    const { namespace, name, uid } = object;
    const suffix = `${Math.floor(now).toString(16)}${(this.#serial++).toString(16)}`;
    const body = {
      apiVersion: EVENTS.apiVersion,
      kind: EVENTS.kind,
      metadata: { namespace, name: `${name.slice(0, MAX_NAME_LENGTH)}.${suffix}` },
      involvedObject: {
        apiVersion: resource.apiVersion,
        kind: resource.kind,
        namespace,
        name,
        uid,
      },
      source: { component: 'tidegate', host: this.#podName },
      type: notice.type,
      reason: notice.reason,
      message: notice.message.slice(0, MAX_MESSAGE_LENGTH),
      firstTimestamp: new Date(firstAt).toISOString(),
      lastTimestamp: new Date(lastAt).toISOString(),
      count,
    };
    this.#inFlight++;
    void this.#api
      .call({ lane: 'status', method: 'POST', path: pathOf(EVENTS, namespace), body, signal })
      .then((result) => {
        this.#inFlight--;
        this.#outcomes.add(result.ok ? 'sent' : 'failed');
      });
  }

  #hasToken(kind: Class, now: number): boolean {
    return (
      this.#fullAt[kind] - now <= (BURST - 1) * REFILL_MS[kind] && this.#inFlight < MAX_IN_FLIGHT
    );
  }

  #takeToken(topic: string, kind: Class, now: number): boolean {
    const isRepeat = now - (this.#sentAt.get(topic) ?? -Infinity) < REPEAT_MS[kind];
    if (isRepeat || !this.#hasToken(kind, now)) return false;
    this.#fullAt[kind] = Math.max(now, this.#fullAt[kind]) + REFILL_MS[kind];
    if (kind !== 'unique') this.#sentAt.set(topic, now);
    return true;
  }
}
