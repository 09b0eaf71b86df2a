// What the demo shows, as text. Nothing here touches a terminal.
import { isHold, REASONS } from '../../autoscaler/reasons.ts';
import type { Reason } from '../../autoscaler/plan.ts';
import { counted } from '../../status/words.ts';
import type { Sample } from './story.ts';

export interface RevisionScene {
  readonly name: string;
  readonly about: string;
  readonly load: number;
  readonly ready: number;
  readonly replicas: number;
  readonly podStarts: number;
  /** Undefined until the controller has decided. */
  readonly reason: Reason | undefined;
  readonly samples: readonly Sample[];
}

export interface Scene {
  readonly second: number;
  readonly revisions: readonly RevisionScene[];
  readonly sidecar: { readonly services: number; readonly addresses: number };
  readonly pageUrl: string;
  readonly explainCommand: string;
}

export interface Terminal {
  readonly columns: number;
  readonly rows: number;
  readonly colour: boolean;
}

const STYLES = { plain: 0, bold: 1, dim: 2, green: 32, yellow: 33, magenta: 35, cyan: 36 };
type Span = readonly [style: keyof typeof STYLES, text: string];
type Line = readonly Span[];

const BARS = '▁▂▃▄▅▆▇█';
/** The width of "  load 123 ", in front of each chart. */
const GUTTER = 11;

const clockOf = (second: number): string =>
  `${Math.floor(second / 60)}:${String(second % 60).padStart(2, '0')}`;

/** Zero is a dot, so that one pod and no pod look different. */
function sparkline(values: readonly number[], top: number): string {
  const bar = (value: number): string => BARS.charAt(Math.ceil((value / top) * BARS.length) - 1);
  return values.map((value) => (value > 0 ? bar(value) : '·')).join('');
}

function chart(scene: Scene, revision: RevisionScene, of: keyof Sample, columns: number): Line {
  const valuesOf = ({ samples }: RevisionScene): number[] =>
    samples.slice(-Math.max(1, columns - GUTTER)).map((sample) => sample[of]);
  // One scale for all revisions, so that their charts compare.
  const top = Math.max(1, ...scene.revisions.flatMap(valuesOf));
  const now = of === 'load' ? revision.load : revision.ready;
  return [
    ['dim', `  ${of} `],
    ['bold', `${String(now).padStart(3)} `],
    [of === 'load' ? 'cyan' : 'green', sparkline(valuesOf(revision), top)],
  ];
}

function reasonSpan(reason: Reason | undefined): Span {
  if (!reason) return ['dim', 'starting'];
  if (isHold(reason)) return ['yellow', reason];
  return [reason === 'panic' || reason === 'backlog' ? 'magenta' : 'plain', reason];
}

/** The same block at three heights, tallest first. */
function blocksOf(scene: Scene, revision: RevisionScene, columns: number): Line[][] {
  const { name, about, reason, podStarts } = revision;
  const load = chart(scene, revision, 'load', columns);
  const pods = chart(scene, revision, 'pods', columns);
  const title: Line = [
    ['bold', `${name}  `],
    ['dim', about],
  ];
  const why: Line = [
    ['dim', '  why      '],
    reasonSpan(reason),
    ['dim', reason ? `  ${REASONS[reason]}` : ''],
  ];
  const brief: Line = [
    ['bold', `${name}  `],
    reasonSpan(reason),
    ['dim', `  ${counted(podStarts, 'pod start')}  ${about}`],
  ];
  const starts: Span = ['dim', `  (${counted(podStarts, 'pod start')})`];
  return [
    [[...title, starts], load, pods, why, []],
    [brief, load, pods, []],
    [brief, load, pods],
    [brief, pods],
  ];
}

function sidecarSentence({ sidecar, revisions }: Scene): string {
  const pods = revisions.reduce((sum, revision) => sum + revision.podStarts, 0);
  const addresses = `${sidecar.addresses} pod ${sidecar.addresses === 1 ? 'address' : 'addresses'}`;
  return `Sidecar: ${addresses} and ${counted(sidecar.services, 'Service')} remembered, after ${counted(pods, 'pod')}`;
}

export const invitation = (scene: Scene): string[] => [
  `Status page: ${scene.pageUrl}`,
  `Try: ${scene.explainCommand}`,
];

function paint(line: Line, { columns, colour }: Terminal): string {
  let room = columns;
  const parts = line.map(([style, text]) => {
    const shown =
      text.length > room && room > 0 ? `${text.slice(0, room - 1)}…` : text.slice(0, room);
    room -= shown.length;
    return colour && shown ? `\x1b[${STYLES[style]}m${shown}\x1b[0m` : shown;
  });
  return parts.join('');
}

/** One screenful. Only the invitation may wrap, since a cut command would be of no use. */
export function frame(scene: Scene, terminal: Terminal): string[] {
  const { columns, rows } = terminal;
  const header: Line[] = [
    [
      ['bold', 'tidegate demo  '],
      ['plain', `${clockOf(scene.second)}  `],
      ['dim', 'Ctrl-C ends it. A column is a second; waits are shortened.'],
    ],
    [],
  ];
  const sidecar: Line = [['plain', sidecarSentence(scene)]];
  const footer = invitation(scene);
  const footerRows = footer.reduce((sum, text) => sum + Math.ceil(text.length / columns), 0);
  const room = Math.max(0, rows - footerRows);

  const blocks = scene.revisions.map((revision) => blocksOf(scene, revision, columns));
  const layouts = [0, 1, 2, 3].map((size) => [
    ...header,
    ...blocks.flatMap((sizes) => sizes[size] ?? []),
    sidecar,
  ]);
  const lines = layouts.find((layout) => layout.length <= room) ?? layouts.at(-1) ?? [];
  return [...lines.slice(0, room).map((line) => paint(line, terminal)), ...footer];
}

/** What the plain lines are about. The live view has it beside each chart. */
export const legend = (scene: Scene): string[] => [
  ...scene.revisions.map(({ name, about }) => `  ${name}: ${about}`),
  'Load is the requests in flight at that instant. Pods follow averages, and so trail it.',
];

/** One line for each revision whose replicas or reason changed. */
export function changes(scene: Scene, before: Scene | undefined): string[] {
  const width = Math.max(...scene.revisions.map(({ name }) => name.length));
  return scene.revisions.flatMap(({ name, load, replicas, reason }, i) => {
    const was = before?.revisions[i];
    if (!reason || (was?.replicas === replicas && was.reason === reason)) return [];
    const pods = was && was.replicas !== replicas ? `${was.replicas} -> ${replicas}` : replicas;
    const columns = [
      clockOf(scene.second),
      name.padEnd(width),
      `load ${String(load).padEnd(3)}`,
      `pods ${String(pods).padEnd(8)}`,
      reason,
    ];
    return [columns.join('  ')];
  });
}

export const summary = (scene: Scene): string[] => [
  `After ${clockOf(scene.second)}:`,
  ...scene.revisions.map(
    ({ name, about, podStarts }) => `  ${name}: ${counted(podStarts, 'pod start')} (${about})`,
  ),
  sidecarSentence(scene),
];
