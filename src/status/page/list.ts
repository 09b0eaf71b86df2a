// The table of revisions. All rows are sorted and filtered here; one page of them is drawn.
import { keyOf } from '../../protocol/stat.ts';
import { isHold, type Reason, REASONS } from '../../autoscaler/reasons.ts';
import type { Listing, Row } from '../answers.ts';
import { cellOf, FIGURES, hasPods, titleOf, type Column } from '../columns.ts';
import { compareNames, duration } from '../words.ts';
import { byId, element, formatCount, setText } from './dom.ts';

/** Few enough to redraw on every key press. */
const PAGE_SIZE = 100;

export const differs = ({ want, replicas }: Row): boolean =>
  want !== undefined && replicas !== undefined && want !== replicas;
const hashOf = (key: string): string => `#${encodeURIComponent(key).replace('%2F', '/')}`;

const VIEWS: Readonly<Record<string, (row: Row) => boolean>> = {
  running: hasPods,
  held: (row) => isHold(row.reason),
  blind: (row) => row.blind,
  differing: differs,
};

const FAULTS: readonly Reason[] = [
  'no-data',
  'stale-cache',
  'no-target',
  'not-owned',
  'activation-timed-out',
];
const RISING: readonly Reason[] = ['panic', 'backlog', 'activating', 'scale-up-rate'];

function cssClassOf(reason: Reason): string {
  if (FAULTS.includes(reason)) return 'bad';
  if (RISING.includes(reason)) return 'rising';
  return isHold(reason) ? 'hold' : '';
}

type SortColumn = Column<string | number | undefined>;
const BY_NAME: SortColumn = { title: 'Revision', value: keyOf };
const BY_REASON: SortColumn = { title: 'Reason', value: (row) => row.reason };

/** One revision's row. It lasts while the revision is on the page, and so keeps the focus. */
class RowView {
  readonly node = element('tr');
  readonly link: HTMLAnchorElement;
  readonly #cells = FIGURES.map((column) => ({ column, cell: element('td') }));
  readonly #reason = element('span');

  constructor(row: Row) {
    this.link = element('a', row.name);
    this.link.prepend(element('span', `${row.namespace}/`));
    this.link.href = hashOf(keyOf(row));
    const [first, last] = [element('td'), element('td')];
    first.append(this.link);
    last.append(this.#reason);
    this.node.append(first, ...this.#cells.map(({ cell }) => cell), last);
    this.node.addEventListener('click', ({ target }) => {
      if (target instanceof Node && !this.link.contains(target)) this.link.click();
    });
  }

  update(row: Row, now: number): void {
    for (const { column, cell } of this.#cells) {
      setText(cell, cellOf(column, row, '?'));
      cell.classList.toggle('differs', column.shadowTitle !== undefined && differs(row));
    }
    const left = row.until !== undefined && row.until > now ? ` ${duration(row.until - now)}` : '';
    setText(this.#reason, row.reason + left);
    this.#reason.className = `tag ${cssClassOf(row.reason)}`;
    this.#reason.title = REASONS[row.reason];
  }
}

export class RevisionList {
  readonly #body = byId('rows');
  readonly #filter = byId<HTMLInputElement>('filter');
  readonly #view = byId<HTMLSelectElement>('show');
  readonly #headers = [BY_NAME, ...FIGURES, BY_REASON].map((column) => ({
    column,
    cell: element('th'),
    button: element('button', column.title),
  }));
  #listing: Listing | undefined;
  #sorted: readonly Row[] = [];
  #drawn = new Map<string, RowView>();
  #order = { column: BY_NAME, descending: false };
  #page = 0;
  #selected = '';

  start(): void {
    for (const { column, cell, button } of this.#headers) {
      cell.scope = 'col';
      cell.append(button);
      byId('columns').append(cell);
      button.addEventListener('click', () => this.#sortBy(column));
    }
    this.#filter.addEventListener('input', () => this.#goToPage(0));
    this.#view.addEventListener('change', () => this.#goToPage(0));
    byId('previous').addEventListener('click', () => this.#goToPage(this.#page - 1));
    byId('next').addEventListener('click', () => this.#goToPage(this.#page + 1));
    document.addEventListener('keydown', (event) => this.#onKey(event));
  }

  show(listing: Listing): void {
    this.#listing = listing;
    for (const { column, button } of this.#headers) {
      setText(button, titleOf(column, listing.shadow));
    }
    const differing = this.#view.querySelector('[value=differing]');
    if (differing && listing.shadow) setText(differing, 'tidegate ≠ live');
    this.#sort();
    this.#draw();
  }

  select(key: string): void {
    this.#selected = key;
    this.#draw();
  }

  #sortBy(column: SortColumn): void {
    // The largest figures are the interesting ones, so they come first.
    const isFigure = column !== BY_NAME && column !== BY_REASON;
    const descending = column === this.#order.column ? !this.#order.descending : isFigure;
    this.#order = { column, descending };
    this.#sort();
    this.#goToPage(0);
  }

  #sort(): void {
    const { column, descending } = this.#order;
    const rows = this.#listing?.revisions ?? [];
    // No figure is negative, so an unknown one sorts below them all.
    const keyed = rows.map((row) => ({ row, key: keyOf(row), value: column.value(row) ?? -1 }));
    keyed.sort((a, b) => {
      const order =
        typeof a.value === 'number' && typeof b.value === 'number'
          ? a.value - b.value
          : compareNames(String(a.value), String(b.value));
      return (descending ? -order : order) || compareNames(a.key, b.key);
    });
    this.#sorted = keyed.map(({ row }) => row);
    for (const header of this.#headers) {
      const direction = descending ? 'descending' : 'ascending';
      header.cell.ariaSort = header.column === column ? direction : null;
    }
  }

  #goToPage(page: number): void {
    this.#page = page;
    this.#draw();
    this.#body.closest('.scroll')?.scrollTo({ top: 0 });
  }

  #matching(): Row[] {
    const words = this.#filter.value.toLowerCase().split(/\s+/);
    const inView = VIEWS[this.#view.value];
    return this.#sorted.filter((row) => {
      const text = `${keyOf(row)} ${row.service} ${row.reason}`.toLowerCase();
      return (inView?.(row) ?? true) && words.every((word) => text.includes(word));
    });
  }

  #draw(): void {
    if (!this.#listing) return;
    const matching = this.#matching();
    const lastPage = Math.ceil(matching.length / PAGE_SIZE) - 1;
    this.#page = Math.max(0, Math.min(this.#page, lastPage));
    const start = this.#page * PAGE_SIZE;
    const rows = matching.slice(start, start + PAGE_SIZE);
    this.#drawRows(rows, this.#listing.now);

    const none =
      this.#sorted.length > 0 ? 'No revision matches.' : 'This replica has no revisions.';
    const range = `${formatCount(start + 1)}–${formatCount(start + rows.length)}`;
    setText(byId('count'), rows.length > 0 ? `${range} of ${formatCount(matching.length)}` : none);
    // A button that is truly disabled would drop the keyboard's focus.
    byId('previous').ariaDisabled = String(this.#page === 0);
    byId('next').ariaDisabled = String(this.#page >= lastPage);
    byId('previous').hidden = byId('next').hidden = lastPage < 1;
  }

  #drawRows(rows: readonly Row[], now: number): void {
    const focused = document.activeElement;
    const drawn = new Map<string, RowView>();
    rows.forEach((row, index) => {
      const key = keyOf(row);
      const view = this.#drawn.get(key) ?? new RowView(row);
      drawn.set(key, view);
      view.update(row, now);
      view.link.ariaCurrent = String(key === this.#selected);
      const occupant = this.#body.children[index] ?? null;
      if (occupant !== view.node) this.#body.insertBefore(view.node, occupant);
    });
    while (this.#body.children.length > rows.length) this.#body.lastElementChild?.remove();
    this.#drawn = drawn;

    // The table is one stop for the Tab key, and the arrow keys move within it.
    const links = [...drawn.values()].map(({ link }) => link);
    const current = links.find((link) => link === focused);
    const stop = current ?? drawn.get(this.#selected)?.link ?? links[0];
    for (const link of links) link.tabIndex = link === stop ? 0 : -1;
    current?.focus({ preventScroll: true });
  }

  #onKey(event: KeyboardEvent): void {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const links = [...this.#drawn.values()].map(({ link }) => link);
    const stops: HTMLElement[] = [this.#filter, ...links];
    const at = stops.findIndex((stop) => stop === event.target);
    let next: HTMLElement | undefined;
    if (event.key === '/' && at !== 0) next = this.#filter;
    else if (event.key === 'ArrowDown' && at >= 0) next = stops[at + 1];
    else if (event.key === 'ArrowUp' && at > 0) next = stops[at - 1];
    if (!next) return;
    event.preventDefault();
    next.focus();
    this.#draw();
  }
}
