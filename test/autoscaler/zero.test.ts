import { describe, expect, test } from 'vitest';
import type { Step } from '../../src/autoscaler/plan.ts';
import type { Reason } from '../../src/autoscaler/reasons.ts';
import type { Activation } from '../../src/autoscaler/view.ts';
import { towardZero } from '../../src/autoscaler/zero.ts';
import { viewWith } from './live-revision.ts';

/** When the phase last changed. The other times follow from the default settings. */
const SINCE = 1_000_000;
const WINDOW_END = SINCE + 60_000;
const GRACE_END = SINCE + 30_000;
const DEADLINE = SINCE + 600_000 + 30_000;
const LATER = SINCE + 100_000;

interface Case {
  now: number;
  idle?: any;
  routing?: { proxied?: boolean; proxiedSince?: number | undefined };
  settings?: object;
}

/** Unless the case says otherwise: one ready pod, behind the activator, and a probe that just passed. */
function stepOf(phase: Activation['phase'], { now, idle, routing, settings }: Case): Step {
  const usual = {
    ready: 1,
    replicas: 1,
    initialized: true,
    directAt: 0,
    notBefore: 0,
    timedOut: false,
  };
  const given = {
    ...usual,
    proxied: true,
    proxiedSince: SINCE,
    probePassedAt: now,
    ...idle,
    ...routing,
  };
  const activation = { ...given, phase, since: SINCE };
  const view = viewWith(settings, given, { initialized: given.initialized, activation });
  return towardZero(view, given, now);
}

const run = (pods: number, reason: Reason, until?: number): Step => ({
  want: pods,
  replicas: pods,
  reason,
  until,
});
const wait = (reason: Reason, until?: number): Step => ({
  want: 0,
  replicas: undefined,
  reason,
  until,
});
const activating = (until: number): Step => ({ ...wait('activating', until), want: undefined });
const ZERO = run(0, 'at-zero');
const GAVE_UP = run(0, 'activation-timed-out');
const PROBE = wait('awaiting-activator');

function table(phase: Activation['phase'], rows: [string, Case, Step][]): void {
  test.each(rows)('%s', (_, given, step) => expect(stepOf(phase, given)).toEqual(step));
}

describe('an active revision', () => {
  // prettier-ignore
  table('active', [
    ['keeps one pod for a window', { now: WINDOW_END - 1, idle: { replicas: 3 } }, run(1, 'recently-active', WINDOW_END)],
    ['then turns inactive, and keeps the pod', { now: WINDOW_END }, wait('grace-period', WINDOW_END)],
  ]);
});

describe('an activating revision', () => {
  const unready = { ready: 0 };
  const unborn = { ready: 0, replicas: 0, initialized: false };
  const held = { ready: 0, notBefore: DEADLINE + 5000 };
  // prettier-ignore
  table('activating', [
    ['waits for the progress deadline and its margin', { now: DEADLINE - 1, idle: unready }, activating(DEADLINE)],
    ['then loses its pods', { now: DEADLINE, idle: unready }, GAVE_UP],
    ['unless one is ready', { now: DEADLINE }, wait('activation-timed-out')],
    ['waits out a takeover hold', { now: DEADLINE + 4999, idle: held }, activating(DEADLINE + 5000)],
    ['and no longer', { now: DEADLINE + 5000, idle: held }, GAVE_UP],
    ['does not wait with no pod starting', { now: SINCE, idle: { ready: 0, replicas: 0 } }, ZERO],
    ['gets its initial scale if new', { now: DEADLINE - 1, idle: unborn, settings: { initialScale: 3 } }, run(3, 'initial-scale', DEADLINE)],
    ['within max-scale', { now: SINCE, idle: unborn, settings: { initialScale: 3, maxScale: 2 } }, run(2, 'initial-scale', DEADLINE)],
    ['but not at the deadline', { now: DEADLINE, idle: unborn }, GAVE_UP],
    ['nor with an initial scale of 0', { now: SINCE, idle: unborn, settings: { initialScale: 0 } }, activating(DEADLINE)],
  ]);
});

describe('an inactive revision', () => {
  const retained = { retentionMs: LATER - SINCE };
  // prettier-ignore
  table('inactive', [
    ['stays at zero, whatever the waits', { now: SINCE, idle: { replicas: 0, notBefore: LATER } }, ZERO],
    ['waits out a takeover hold', { now: LATER - 1, idle: { notBefore: LATER } }, wait('takeover-hold', LATER)],
    ['and no longer', { now: LATER, idle: { notBefore: LATER } }, ZERO],
    ['that timed out skips the waits', { now: SINCE, idle: { timedOut: true, ready: 0 }, settings: retained }, GAVE_UP],
    ['but not with a ready pod', { now: SINCE, idle: { timedOut: true } }, wait('grace-period', GRACE_END)],
    ['nor in a takeover hold', { now: SINCE, idle: { timedOut: true, ready: 0, notBefore: LATER } }, wait('takeover-hold', LATER)],
    ['that did not time out waits, even with no ready pod', { now: SINCE, idle: { ready: 0 } }, wait('grace-period', GRACE_END)],
    ['keeps its pod for the retention period', { now: LATER - 1, settings: retained }, wait('retention', LATER)],
    ['which includes the grace period', { now: LATER, settings: retained }, ZERO],
  ]);
});

describe('the grace period', () => {
  const early = { proxiedSince: SINCE - 10_000 };
  const served = { directAt: SINCE + 10_000 };
  const serve = { proxied: false };
  // prettier-ignore
  table('inactive', [
    ['keeps the pod', { now: GRACE_END - 1 }, wait('grace-period', GRACE_END)],
    ['until it ends', { now: GRACE_END }, ZERO],
    ['counts from an earlier switch to Proxy', { now: GRACE_END - 10_001, routing: early }, wait('grace-period', GRACE_END - 10_000)],
    ['and so ends earlier', { now: GRACE_END - 10_000, routing: early }, ZERO],
    ['counts from turning inactive if the switch has no time', { now: GRACE_END - 1, routing: { proxiedSince: undefined } }, wait('grace-period', GRACE_END)],
    ['counts from the last time in Serve mode', { now: GRACE_END + 9999, idle: served }, wait('grace-period', GRACE_END + 10_000)],
    ['and so ends later', { now: GRACE_END + 10_000, idle: served }, ZERO],
    ['never ends in Serve mode', { now: LATER, routing: serve }, wait('grace-period', GRACE_END)],
    ['not even where no probe is needed', { now: LATER, routing: serve, settings: { scraped: false } }, wait('grace-period', GRACE_END)],
  ]);
});

describe("the activator's probe", () => {
  const brief = { gracePeriodMs: 1000 };
  const directAt = LATER - 2000;
  // prettier-ignore
  table('inactive', [
    ['is needed', { now: LATER, idle: { probePassedAt: undefined } }, PROBE],
    ['unless the activator never leaves the path', { now: LATER, idle: { probePassedAt: undefined }, settings: { scraped: false } }, ZERO],
    ['is valid for 5 s', { now: LATER, idle: { probePassedAt: LATER - 5000 } }, ZERO],
    ['and no longer', { now: LATER, idle: { probePassedAt: LATER - 5001 } }, PROBE],
    ['counts from the last time in Serve mode', { now: LATER, idle: { directAt, probePassedAt: directAt }, settings: brief }, ZERO],
    ['and not before', { now: LATER, idle: { directAt, probePassedAt: directAt - 1 }, settings: brief }, PROBE],
  ]);
});
