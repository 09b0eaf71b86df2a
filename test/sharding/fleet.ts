// Several Shards on one virtual clock, with the embedded API server and in-memory links.
import type { ElectionSettings } from '../../src/config/types.ts';
import { ApiServer } from '../../src/sandbox/api/server.ts';
import { KubeApi } from '../../src/kube/api.ts';
import type { StatMessage } from '../../src/protocol/stat.ts';
import { Buckets } from '../../src/sharding/buckets.ts';
import { microTime } from '../../src/sharding/lease.ts';
import type { DialPeer } from '../../src/sharding/peer.ts';
import { Shards } from '../../src/sharding/shards.ts';
import { MemoryApi } from '../support/memory-api.ts';
import { runtimeOn } from '../support/runtime.ts';
import { VirtualClock } from '../support/virtual-clock.ts';
import { VirtualProcess } from '../support/virtual-process.ts';

export const NAMESPACE = 'knative-serving';
export const SERVICE_IP = '10.96.0.9';
export const TIMES = { leaseDurationMs: 15_000, renewDeadlineMs: 10_000, retryPeriodMs: 2000 };

export type Member = ReturnType<Fleet['start']>;

export class Fleet {
  readonly clock = new VirtualClock();
  readonly server = new ApiServer(this.clock);
  readonly store = this.server.store;
  readonly api = new MemoryApi(this.server, this.clock);
  readonly buckets: Buckets;
  /** One key for each bucket. */
  readonly keys: string[];
  readonly dials: { by: string; ip: string; host: string }[] = [];
  /** What listens at each address. */
  readonly listeners = new Map<
    string,
    (host: string) => ((batch: StatMessage[]) => void) | undefined
  >();
  readonly #settings: ElectionSettings;
  #started = 0;

  constructor(buckets = 1, times = TIMES) {
    this.#settings = { buckets, ...times };
    this.buckets = new Buckets(buckets);
    const candidates = Array.from({ length: 500 }, (_, n) => `shop/web-${n}`);
    this.keys = this.buckets.names.map((_, index) =>
      candidates.find((key) => this.buckets.indexOf(key) === index)!,
    );
  }

  get key() {
    return this.keys[0]!;
  }

  get bucket() {
    return this.buckets.names[0]!;
  }

  start(
    podName: string,
    podIp = `10.1.0.${10 + this.#started}`,
    { idle = false, buckets = this.#settings.buckets } = {},
  ) {
    const process = new VirtualProcess(this.clock);
    const runtime = runtimeOn(process, ++this.#started);
    const delivered: StatMessage[] = [];
    const shards = new Shards(runtime, {
      api: new KubeApi(runtime, this.api.transport(podName, process)),
      dialPeer: this.#dialer(podName, process),
      resolver: { resolve: async () => SERVICE_IP, forget() {} },
      ledger: { note() {} },
      identity: { podName, podIp, namespace: NAMESPACE, clusterDomain: 'cluster.local' },
      onChange() {},
      deliver: (messages) => delivered.push(...messages),
    });
    this.listeners.set(podIp, (host) =>
      process.state === 'running' && shards.holdsBucket(host.split('.')[0]!)
        ? (batch) => shards.route(batch)
        : undefined,
    );
    const life = new AbortController();
    const state = { ended: false };
    const run = () =>
      void shards.run({ ...this.#settings, buckets }, life.signal).then(() => (state.ended = true));
    if (!idle) run();
    const { names } = new Buckets(buckets);
    const bucketsHeld = () => names.filter((name) => shards.holdsBucket(name)).length;
    const stop = () => life.abort();
    return {
      podName,
      podIp,
      buckets,
      process,
      runtime,
      shards,
      delivered,
      state,
      run,
      bucketsHeld,
      stop,
    };
  }

  lease(name = this.bucket) {
    return this.store.get('leases', `${NAMESPACE}/${name}`);
  }

  holder(name = this.bucket) {
    return this.lease(name)?.spec?.['holderIdentity'];
  }

  /** Writes a Lease as a stock replica would. */
  hold(holderIdentity: string, name = this.bucket, leaseDurationSeconds = 60) {
    const renewTime = microTime(this.clock.now());
    const spec = { holderIdentity, leaseDurationSeconds, renewTime };
    const metadata = { namespace: NAMESPACE, name };
    return (
      this.store.update('leases', `${NAMESPACE}/${name}`, (lease) => ({ ...lease, spec })) ??
      this.store.create('leases', { metadata, spec })
    );
  }

  stat(key = this.key, concurrency = 1): StatMessage {
    const [namespace, name] = key.split('/') as [string, string];
    const idle = { proxiedConcurrency: 0, requests: 0, proxiedRequests: 0, uptimeSeconds: 0 };
    const timestamp = Math.floor(this.clock.now() / 1000);
    return { namespace, name, stat: { ...idle, podName: 'activator', concurrency, timestamp } };
  }

  /** Advances in small steps, and throws if two members may ever write for one bucket. */
  async advanceWithOneWriter(members: Member[], ms: number) {
    for (let passed = 0; passed < ms; passed += 100) {
      await this.clock.advance(100);
      const counts = new Set(
        members.filter((each) => each.bucketsHeld()).map((each) => each.buckets),
      );
      if (counts.size > 1) throw new Error(`writers with two bucket counts after ${passed} ms`);
      for (const key of this.keys) {
        const writers = members.filter((member) => member.shards.writeSignal(key));
        if (writers.length > 1) throw new Error(`two writers for ${key} after ${passed} ms`);
      }
    }
  }

  #dialer(by: string, process: VirtualProcess): DialPeer {
    return ({ ip, host, signal, onClose }) =>
      new Promise((resolve) => {
        this.dials.push({ by, ip, host });
        signal.addEventListener('abort', () => resolve(undefined));
        const listener = this.listeners.get(ip);
        // An address where nothing listens swallows the handshake.
        if (!listener) return;
        const receive = listener(host);
        const link = receive && {
          send: (batch: readonly StatMessage[]) => {
            const open = listener(host) !== undefined;
            if (open) this.clock.after(1, () => receive([...batch]));
            else onClose();
            return open;
          },
          close() {},
        };
        process.deliver(1, () => resolve(link));
      });
  }
}
