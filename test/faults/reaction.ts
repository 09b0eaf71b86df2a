import { DATA_AGE_MS, TARGET_UTILIZATION } from './allowances.ts';
import type { Moment, Observer } from './observer.ts';
import { podsFor, within } from './role.ts';
import { MAX_HOLD_MS } from './stage.ts';

/** A report that was lost is followed by another within a second, and single requests by 1.25 s. */
const WAKE_MS = 3000;
/** At the default rate limit, 30 pods come down to one in five steps of two seconds. */
const DESCENT_MS = 10_000;
/** A renewal that lapses, the next one, an earlier scale write, and the one that is due. */
const WRITES_IN_A_ROW = 4;

interface Duty {
  readonly what: string;
  readonly deadlineMs: number;
  /** Whether the count is wrong in this way, and an autoscaler could know it. */
  readonly due: (moment: Moment) => boolean;
}

function dutiesOf(observer: Observer): Duty[] {
  const { stage, role } = observer;
  const { workload } = role;
  const bounded = (pods: number) => within(role.bounds.at(-1)!, pods);
  const heard = (m: Moment) => (m.proxied ? !m.reportsLost : m.failingScrapes === 0);
  // An activator's silence means idleness only to a replica that is linked to one, and it says
  // nothing of the requests that went straight to the pods before.
  const idlenessShows = (m: Moment) =>
    m.failingScrapes === 0 || (m.holderLinked && m.routeConfirmed);
  const fewest = (m: Moment) =>
    bounded(podsFor(workload, observer.visibleLoad(m) * workload.reads.least * TARGET_UTILIZATION));
  // A pod that cannot be scraped, or is not ready, may be kept. The last pod is left to convergence.
  const most = ({ demand, waiting, hiddenPods, unready }: Moment) => {
    const need = podsFor(workload, Math.max(demand, waiting) * workload.reads.most);
    return bounded(need + 1 + Math.max(hiddenPods, unready));
  };
  return [
    {
      what: 'stayed at zero under load',
      deadlineMs: WAKE_MS,
      due: (m) => m.replicas === 0 && m.demand > 0 && heard(m),
    },
    {
      what: 'had too few pods',
      deadlineMs: stage.windowMs + DATA_AGE_MS,
      due: (m) => m.replicas < fewest(m) && heard(m),
    },
    {
      what: 'had too many pods',
      // One window for the mean to fall, and one for a panic or a takeover hold to end.
      deadlineMs: 2 * stage.windowMs + MAX_HOLD_MS + DESCENT_MS + DATA_AGE_MS,
      due: (m) => m.replicas > most(m) && heard(m) && idlenessShows(m),
    },
    {
      what: 'bypassed the activator while no pod could be scraped',
      deadlineMs: stage.windowMs + 2 * DATA_AGE_MS,
      due: (m) =>
        m.failingScrapes === 1 &&
        !m.reportsLost &&
        m.holderLinked &&
        m.ready > 0 &&
        role.revision.sks?.spec?.['mode'] === 'Serve',
    },
  ];
}

/** Times how long a revision's count stays wrong while an autoscaler could know and could act. */
export class Reaction {
  readonly #observer: Observer;
  readonly #onReaction: () => void;
  readonly #duties: Duty[];
  readonly #open = new Map<Duty, { since: number; delayMs: number; demands: number }>();

  constructor(observer: Observer, onReaction: () => void) {
    this.#observer = observer;
    this.#onReaction = onReaction;
    this.#duties = dutiesOf(observer);
  }

  /** What is overdue at that moment. */
  check(moment: Moment) {
    const { stage, role } = this.#observer;
    const { at, reportLagMs, writeDelayMs, replicas, demand } = moment;
    if (at < stage.disturbedUntil) {
      this.#open.clear();
      return;
    }
    for (const duty of this.#duties) {
      let open = this.#open.get(duty);
      if (!duty.due(moment)) {
        if (this.#open.delete(duty)) this.#onReaction();
        continue;
      }
      // A new demand starts the time again, since the window has to fill with it.
      const demands = role.demands.length;
      if (open?.demands !== demands) open = { since: at, delayMs: 0, demands };
      this.#open.set(duty, open);
      open.delayMs = Math.max(open.delayMs, reportLagMs + WRITES_IN_A_ROW * writeDelayMs);
      const allowedMs = duty.deadlineMs + open.delayMs;
      if (at - open.since > allowedMs) {
        return `${duty.what} for over ${allowedMs} ms: ${replicas} pods for ${demand} requests`;
      }
    }
    return undefined;
  }
}
