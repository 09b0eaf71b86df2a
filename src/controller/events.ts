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
}

export const warning = (reason: string, message: string): Notice => ({
  type: 'Warning',
  reason,
  message,
});

// The least time between Events on one object and topic.
const REPEAT_MS = { Normal: 60_000, Warning: 600_000 }; // Test: foreign-writer.test.ts "is named"
// A token bucket for each type, so that many Scaled Events cannot crowd out a warning.
const RATE = { burst: 10, refillMs: 2000 }; // Test: writing.test.ts "Events are rate-limited"
// Events share the status lane's 8 requests, and must leave room for status writes.
const MAX_IN_FLIGHT = 4;
// Topics whose last Event is remembered. One that is forgotten may repeat early.
const MAX_TOPICS = 2000;
// In characters. Kubernetes allows about this much in an Event's note.
const MAX_MESSAGE_LENGTH = 1000;
// Leaves room for the suffix within the 253 characters of a name.
const MAX_NAME_LENGTH = 200;

/** Kubernetes Events for `kubectl describe`. Past a limit they are dropped, never queued. */
export class Events {
  readonly #runtime: Runtime;
  readonly #api: KubeApi;
  readonly #podName: string;
  readonly #writeSignal: (key: string) => AbortSignal | undefined;
  readonly #sentAt = new LRUCache<string, number>({ max: MAX_TOPICS });
  /** When each token bucket will be full again. */
  readonly #fullAt = { Normal: 0, Warning: 0 };
  readonly #outcomes: LabelledCounter<'sent' | 'dropped' | 'failed'>;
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
      help: 'Kubernetes Events. Repeats and those past the rate limit are dropped.',
      label: 'outcome',
      values: ['sent', 'dropped', 'failed'],
    });
  }

  /** Only the holder of a key's Lease emits Events for it. */
  mayEmit(key: string): boolean {
    return this.#writeSignal(key) !== undefined;
  }

  emit(key: string, resource: ResourceName, object: ObjectView, notice: Notice): void {
    const signal = this.#writeSignal(key);
    if (!signal) return;
    const now = this.#runtime.clock.now();
    if (!this.#takeToken(`${object.uid} ${notice.topic ?? notice.reason}`, notice.type, now)) {
      this.#outcomes.add('dropped');
      return;
    }
    const { namespace, name, uid } = object;
    const time = new Date(now).toISOString();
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
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
    };
    this.#inFlight++;
    void this.#api
      .call({ lane: 'status', method: 'POST', path: pathOf(EVENTS, namespace), body, signal })
      .then((result) => {
        this.#inFlight--;
        this.#outcomes.add(result.ok ? 'sent' : 'failed');
      });
  }

  #takeToken(topic: string, type: Notice['type'], now: number): boolean {
    if (now - (this.#sentAt.get(topic) ?? -Infinity) < REPEAT_MS[type]) return false;
    const fullAt = Math.max(now, this.#fullAt[type]) + RATE.refillMs;
    if (fullAt - now > RATE.burst * RATE.refillMs || this.#inFlight >= MAX_IN_FLIGHT) return false;
    this.#fullAt[type] = fullAt;
    this.#sentAt.set(topic, now);
    return true;
  }
}
