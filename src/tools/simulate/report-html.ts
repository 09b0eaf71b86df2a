// One page with no script and nothing to fetch, so that it can be mailed or attached to a ticket.
import { formatDuration } from '../../config/go-values.ts';
import { Plot, tickSeconds, type Shape } from '../../status/chart.ts';
import { summary, tableOf, type Comparison } from './report.ts';
import { MAX_POINTS } from './timeline.ts';

const MARGIN = { left: 52, right: 20, top: 8, bottom: 22 };

const STYLE = `
:root { color-scheme: light dark; --page: #fff; --ink: #1c2128; --soft: #59636e; --rule: #dde1e6;
  --load: #6e7781; --pods: #1f6fd0; --starting: #e09b13; --queue: #cf3b3b }
@media (prefers-color-scheme: dark) { :root { --page: #14171c; --ink: #e6eaf0; --soft: #9aa5b1;
  --rule: #2e343d; --load: #8d98a5; --pods: #4c94e8; --starting: #e3ad3f; --queue: #f2706a } }
body { max-width: 1040px; margin: 2rem auto; padding: 0 1rem; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif }
h1 { font-size: 1.5rem; margin: 0 0 .5rem } h2 { font-size: 1.15rem; margin: 1.75rem 0 .25rem }
p { margin: 0; color: var(--soft); overflow-wrap: anywhere }
table { border-collapse: collapse; margin: 1.25rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .25rem 0 .25rem 2rem; text-align: right; border-bottom: 1px solid var(--rule) }
tr > :first-child { padding-left: 0; text-align: left; font-weight: normal }
figure, .table { margin: .25rem 0; overflow-x: auto } figcaption { font-size: .85rem; color: var(--soft) }
figcaption span { margin-right: 1.25rem }
figcaption span::before { content: ''; display: inline-block; width: .7em; height: .7em; margin-right: .4em;
  background: var(--colour) }
svg { display: block; min-width: 720px } text { fill: var(--soft); font-size: 12px }
path { fill: var(--colour) } .grid { stroke: var(--rule) }
.load { --colour: var(--load) } .pods { --colour: var(--pods) } .starting { --colour: var(--starting) }
.queue { --colour: var(--queue) } .needed { --colour: var(--ink) }
path.needed { fill: none; stroke: var(--colour); stroke-width: .8 }`;

const escape = (text: string): string =>
  text.replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);

function renderTable([heading = [], ...rows]: string[][]): string {
  const head = heading.map((cell) => `<th scope="col">${escape(cell)}</th>`).join('');
  const body = rows.map(([name = '', ...cells]) => {
    const values = cells.map((cell) => `<td>${escape(cell)}</td>`).join('');
    return `<tr><th scope="row">${escape(name)}</th>${values}</tr>`;
  });
  return `<div class="table"><table><tr>${head}</tr>${body.join('')}</table></div>`;
}

function renderShape({ tag, attributes, text }: Shape): string {
  const pairs = Object.entries(attributes).map(([name, value]) => ` ${name}="${value}"`);
  return `<${tag}${pairs.join('')}${text === undefined ? '/>' : `>${text}</${tag}>`}`;
}

function timeLabel(second: number, tick: number): string {
  if (tick >= 86_400) return `${second / 86_400}d`;
  if (tick >= 3600) return `${second / 3600}h`;
  return tick >= 60 ? `${second / 60}m` : `${second}s`;
}

type Layer = { readonly name: string; readonly style: string; readonly values: readonly number[] };

export function renderHtml(comparison: Comparison): string {
  const { runs, simulation, source } = comparison;
  const { requests, serviceTimeMs, settings } = simulation;
  const secondsPerPoint = runs[0]?.timeline.secondsPerPoint ?? 1;
  const load = runs[0]?.timeline.load ?? [];
  const loadPerPod = settings.target * (settings.metric === 'rps' ? serviceTimeMs / 1000 : 1);
  const needed = load.map((inFlight) => inFlight / loadPerPod);
  const mostPods = Math.max(...needed, ...runs.flatMap(({ timeline }) => timeline.pods));
  const mostQueued = Math.max(...runs.flatMap(({ timeline }) => timeline.queued));

  const seconds = requests.length;
  const { left, right, top, bottom } = MARGIN;
  const x = (second: number): string =>
    (left + (MAX_POINTS * Math.min(second, seconds)) / seconds).toFixed(1);

  const figure = (height: number, highest: number, ...layers: Layer[]): string => {
    const plot = new Plot({ left, top, width: MAX_POINTS, height }, highest);
    const shapes = plot.valueAxis();
    const tick = tickSeconds(seconds, 10);
    for (let second = 0; second <= seconds; second += tick) {
      shapes.push(plot.timeLabel(x(second), timeLabel(second, tick)));
    }
    for (const { style, values } of layers) {
      // A run has no gaps, so only the first step's `from` is drawn.
      const steps = values.map((value, i) => ({
        from: left,
        to: x((i + 1) * secondsPerPoint),
        value,
      }));
      shapes.push(plot.series('area', style, steps));
    }
    const label = layers.map(({ name }) => name).join(', ');
    const legend = layers.map(({ name, style }) => `<span class="${style}">${name}</span>`);
    const box = `0 0 ${left + MAX_POINTS + right} ${top + height + bottom}`;
    const svg = `<svg viewBox="${box}" role="img" aria-label="${label}">${shapes.map(renderShape).join('')}</svg>`;
    return `<figure><figcaption>${legend.join('')}</figcaption>${svg}</figure>`;
  };
  const sections = runs.flatMap(({ policy, timeline }) => [
    `<h2>${policy}</h2>`,
    figure(
      150,
      mostPods,
      { name: 'Pods starting', style: 'starting', values: timeline.pods },
      { name: 'Pods ready', style: 'pods', values: timeline.ready },
      { name: 'Pods that the load needs', style: 'needed', values: needed },
    ),
    figure(70, mostQueued, { name: 'Requests queued', style: 'queue', values: timeline.queued }),
  ]);
  const points =
    secondsPerPoint > 1
      ? ` Each point is the highest value in ${formatDuration(secondsPerPoint * 1000)}.`
      : '';

  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>tidegate simulate: ${escape(source)}</title>
<style>${STYLE}</style>
<h1>tidegate simulate</h1>
${summary(comparison)
  .map((line) => `<p>${escape(line)}</p>`)
  .join('\n')}
${renderTable(tableOf(comparison))}
<p>These figures come from a model. Charts of one kind share their scale.${points}</p>
<h2>Load</h2>
${figure(90, Math.max(...load), { name: 'Requests in flight, if none had to wait', style: 'load', values: load })}
${sections.join('\n')}
</html>
`;
}
