import { LRUCache } from 'lru-cache';
import type { KubeApi } from '../kube/api.ts';
import { EVENTS, pathOf, type ResourceName } from '../kube/resources.ts';
import type { ObjectView } from '../kube/views.ts';
import type { LabelledCounter } from '../runtime/metrics.ts';
import type { Runtime } from '../runtime/runtime.ts';

export interface Notice {
  readonly type: 'Normal' | 'Warning';
  readonly reason: string;
  readonly message: string;
  /** Notices on the same object and topic are repeats. The default is the reason. */
  readonly topic?: string;
}

export const warning = (reason: string, message: string): Notice => ({
  type: 'Warning',
  reason,
  message,
});

const REPEAT_MS = { Normal: 60_000, Warning: 600_000 };
// Each type has its own allowance, so that a wave of scaling cannot crowd out a warning.
const BURST = 10;
const REFILL_MS = 2000;
// Events share the status lane, and must leave most of it free.
const MAX_IN_FLIGHT = 4;
const MAX_REMEMBERED = 2000;
const MAX_MESSAGE_LENGTH = 1000;
// Leaves room for the suffix within the 253 characters of a name.
const MAX_NAME_LENGTH = 200;

/** Kubernetes Events for `kubectl describe`. Past a limit they are dropped, never queued. */
export class Events {
  readonly #runtime: Runtime;
  readonly #api: KubeApi;
  readonly #podName: string;
  readonly #writeSignal: (key: string) => AbortSignal | undefined;
  readonly #sentAt = new LRUCache<string, number>({ max: MAX_REMEMBERED });
  /** When each allowance will be full again. */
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
    if (!this.#admit(`${object.uid} ${notice.topic ?? notice.reason}`, notice.type, now)) {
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

  #admit(topic: string, type: Notice['type'], now: number): boolean {
    if (now - (this.#sentAt.get(topic) ?? -Infinity) < REPEAT_MS[type]) return false;
    const fullAt = Math.max(now, this.#fullAt[type]) + REFILL_MS;
    if (fullAt - now > BURST * REFILL_MS || this.#inFlight >= MAX_IN_FLIGHT) return false;
    this.#fullAt[type] = fullAt;
    this.#sentAt.set(topic, now);
    return true;
  }
}
