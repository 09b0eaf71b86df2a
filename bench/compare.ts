// Measures two autoscalers on the same work, one after the other, and prints one table.
import { accessSync, appendFileSync, constants, mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { CONTROL_PLANE_TOOLS } from '../test/support/control-plane.ts';
import { runInSandbox, sandboxNeeds } from '../test/support/sandbox.ts';
import { getTool } from '../test/support/tools.ts';
import { readResults, renderTable } from './rig/results.ts';
import type { Outcome, Result } from './rig/results.ts';
import { RUNS } from './rig/runs.ts';
import type { Run } from './rig/runs.ts';
import { BUNDLE } from './rig/subject.ts';

interface Options {
  readonly peer?: string;
  readonly peerOnly?: boolean;
  readonly only?: readonly Run[];
  readonly revisions?: number;
  readonly save?: string;
  readonly report?: string;
}

type Contender = Pick<Result, 'side' | 'command'>;

const RUN_NAMES = RUNS.map((run) => run.name).join(', ');
// Refuses a mistyped size: ten times the largest run would already take hours.
const MAX_REVISIONS = 10_000;

function parseRuns(text: string): Run[] {
  return text.split(',').map((name) => {
    const run = RUNS.find((candidate) => candidate.name === name);
    if (!run) throw new InvalidArgumentError(`The runs are ${RUN_NAMES}.`);
    return run;
  });
}

function parseRevisions(text: string): number {
  const count = Number(text);
  if (Number.isInteger(count) && count >= 1 && count <= MAX_REVISIONS) return count;
  throw new InvalidArgumentError(`Expected a whole number from 1 to ${MAX_REVISIONS}.`);
}

/** A wrong path is reported now, and not after the other side's long run. */
function contender(side: Result['side'], [program = BUNDLE, ...args]: string[]): Contender {
  try {
    if (program.includes('/')) accessSync(program, constants.X_OK);
  } catch {
    const hint = program === BUNDLE ? ': run `npm run build`' : '';
    throw new Error(`${program} is not an executable${hint}`);
  }
  return { side, command: [program, ...args] };
}

async function measure(run: Run, revisions: number, who: Contender): Promise<Result> {
  const logs = mkdtempSync(join(tmpdir(), `tidegate-bench-${run.name}-`));
  const startMs = performance.now();
  const script = new URL('rig/measure.ts', import.meta.url);
  const { passed } = await runInSandbox(script, [run.name, `${revisions}`, logs, ...who.command]);
  const outcome: Outcome = passed
    ? JSON.parse(readFileSync(join(logs, 'outcome.json'), 'utf8'))
    : { figures: {}, failed: ['the rig itself runs to the end'] };
  const tookSeconds = Math.round((performance.now() - startMs) / 1000);
  const finishedAt = new Date().toISOString();
  return { run: run.name, revisions, ...who, ...outcome, finishedAt, tookSeconds, logs };
}

async function measureAll(command: string[], options: Options): Promise<Result[]> {
  if (options.peerOnly && !options.peer) throw new Error('--peer-only needs --peer');
  const contenders = [
    ...(options.peerOnly ? [] : [contender('subject', command)]),
    ...(options.peer ? [contender('peer', [resolve(options.peer)])] : []),
  ];
  const needs = sandboxNeeds();
  if (needs) throw new Error(`the benchmark needs ${needs}`);
  // Nothing can be installed from inside the private network namespace.
  for (const tool of CONTROL_PLANE_TOOLS) await getTool(tool);
  // A file that cannot be written or read back fails before the first run.
  if (options.save) appendFileSync(options.save, '');
  const results = options.save ? readResults(options.save) : [];

  for (const run of options.only ?? RUNS) {
    for (const who of contenders) {
      console.error(`Measuring ${run.name}: ${who.command.join(' ')}`);
      const result = await measure(run, options.revisions ?? run.revisions, who);
      console.error(JSON.stringify(result));
      if (options.save) appendFileSync(options.save, `${JSON.stringify(result)}\n`);
      if (who.side === 'subject' && result.failed.length > 0) process.exitCode = 1;
      results.push(result);
    }
  }
  return results;
}

const program = new Command('npm run bench --')
  .description("Compares an autoscaler's cost and speed with a peer's, on a real API server.")
  .argument('[command...]', 'the subject, which must itself be the process to measure')
  .option('--peer <binary>', "the autoscaler to compare with, such as Knative's")
  .option('--peer-only', 'skip the subject')
  .option('--only <runs>', `some of ${RUN_NAMES}, separated by commas`, parseRuns)
  .option('--revisions <count>', 'another size, for which no target is judged', parseRevisions)
  .option('--save <file>', 'append each run as a JSON line; the table covers the whole file')
  .addOption(
    new Option('--report <file>', 'run nothing, and print the table of a saved file').conflicts([
      'peer',
      'peerOnly',
      'only',
      'revisions',
      'save',
    ]),
  )
  .addHelpText(
    'after',
    `
The default subject is dist/tidegate.js. Of several saved runs of a kind, the median counts.
The exit code is 1 if the subject failed a check. Keep the machine otherwise idle.

Examples:
  npm run bench -- --peer ../serving/bin/autoscaler --only wake,spike --save runs.jsonl
  npm run bench -- --only steady --save runs.jsonl -- node --max-semi-space-size=16 dist/tidegate.js
  npm run bench -- --report runs.jsonl`,
  )
  .action(async (command: string[], options: Options) => {
    const { report } = options;
    console.log(renderTable(report ? readResults(report) : await measureAll(command, options)));
  });

await program.parseAsync().catch((error: Error) => program.error(`error: ${error.message}`));
