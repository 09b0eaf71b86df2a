import type { ProbeActivator } from '../workloads/knative/activator/probe.ts';
import type { Observations, Plan } from '../autoscaler/plan.ts';
import { REASONS } from '../autoscaler/reasons.ts';
import type { Problem } from '../config/types.ts';
import type { KubeApi } from '../kube/api.ts';
import { CONFIG_MAPS, POD_AUTOSCALERS } from '../kube/resources.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { Shards } from '../sharding/shards.ts';
import type { Caches } from './caches.ts';
import { type Configuration, newProblems } from './configuration.ts';
import { Events, type Notice } from './events.ts';
import { ObjectWriter } from './object-writer.ts';
import { Prober } from './prober.ts';
import type { Revision } from './revision.ts';
import type { Decider, Role } from './role.ts';
import { Writer } from './writer.ts';

export interface LiveParts {
  readonly api: KubeApi;
  readonly caches: Caches;
  readonly configuration: Configuration;
  readonly shards: Shards;
  readonly probe: ProbeActivator;
  readonly podName: string;
  activatorLinked(): boolean;
}

/** What Events have already said about a revision. */
interface Told {
  reason: Plan['reason'];
  blind: boolean;
  problems: readonly Problem[];
}

// Whoever holds this key's bucket speaks for all replicas about the ConfigMaps.
const CONFIG_KEY = 'tidegate/config';

const TURNS: Partial<Record<Plan['reason'], Omit<Notice, 'message'>>> = {
  'activation-timed-out': { type: 'Warning', reason: 'ActivationTimedOut' },
  'not-owned': { type: 'Warning', reason: 'NotOwned' },
  paused: { type: 'Normal', reason: 'Paused' },
  pinned: { type: 'Normal', reason: 'Pinned' },
};

const warning = (reason: string, message: string): Notice => ({ type: 'Warning', reason, message });

const complaint = ({ key, message }: Problem): Notice => ({
  ...warning('InvalidSetting', `${key}: ${message}`),
  topic: `${key} ${message}`,
});

/** Carries plans out for the buckets that this replica holds: writes, probes and Events. */
export class LiveRole implements Role {
  readonly #parts: LiveParts;
  readonly #writer: Writer;
  readonly #prober: Prober;
  readonly #events: Events;
  readonly #told = new Map<Revision, Told>();
  #stopped = false;

  constructor(runtime: Runtime, parts: LiveParts, decider: Decider) {
    this.#parts = parts;
    this.#events = new Events(runtime, parts.api, parts.podName);
    this.#writer = new Writer(runtime, {
      objects: new ObjectWriter(parts.api, parts.caches),
      refresh: (key) => decider.refresh(key),
      permit: (key) => this.#permit(key),
      onScaled: (revision, from, { replicas: to, reason }) => {
        runtime.log.info('scaled', { revision: revision.key, from, to, reason });
        const message = `From ${from} to ${to} pods. ${REASONS[reason]}`;
        const topic = (to ?? 0) > from ? 'up' : 'down';
        this.#tell(revision, { type: 'Normal', reason: 'Scaled', message, topic });
      },
      onFailure: (revision, message) => this.#tell(revision, warning('WriteFailed', message)),
      onConflict: (revision, message) => this.#tell(revision, warning('ForeignWriter', message)),
    });
    this.#prober = new Prober(runtime, {
      probe: parts.probe,
      onPassed: (revision) => void decider.refresh(revision.key),
      onStuck: (revision, message) => this.#tell(revision, warning('ActivatorNotInPath', message)),
    });
  }

  get activatorLinked(): boolean {
    return this.#parts.activatorLinked();
  }

  get busySince(): number {
    return this.#writer.busySince;
  }

  owns(key: string): boolean {
    return this.#parts.shards.owns(key);
  }

  amend(_revision: Revision, seen: Observations): Observations {
    return seen;
  }

  apply(revision: Revision, plan: Plan): void {
    this.#writer.schedule(revision, plan);
    if (plan.probe) this.#prober.start(revision);
    else this.#prober.cancel(revision);
    this.#tellNews(revision, plan);
  }

  forget(revision: Revision): void {
    this.#writer.forget(revision);
    this.#prober.cancel(revision);
    this.#told.delete(revision);
  }

  tick(): void {
    const permit = this.#permit(CONFIG_KEY);
    if (!permit) return;
    for (const { map, problem } of this.#parts.configuration.takeComplaints()) {
      this.#events.emit(CONFIG_MAPS, map, complaint(problem), permit);
    }
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all([this.#writer.stop(), this.#prober.stop()]);
  }

  #permit(key: string): AbortSignal | undefined {
    return this.#stopped ? undefined : this.#parts.shards.writeSignal(key);
  }

  #tellNews(revision: Revision, { reason }: Plan): void {
    const { problems, collection, inherited } = revision;
    let told = this.#told.get(revision);
    if (!told) {
      // What was so before a takeover is no news, and a restart must not write.
      told = {
        reason: inherited ? reason : 'no-route',
        problems: inherited ? problems : [],
        blind: false,
      };
      this.#told.set(revision, told);
    }
    const turn = reason !== told.reason && TURNS[reason];
    if (turn) this.#tell(revision, { ...turn, message: REASONS[reason] });
    if (problems !== told.problems) {
      for (const news of newProblems(problems, told.problems))
        this.#tell(revision, complaint(news));
    }
    const failure = collection.verdict?.status === 'False' ? collection.verdict : undefined;
    if (failure && !told.blind) this.#tell(revision, warning('ScrapeFailed', failure.message));
    told.reason = reason;
    told.problems = problems;
    told.blind = failure !== undefined;
  }

  #tell(revision: Revision, notice: Notice): void {
    const permit = this.#permit(revision.key);
    if (permit) this.#events.emit(POD_AUTOSCALERS, revision.objects.pa, notice, permit);
  }
}
