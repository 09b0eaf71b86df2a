// The one decision. `run`, `simulate` and `explain` all show what this function returned.
import type { RevisionSettings } from '../config/types.ts';
import { conditionOf, isInitialized, nextStatus, sameStatus } from './conditions.ts';
import { activeThreshold, chooseStep, leave } from './lifecycle.ts';
import type { Fleet, Observations, Plan, ScalerStatus, Sizing, SksMode, Step } from './plan.ts';
import { Sizer } from './sizer.ts';
import { advanceHold, startHold, type TakeoverHold } from './takeover.ts';

const MIN_ACTIVATORS = 2;
const MAX_INT32 = 2 ** 31 - 1;
// Every scrape round brings a decision, so a scraped revision needs only a fallback.
const LOOK_AGAIN_MS = { scraped: 2000, unscraped: 1000 };
// Counts that no lack of traffic can lower.
const FIXED_COUNTS = new Set<Step['reason']>(['min-scale', 'zero-disabled', 'paused', 'pinned']);

/** What one revision remembers between decisions. */
export interface State {
  readonly sizer: Sizer;
  readonly createdAt: number;
  /** `pending` until the Deployment has been seen. */
  hold: TakeoverHold | 'pending' | 'none';
  /** The status that we decided on and the API server does not have yet. */
  unwritten: ScalerStatus | undefined;
  servedAt: number;
}

const fleetOf = (seen: Observations): Fleet => ({
  ready: seen.ready,
  unready: seen.unready,
  replicas: seen.replicas ?? 0,
  mode: seen.routing?.mode ?? 'Proxy',
  activatorLinked: seen.activatorLinked,
});

export const createState = (
  settings: RevisionSettings,
  seen: Observations,
  now: number,
): State => ({
  sizer: new Sizer(settings, fleetOf(seen), now),
  createdAt: now,
  hold: 'pending',
  unwritten: undefined,
  servedAt: 0,
});

export function numActivators(settings: RevisionSettings, ready: number): number {
  if (settings.targetBurstCapacity === 0) return MIN_ACTIVATORS;
  const capacity = ready * settings.capacityPerPod + Math.max(0, settings.targetBurstCapacity);
  const needed = Math.ceil(capacity / settings.activatorCapacity);
  return Math.min(MAX_INT32, Math.max(MIN_ACTIVATORS, needed));
}

interface Inputs {
  readonly settings: RevisionSettings;
  readonly seen: Observations;
  readonly before: ScalerStatus;
  readonly sizing: Sizing | undefined;
}

function stepOf({ settings, seen, before, sizing }: Inputs, state: State, now: number): Step {
  const { routing, replicas } = seen;
  if (seen.foreign) return leave('not-owned');
  if (!routing?.privateServiceName) return leave('no-route');
  if (replicas === undefined) return leave('no-target');

  const initialized = isInitialized(before);
  if (state.hold === 'pending') {
    const isNew = !initialized && replicas <= settings.initialScale;
    state.hold = isNew ? 'none' : startHold(replicas);
  }
  const hold = state.hold === 'none' ? undefined : state.hold;
  const heldUntil = hold && advanceHold(hold, settings, { replicas, sizing }, now);
  const holding = hold !== undefined && now < (heldUntil ?? Infinity);
  if (!holding) state.hold = 'none';

  const step = chooseStep(
    settings,
    {
      sizing,
      replicas,
      routing,
      initialized,
      ready: seen.ready,
      stale: seen.stale ?? false,
      probePassedAt: seen.probePassedAt,
      active: conditionOf(before, 'Active') ?? { status: 'Unknown', reason: '', since: now },
      servedAt: state.servedAt,
      held: holding ? hold.floor : 0,
      heldUntil,
      notBefore: holding ? state.createdAt + settings.stableWindowMs : 0,
    },
    now,
  );
  if (holding) hold.asked = Math.max(hold.asked, step.replicas ?? 0);
  return step;
}

/** While pods cannot be scraped, only the activator can measure the load. */
function needsActivatorReports({ settings, seen }: Inputs, { sizer }: State): boolean {
  const failingSeconds = sizer.scrapesFailingSeconds;
  if (failingSeconds === undefined || !seen.activatorLinked) return false;
  // Traffic stays in the activator on one failed scrape, but is not moved there for a short gap.
  return seen.routing?.mode === 'Proxy' || failingSeconds * 1000 >= settings.stableWindowMs;
}

function modeOf({ settings, seen, sizing }: Inputs, step: Step, status: ScalerStatus): SksMode {
  const inactive = conditionOf(status, 'Active')?.status === 'False';
  if (!seen.routing?.privateServiceName || !settings.scraped || inactive) return 'Proxy';
  if (sizing && !sizing.absorbsBurst) return 'Proxy';
  if (step.want && (sizing || settings.targetBurstCapacity === 0)) return 'Serve';
  // Not knowing is no reason to move traffic.
  return seen.routing.mode;
}

/** A revision that lives on activator reports alone is scraped while their silence may be a fault. */
function doubtsActivator({ sizer }: State, seen: Observations, step: Step, now: number): boolean {
  const silenceDecides = !sizer.load && !FIXED_COUNTS.has(step.reason);
  return !seen.activatorLinked || silenceDecides || sizer.activatorLost(now);
}

function lookAgainAt(inputs: Inputs, step: Step, scrape: boolean, now: number): number | undefined {
  const { seen, sizing } = inputs;
  // No event says that a cache has recovered.
  const busy = seen.replicas || step.want || sizing?.pods || step.reason === 'stale-cache';
  if (!busy) return step.until;
  const soon = now + (scrape ? LOOK_AGAIN_MS.scraped : LOOK_AGAIN_MS.unscraped);
  return Math.min(soon, step.until ?? Infinity);
}

/** Does no I/O and reads no clock. It changes nothing but `state`. */
export function decide(
  settings: RevisionSettings,
  state: State,
  seen: Observations,
  now: number,
): Plan {
  // Waits run from our own status, so slow status writes cannot hold up scaling.
  const before = state.unwritten ?? seen.status;
  if (seen.routing?.mode === 'Serve') state.servedAt = now;
  const sizing = state.sizer.size(settings, fleetOf(seen), now);
  const inputs = { settings, seen, before, sizing };
  const step = stepOf(inputs, state, now);

  const routed = Boolean(seen.routing?.privateServiceName);
  const ready = routed ? seen.ready : 0;
  const threshold = activeThreshold(settings, isInitialized(before), step);
  const status = nextStatus({ before, step, ready, threshold }, seen, now);
  state.unwritten = sameStatus(status, seen.status) ? undefined : status;

  const hasPods = routed && seen.ready + seen.unready > 0;
  const scrape = hasPods && (settings.scraped || doubtsActivator(state, seen, step, now));
  return {
    replicas: step.replicas,
    want: step.want,
    reason: step.reason,
    until: step.until,
    sizing,
    mode: needsActivatorReports(inputs, state) ? 'Proxy' : modeOf(inputs, step, status),
    numActivators: routed ? numActivators(settings, ready) : MIN_ACTIVATORS,
    status: state.unwritten ?? seen.status,
    scrape,
    probe: step.reason === 'awaiting-activator',
    lookAgainAt: lookAgainAt(inputs, step, scrape, now),
  };
}
