// Polls the status API and hands the answers to the parts of the page.
import { keyOf } from '../../protocol/stat.ts';
import { messageOf } from '../../runtime/log.ts';
import type { Explained, Listing, Overview, ErrorBody, Row } from '../answers.ts';
import { Chart } from './chart.ts';
import { showDetail, showMissing } from './detail.ts';
import { byId, setText } from './dom.ts';
import { RevisionList } from './list.ts';
import { showSummary } from './summary.ts';

/** Each list costs the autoscaler work for every revision, so a longer one is fetched less often. */
const REFRESH_MS = { least: 2000, perRevision: 1 };
const DEADLINE_MS = 15_000;

/** A proxy may serve the page under a prefix, with or without a slash at its end. */
const base = location.origin + location.pathname.replace(/\/*$/, '/');
const list = new RevisionList();
const chart = new Chart();
let rows: readonly Row[] = [];
/** The revision shown while the URL names none. */
let fallback = '';
let paused = false;
let polling = false;
let timer: number | undefined;

async function get<T>(path: string, allowedStatus?: number): Promise<T> {
  const response = await fetch(base + path, { signal: AbortSignal.timeout(DEADLINE_MS) });
  if (!response.ok && response.status !== allowedStatus) throw new Error(`HTTP ${response.status}`);
  return (await response.json()) as T;
}

function selectedKey(): string {
  const named = location.hash.slice(1);
  try {
    return decodeURIComponent(named) || fallback;
  } catch {
    return named;
  }
}

function warn(text: string): void {
  byId('trouble').hidden = text === '';
  setText(byId('trouble'), text);
}

function onFailure(error: unknown): void {
  warn(`No answer from tidegate (${messageOf(error)}). What you see may be out of date.`);
}

async function refreshDetail(): Promise<void> {
  const key = selectedKey();
  if (!key) return;
  list.select(key);
  const path = `api/revision?key=${encodeURIComponent(key)}`;
  const answer = await get<Explained | ErrorBody>(path, 404);
  if (key !== selectedKey()) return;
  if ('revision' in answer) showDetail(answer, chart);
  else showMissing(key, answer);
}

async function refresh(): Promise<void> {
  const [overview, listing] = await Promise.all([
    get<Overview>('api/status'),
    get<Listing>('api/revisions'),
  ]);
  rows = listing.revisions;
  showSummary(overview, rows);
  list.show(listing);
  if (rows.length > 0 && !rows.some((row) => keyOf(row) === fallback)) {
    fallback = keyOf(rows.reduce((largest, row) => (row.ready > largest.ready ? row : largest)));
  }
  await refreshDetail();
  warn(listing.ready ? '' : 'tidegate is still filling its caches, so revisions may be missing.');
}

/** Runs one refresh at a time, and none while the tab is hidden or updates are paused. */
function poll(): void {
  window.clearTimeout(timer);
  if (polling || paused || document.hidden) return;
  polling = true;
  void refresh()
    .catch(onFailure)
    .finally(() => {
      polling = false;
      const delayMs = Math.max(REFRESH_MS.least, rows.length * REFRESH_MS.perRevision);
      timer = window.setTimeout(poll, delayMs);
    });
}

list.start();
chart.start();
document.addEventListener('visibilitychange', poll);
window.addEventListener('hashchange', () => {
  // On a narrow screen the pane lies below the list.
  refreshDetail().then(() => byId('headline').scrollIntoView({ block: 'nearest' }), onFailure);
});
byId('pause').addEventListener('click', () => {
  paused = !paused;
  setText(byId('pause'), paused ? 'Resume updates' : 'Pause updates');
  poll();
});
poll();
