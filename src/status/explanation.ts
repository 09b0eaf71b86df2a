// Puts a revision's latest plan into words. It decides nothing again.
import type { Sizing } from '../autoscaler/plan.ts';
import { REASONS } from '../autoscaler/reasons.ts';
import { keyOf } from '../protocol/stat.ts';
import type { SettingOrigin, WorkloadSettings } from '../config/types.ts';
import type { RevisionDetail } from '../controller/snapshot.ts';
import type { MetricReport } from '../scraper/app/target.ts';
import type { Explanation, Responder } from './answers.ts';
import { amount, counted, duration, offTarget, SHADOW_BLIND_SPOTS } from './words.ts';

const SOURCES: readonly [SettingOrigin['source'], string][] = [
  ['service', 'From the Service'],
  ['annotation', 'From annotations'],
  ['namespace', 'From the Namespace'],
  ['spec', 'From the spec'],
  ['configmap', 'From ConfigMaps'],
];

export function explain(revision: RevisionDetail, { now, shadow }: Responder): Explanation {
  const { note } = revision;
  const { plain } = revision.settings;
  const parts: [label: string, texts: string[]][] = [
    ['Why', [why(revision, now), ...(note ? [`Here, ${note}.`] : [])]],
    ['Load', plain ? [] : [load(revision)]],
    ['Metric', revision.appMetrics?.map(appMetric) ?? []],
    ['Forecast', forecast(revision, now)],
    ['Policy', [policy(revision)]],
    ...(revision.controls ?? []).map(({ label, text }): [string, string[]] => [label, [text]]),
    ['Scraping', plain ? [] : [scraping(revision)]],
    ['Failure', failures(revision, now)],
    ['Problem', revision.problems.map(({ key, message }) => `${key}: ${message}`)],
    ['Settings', origins(revision.origins)],
    ['Shadow', shadow ? [SHADOW_BLIND_SPOTS] : []],
  ];
  return {
    headline: headline(revision, shadow),
    lines: parts.flatMap(([label, texts]) => texts.map((text) => ({ label, text }))),
  };
}

function headline(revision: RevisionDetail, shadow: boolean): string {
  const { want, replicas, pods } = revision;
  const wants = shadow ? 'would get' : 'wants';
  const stays = shadow ? 'would be left as it is' : 'is left as it is';
  const clauses = [want === undefined ? stays : `${wants} ${counted(want, 'pod')}`];
  if (replicas !== undefined && (shadow || replicas !== want)) {
    clauses.push(
      `${shadow ? 'the live autoscaler set' : revision.settings.plain ? 'it has' : 'its Deployment has'} ${replicas}`,
    );
  }
  const others = { 'not ready': pods.notReady - pods.terminating, leaving: pods.terminating };
  const rest = Object.entries(others).map(([state, n]) => (n > 0 ? `, ${n} ${state}` : ''));
  return `${keyOf(revision)} ${clauses.join('; ')} (${pods.ready} ready${rest.join('')}).`;
}

const timeOf = (at: number): string => `${new Date(at).toISOString().slice(11, 19)} UTC`;

function why({ reason, until }: RevisionDetail, now: number): string {
  if (until === undefined || until <= now) return `${reason}: ${REASONS[reason]}`;
  return `${reason}, for ${duration(until - now)} more (until ${timeOf(until)}): ${REASONS[reason]}`;
}

function load({ sizing, settings, pods }: RevisionDetail): string {
  const unit = settings.metric === 'rps' ? 'requests a second' : 'requests in flight';
  // The setting named `target` is the capacity, which surprises people unless the share is shown.
  const share = `${amount((100 * settings.target) / settings.capacityPerPod)}% of ${amount(settings.capacityPerPod)}`;
  const target = `The target is ${amount(settings.target)} per pod (${share})`;
  if (!sizing) return `${pods.ready > 0 ? 'Unknown' : 'None reported'}. ${target}.`;
  const unknown = sizing.fresh || pods.ready === 0 ? '' : ' The newest seconds are unknown.';
  const silent = ` No answer from ${counted(sizing.silentPods, 'pod')}, which cannot count as idle.`;
  const doubt = sizing.silentPods > 0 ? unknown + silent : unknown;
  return (
    `${amount(sizing.stable)} ${unit} over the last ${duration(settings.stableWindowMs)}, ` +
    `${amount(sizing.panic)} over the last ${duration(settings.panicWindowMs)}.${doubt} ` +
    `${target}, so ${deciding(sizing, settings)} ${counted(sizing.need.pods, 'pod')}.` +
    offTarget(sizing.need, settings.target)
  );
}

function deciding(sizing: Sizing, { policy: name }: WorkloadSettings): string {
  const { figure, load: sized, queued } = sizing.need;
  if (queued > 0)
    return `the newest second's ${amount(sized)} and a queue of ${amount(queued)} need`;
  if (figure === 'newest') return `the newest second's ${amount(sized)} needs`;
  const average = `the ${figure === 'panic' ? 'shorter' : 'longer'} average`;
  if (amount(sized) === amount(sizing[figure])) return `${average} needs`;
  // Knative's arithmetic decides every two seconds, and the averages move in between.
  const own = sized < sizing[figure] ? 'without queued requests' : 'as the policy estimates it';
  const how = name === 'knative' ? 'at the last decision' : own;
  return `${average}, ${amount(sized)} ${how}, needs`;
}

function forecast({ forecast: next }: RevisionDetail, now: number): string[] {
  if (!next) return [];
  const due = next.burstAt > now ? `in ${duration(next.burstAt - now)}` : 'now';
  return [
    `A burst comes every ${duration(next.periodMs)}. The next is due ${due} (${timeOf(next.burstAt)}), ` +
      `and gets up to ${counted(next.pods, 'pod')} from ${timeOf(next.startAt)}.`,
  ];
}

function appMetric({
  name,
  service,
  target,
  total,
  pods,
  silentPods,
  failure,
}: MetricReport): string {
  const label = service ? `${name}, from the Service ${service},` : name;
  if (pods === undefined) return `${label} is unknown: ${failure}.`;
  const doubt = silentPods > 0 ? `No value from ${counted(silentPods, 'pod')}` : 'Taken as 0';
  const need = `At ${amount(target)} per pod, that needs ${counted(pods, 'pod')}.`;
  return `${label} is ${amount(total)} in all. ${need}${failure ? ` ${doubt}: ${failure}.` : ''}`;
}

function policy({ settings, mode }: RevisionDetail): string {
  const { minScale, maxScale } = settings;
  const bounds =
    maxScale > 0
      ? `${Math.min(minScale, maxScale)} to ${maxScale} pods`
      : `${minScale} or more pods`;
  if (settings.plain) return `${settings.policy}, with ${bounds}.`;
  const path = mode === 'Proxy' ? 'through the activator' : 'straight to the pods';
  const traffic = settings.reachable ? `Requests go ${path}.` : 'No route points at this revision.';
  return `${settings.policy}, with ${bounds}. ${traffic}`;
}

function scraping({ scrape, settings, pods, failingScrapes }: RevisionDetail): string {
  if (!scrape && !settings.scraped) return 'None: the activator stays in the path and reports.';
  if (pods.ready === 0) return 'None: no pod is ready.';
  if (!scrape) return 'Not started yet.';
  const route = scrape.route === 'direct' ? 'Direct to pods' : 'Through the Service';
  const failing = failingScrapes ? `Failing for ${failingScrapes} pods. ` : '';
  return `${failing}${route}. ${scrape.why}`;
}

function failures({ scrape, lastFailure }: RevisionDetail, now: number): string[] {
  const latest = { 'A scrape': scrape?.lastFailure, 'A write or probe': lastFailure };
  return Object.entries(latest).flatMap(([what, failure]) =>
    failure ? [`${what} failed ${duration(now - failure.at)} ago: ${failure.message}`] : [],
  );
}

function origins(all: readonly SettingOrigin[]): string[] {
  const lines = SOURCES.flatMap(([source, from]) => {
    const pairs = all
      .filter((one) => one.source === source)
      .map((one) => `${one.key}=${one.value}`);
    return pairs.length > 0 ? [`${from}: ${pairs.join(', ')}`] : [];
  });
  return [...lines, lines.length > 0 ? 'The rest are defaults.' : 'All are defaults.'];
}
