// The one decision. `run`, `simulate` and `explain` all show what this function returned.
import { BOUND_SOURCES, type BoundSource } from './bounds.ts';
import { averages, hasData, isFresh, metricOf } from './load/load.ts';
import type { Memory, Track } from './memory.ts';
import type { DeepReadonly } from './plain.ts';
import type { Plan, Sizing, Step } from './plan.ts';
import { askForecast, askPolicy } from './policy/policies.ts';
import { excessBurstCapacity, NO_NEED } from './policy/policy.ts';
import { ADAPTIVE_HOLDS, type Reason } from './reasons.ts';
import { chooseStep } from './step.ts';
import { mayBeChance } from './takeover.ts';
import type { View } from './view.ts';

// Every scrape round brings a decision, so for a scraped workload this is only a fallback.
const DECIDE_AGAIN_MS = { scraped: 2000, unscraped: 1000 };
// Counts that no lack of traffic can lower.
const FIXED_COUNTS = new Set<Reason>([
  'min-scale',
  'schedule',
  'zero-disabled',
  'paused',
  'pinned',
]);
const NO_REQUESTS = { stable: 0, panic: 0, stablePods: 0, need: NO_NEED };

/** Call after `observe`. It does no I/O, reads no clock and changes nothing. */
export function decide(
  memory: DeepReadonly<Memory>,
  view: View,
  now: number,
  sources: readonly BoundSource[] = BOUND_SOURCES,
): Plan {
  const { reading } = memory.load;
  const own = size(memory, memory.takeover, now);
  const app = memory.app && size(memory.app, memory.takeover, now);
  const sizing = memory.app ? larger(own, app, view) : own;
  const { step, boundsChangeAt } = chooseStep(memory, view, sizing, sources, now);
  const scrape = shouldScrape(memory, view, step);

  // No event says that a cache has recovered, so a stale one is polled.
  const busy = view.fleet.replicas || step.want || sizing?.pods || step.reason === 'stale-cache';
  const pollAt = busy ? now + DECIDE_AGAIN_MS[scrape ? 'scraped' : 'unscraped'] : Infinity;
  const forecast = askForecast(memory);
  const prewarmAt = Math.max(forecast?.startAt ?? Infinity, now + DECIDE_AGAIN_MS.unscraped);
  const decideAgainAt = Math.min(pollAt, step.until ?? Infinity, boundsChangeAt, prewarmAt);
  return {
    replicas: step.replicas,
    want: step.want,
    reason: step.reason,
    until: step.until,
    sizing,
    load: reading.known ? metricOf(memory.load) : undefined,
    heldPods: heldPods(view, step, own, app),
    forecast,
    warmBursts: memory.policies.adaptive?.warmBursts ?? 0,
    droppedReports: reading.activators.dropped,
    scrape,
    nextScrapeAt: Math.max(0, reading.nextScrapeAt * 1000),
    needsActivator: needsActivator(memory, view),
    decideAgainAt: decideAgainAt < Infinity ? decideAgainAt : undefined,
  };
}

/** The larger count of requests and of application metrics. It may lower pods only if both are known. */
function larger(
  requests: Sizing | undefined,
  app: Sizing | undefined,
  { fleet }: View,
): Sizing | undefined {
  const fresh = Boolean(requests?.fresh && app?.fresh);
  if (!app || app.pods <= (requests?.pods ?? 0)) return requests && { ...requests, fresh };
  const figures = requests ?? { ...app, ...NO_REQUESTS, absorbsBurst: !fleet.proxied };
  return { ...figures, pods: app.pods, reason: app.reason, until: app.until, fresh };
}

function size(
  memory: DeepReadonly<Track>,
  takeover: Memory['takeover'],
  now: number,
): Sizing | undefined {
  const { load } = memory;
  let result = hasData(load) ? askPolicy(memory, now) : undefined;
  if (!result) return undefined;
  if (typeof takeover !== 'string' && mayBeChance(takeover, load, result)) {
    result = {
      ...result,
      pods: load.fleet.replicas,
      reason: 'takeover-hold',
      until: takeover.until,
    };
  }
  const { stable, panic } = averages(load);
  return {
    pods: result.pods,
    reason: load.wish && result.reason === 'follows-load' ? 'follows-metric' : result.reason,
    until: result.until,
    fresh: isFresh(load),
    silentPods: load.reading.silentPods,
    stable,
    panic,
    stablePods: Math.ceil(stable / load.settings.target),
    need: result.need,
    panicking: result.panicking,
    excessBurstCapacity: excessBurstCapacity(load.settings, load.fleet.ready, panic),
    absorbsBurst: result.absorbsBurst,
  };
}

function heldPods({ settings }: View, step: Step, own?: Sizing, app?: Sizing): number {
  if (!ADAPTIVE_HOLDS.has(step.reason)) return 0;
  const forLoad = Math.max((own?.panic ?? 0) / settings.target, app?.panic ?? 0);
  const needed = Math.max(settings.minScale, Math.ceil(forLoad));
  return Math.max(0, Math.max(own?.pods ?? 0, app?.pods ?? 0) - needed);
}

/** A workload that activator reports cover is scraped only while their absence may be a fault. */
function shouldScrape({ load }: DeepReadonly<Memory>, view: View, step: Step): boolean {
  const { settings, fleet } = view;
  if (fleet.ready + fleet.unready === 0 || !view.scrapable) return false;
  if (settings.scraped || !fleet.activatorLinked) return true;
  const reportsIncomplete = load.reading.unreportedAt !== undefined;
  const hasLoad = load.reading.known && metricOf(load) > 0;
  return reportsIncomplete || (!hasLoad && !FIXED_COUNTS.has(step.reason));
}

function needsActivator({ load }: DeepReadonly<Memory>, { settings, fleet }: View): boolean {
  const since = load.reading.scrapesFailingSince;
  if (since === undefined || !fleet.activatorLinked) return false;
  // Traffic stays in the activator on one failed scrape, but is not moved there for a short gap.
  return fleet.proxied || (load.second - since) * 1000 >= settings.stableWindowMs;
}
