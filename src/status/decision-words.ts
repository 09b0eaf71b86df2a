// Puts recorded decisions into words, for `explain --at` and `--since`.
import type { Need } from '../autoscaler/plan.ts';
import { REASONS } from '../autoscaler/reasons.ts';
import type { Decision } from '../controller/snapshot.ts';
import type { Explanation } from './answers.ts';
import { amount, counted, offTarget } from './words.ts';

export const UNITS: Readonly<Record<Decision['unit'], string>> = {
  concurrency: 'requests in flight',
  rps: 'requests a second',
  pods: "pods' worth of application metrics",
};

/** The pods that a decision wanted, or the range of those that were folded into it. */
export const wantedOf = ({ want, least = want }: Decision): string =>
  least === want ? amount(want) : `${least} to ${want}`;

/** The figure that a policy sized for, which may be none of those that were measured. */
function sizedFor({ figure, load, queued }: Need, measured: Decision): string {
  const isOwn = figure !== 'newest' && amount(load) !== amount(measured[figure]);
  const source = {
    stable: 'the stable average',
    panic: 'the panic average',
    newest: 'the newest second',
  };
  const queue = queued > 0 ? ` and a queue of ${amount(queued)}` : '';
  return `${amount(load)}${queue} from ${isOwn ? "the policy's own average" : source[figure]}`;
}

export interface DecisionTimes {
  /** The time that was asked for, and the start and the end of the decision, as they are shown. */
  readonly asked: string;
  readonly from: string;
  readonly until: string | undefined;
}

export function explainDecision(
  key: string,
  decision: Decision,
  { asked, from, until }: DecisionTimes,
  shadow: boolean,
): Explanation {
  const { reason, want, count, replicas, ready, load, stable, panic, target, unit, need } =
    decision;
  const time = { label: 'When', text: `From ${from} until ${until ?? 'now'}.` };
  if (!reason) {
    const headline = `At ${asked}, ${key} was deleted, or with a replica that has no record of it.`;
    return { headline, lines: [time] };
  }
  const pods = decision.least === want ? counted(want ?? 0, 'pod') : `${wantedOf(decision)} pods`;
  const wish =
    want === undefined ? 'was left as it was' : `${shadow ? 'would have got' : 'wanted'} ${pods}`;
  const figures =
    stable === undefined
      ? `${ready > 0 ? 'Unknown' : 'None reported'}.`
      : `${amount(stable)} ${UNITS[unit]} over the stable window, ${amount(panic)} over the panic window, ` +
        `and ${load === undefined ? 'unknown' : amount(load)} in the newest second.`;
  const sized = need
    ? ` It was sized for ${sizedFor(need, decision)}, which needed ${counted(need.pods, 'pod')}.${offTarget(need, target)}`
    : '';
  const fold = `${count} decisions are folded into this one, which wanted the most pods.`;
  return {
    headline: `At ${asked}, ${key} ${wish}.`,
    lines: [
      time,
      ...(count > 1 ? [{ label: 'When', text: fold }] : []),
      { label: 'Why', text: `${reason}: ${REASONS[reason]}` },
      { label: 'Load', text: `${figures} The target was ${amount(target)} per pod.${sized}` },
      { label: 'Pods', text: `It had ${replicas} (${ready} ready) when this was decided.` },
    ],
  };
}
