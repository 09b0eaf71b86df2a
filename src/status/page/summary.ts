// The header, the notices and the four tiles.
import { isHold } from '../../autoscaler/reasons.ts';
import type { AddressabilityReport } from '../../scraper/target.ts';
import type { Overview, Row } from '../answers.ts';
import { hasPods } from '../columns.ts';
import { SHADOW_BLIND_SPOTS } from '../words.ts';
import { byId, grouped, setItems, setText } from './dom.ts';
import { differs } from './list.ts';

const VERDICTS: Record<AddressabilityReport['cluster'], string> = {
  addressable: 'Addressable',
  'not-addressable': 'Not addressable',
  untested: 'Untested',
};

const say = (id: string, text: string): void => setText(byId(id), text);

export function showSummary(overview: Overview, rows: readonly Row[]): void {
  const { podName, shadow, problems } = overview;
  document.title = `tidegate · ${podName}`;
  say('pod', podName);
  byId('shadow-badge').hidden = byId('shadow').hidden = !shadow;
  say('shadow', `This tidegate changes nothing. ${SHADOW_BLIND_SPOTS}`);
  byId('problems').hidden = problems.length === 0;
  const lines = problems.map(({ severity, key, message }) => `${severity}: ${key}: ${message}`);
  setItems(byId('problem-list'), lines);

  showFleet(rows, shadow);
  showVerdicts(overview.addressability);
  showBudget(overview.series);
}

function showFleet(rows: readonly Row[], shadow: boolean): void {
  const count = (test: (row: Row) => boolean): string => grouped(rows.filter(test).length);
  const sum = (field: 'want' | 'replicas' | 'ready', over = rows): string =>
    grouped(over.reduce((total, row) => total + (row[field] ?? 0), 0));
  const notes = [`${count(hasPods)} with pods`, `${count((row) => isHold(row.reason))} holding`];
  if (rows.some((row) => row.blind)) notes.push(`${count((row) => row.blind)} with unknown load`);
  say('revisions-figure', grouped(rows.length));
  say('revisions-note', notes.join(', '));
  if (shadow) {
    // A revision that we have no answer for must not count as a saving.
    const both = rows.filter((row) => row.want !== undefined && row.replicas !== undefined);
    say('pods-figure', `${sum('want', both)} tidegate, ${sum('replicas', both)} live`);
    say('pods-note', `The answers differ for ${count(differs)} of ${grouped(both.length)}`);
  } else {
    say('pods-figure', `${sum('ready')} ready`);
    say('pods-note', `${sum('want')} wanted`);
  }
}

function showVerdicts({ cluster, namespaces, revisions }: AddressabilityReport): void {
  const counts = Object.entries(revisions)
    .filter(([, count]) => count > 0)
    .map(([verdict, count]) => `${grouped(count)} ${verdict.replace('-', ' ')}`);
  say('verdict-figure', VERDICTS[cluster]);
  say(
    'verdict-note',
    counts.length > 0 ? `Revisions: ${counts.join(', ')}` : 'Nothing scraped yet',
  );
  // There may be thousands, so they are drawn only when asked for.
  const details = byId<HTMLDetailsElement>('verdicts');
  const draw = (): void => {
    const shown = details.open ? namespaces : [];
    const lines = shown.map(({ name, verdict }) => `${name}: ${VERDICTS[verdict].toLowerCase()}`);
    setItems(byId('verdict-list'), lines.length > 0 ? lines : ['No namespace has a verdict.']);
  };
  details.ontoggle = draw;
  draw();
}

function showBudget({ limit, own, overflow }: Overview['series']): void {
  const bar = byId<HTMLProgressElement>('series-bar');
  bar.max = Math.max(1, limit);
  bar.value = own;
  bar.classList.toggle('full', overflow > 0);
  say('series-figure', `${grouped(own)} of ${grouped(limit)}`);
  say(
    'series-note',
    overflow > 0
      ? `${grouped(overflow)} more summed under _overflow`
      : 'Every revision has its own series',
  );
}
