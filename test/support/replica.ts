import { startCore, type Core } from '../../src/core.ts';
import { CLUSTER_DOMAIN, SYSTEM_NAMESPACE } from '../../src/sandbox/cluster/cluster.ts';
import type { StatMessage } from '../../src/protocol/stat.ts';
import type { DialPeer } from '../../src/sharding/peer.ts';
import { memoryExpositions, memoryProbe, memoryScrapes } from './memory-network.ts';
import { runtimeOn } from './runtime.ts';
import { VirtualProcess } from './virtual-process.ts';
import type { World } from './world.ts';

export interface ReplicaOptions {
  readonly name: string;
  readonly ip: string;
  readonly seed: number;
  readonly shadow: boolean;
  readonly standalone: boolean;
}

/** All bucket Services share it; the Host says which is meant. */
const BUCKET_SERVICE_IP = '10.31.0.1';

/** The real controller as one process in a `World`. */
export class Replica {
  readonly name: string;
  readonly ip: string;
  readonly process: VirtualProcess;
  readonly runtime: ReturnType<typeof runtimeOn<VirtualProcess>>;
  readonly scrapes: ReturnType<typeof memoryScrapes>;
  readonly expositions: ReturnType<typeof memoryExpositions>;
  readonly core: Core;
  /** False once it has been told to stop. */
  listening = true;
  #world: World;
  /** The open connections from other replicas, each with its sender. */
  readonly #peerLinks = new Map<object, Replica>();

  constructor(world: World, { name, ip, seed, shadow, standalone }: ReplicaOptions) {
    const { network } = world.cluster;
    this.#world = world;
    this.name = name;
    this.ip = ip;
    this.process = new VirtualProcess(world.clock);
    this.runtime = runtimeOn(this.process, seed);
    this.scrapes = memoryScrapes(network, this.process, (key) => world.onData(this, key, 'pod'));
    this.expositions = memoryExpositions(world.cluster.expositions, this.process);
    const resolve = async (host: string) =>
      host.startsWith('autoscaler-bucket') ? BUCKET_SERVICE_IP : network.resolve(host);
    this.core = startCore(
      this.runtime,
      {
        api: world.api.transport(name, this.process),
        scrape: this.scrapes,
        expositions: this.expositions,
        probe: memoryProbe(network, this.process),
        dialPeer: this.#dial,
        resolver: { resolve, forget: () => {} },
      },
      {
        podName: name,
        podIp: ip,
        namespace: SYSTEM_NAMESPACE,
        clusterDomain: CLUSTER_DOMAIN,
        shadow,
        standalone,
      },
      { activatorLinked: () => this.hasLink },
    );
  }

  /** As a Lease names it. */
  get identity() {
    return `${this.name}_${this.ip}`;
  }

  /** Whether port 8080 has a connection. The server cannot tell an activator from a replica. */
  get hasLink() {
    const senders = [...this.#peerLinks.values()];
    return this.#world.linked === this || senders.some(({ process }) => process.state !== 'dead');
  }

  /** A message arrives on port 8080. */
  receive(messages: readonly StatMessage[]) {
    this.process.deliver(1, () => {
      const second = Math.floor(this.process.now() / 1000);
      for (const { namespace, name } of messages) {
        this.#world.onData(this, `${namespace}/${name}`, 'activator');
      }
      this.core.accept(
        messages.map((m) => ({ ...m, stat: { ...m.stat, timestamp: m.stat.timestamp || second } })),
      );
    });
  }

  /** SIGKILL. */
  crash() {
    this.listening = false;
    this.process.kill();
  }

  /** SIGTERM. It needs the clock to advance, and has exited once `process.state` is `dead`. */
  stop() {
    if (!this.listening) return;
    this.listening = false;
    this.process.deliver(0, () => void this.core.stop().then(() => this.process.kill()));
  }

  /** SIGSTOP, and SIGCONT after that long. */
  pause(ms: number, first: 'timers' | 'input' = 'timers') {
    this.process.freeze();
    this.#world.clock.after(ms, () => this.process.thaw(first));
  }

  #dial: DialPeer = ({ ip, host, signal, onClose }) =>
    new Promise((resolve) => {
      const abort = () => resolve(undefined);
      signal.addEventListener('abort', abort, { once: true });
      this.process.deliver(2, () => {
        const peer = signal.aborted ? undefined : this.#peerAt(ip, host);
        // A frozen process accepts the connection and never finishes the handshake.
        if (peer?.process.state === 'frozen') return;
        signal.removeEventListener('abort', abort);
        resolve(peer && this.#linkTo(peer, onClose));
      });
    });

  #peerAt(ip: string, host: string) {
    const world = this.#world;
    const [bucket = ''] = host.split('.');
    const slice = world.store.get('endpointslices', `${SYSTEM_NAMESPACE}/${bucket}`);
    const [endpoint] = (slice?.['endpoints'] ?? []) as { addresses: string[] }[];
    const byService = ip === BUCKET_SERVICE_IP || world.network.mesh !== 'none';
    const address = byService ? endpoint?.addresses[0] : ip;
    const peer = world.replicas.find((other) => other.listening && other.ip === address);
    return peer?.core.shards.holdsBucket(bucket) ? peer : undefined;
  }

  #linkTo(peer: Replica, onClose: () => void) {
    const { sockets } = peer.process;
    const hangUp = () => void this.process.deliver(1, onClose);
    sockets.add(hangUp);
    peer.#peerLinks.set(hangUp, this);
    return {
      send: (messages: readonly StatMessage[]) => {
        if (sockets.has(hangUp)) peer.receive(messages);
        return sockets.has(hangUp);
      },
      close: () => {
        peer.#peerLinks.delete(hangUp);
        if (sockets.delete(hangUp)) hangUp();
      },
    };
  }
}
