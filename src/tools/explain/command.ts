import { Command, Option } from 'commander';
import { ask } from './ask.ts';
import { type ConnectOptions, printAnswer, withConnectOptions, withReplicas } from './connect.ts';
import { parseQuery } from './lookup.ts';
import { parseSince, parseTime, type Past } from './past.ts';
import { linesOf, toJson, toText } from './print.ts';
import { ExplainError } from './replica.ts';

interface Options extends ConnectOptions {
  readonly namespace?: string;
  readonly json?: boolean;
  readonly at?: number;
  readonly since?: number;
}

const EXAMPLES = `
A deleted revision is found by NAMESPACE/NAME, with --at or --since. --shadow
needs the right to list pods. --json prints {explained, unused, warnings} for a
name, {recorded, past, warnings} with --at or --since, and {revisions, warnings}
for the table.
Exits 1 if the name is unknown or ambiguous, or if no replica answers. If only
some answer, it warns and exits 0.

Examples:
  tidegate explain                        a table of all revisions
  tidegate explain shop/checkout          a Service or a revision, through the kubeconfig
  tidegate explain checkout --at 03:00    what it had last night, and why
  tidegate explain checkout --since 2h    each of its decisions
  tidegate explain checkout --shadow      what a shadow would do
  tidegate explain --url localhost:9090   a forwarded port, or the address that the demo prints`;

export function explainCommand(): Command {
  const command = new Command('explain')
    .description('say why a revision has the pods it has')
    .argument('[name]', '[NAMESPACE/]NAME of a revision or a Service; without it, list them all')
    .option('-n, --namespace <name>', 'look only in this namespace')
    .option(
      '--at <time>',
      'what it had then: 03:00 in local time, 03:00Z, or with a date',
      (text) => parseTime(text),
    )
    .addOption(
      new Option('--since <duration>', 'its decisions over this long, up to 24h')
        .argParser(parseSince)
        .conflicts('at'),
    )
    .option('--json', 'print JSON');
  return withConnectOptions(command).addHelpText('after', EXAMPLES).action(explain);
}

function pastOf({ at, since }: Options): Past | undefined {
  if (at !== undefined) return { at };
  return since === undefined ? undefined : { sinceMs: since };
}

const explain = (name: string | undefined, options: Options): Promise<void> =>
  printAnswer(async (width) => {
    const query = { ...parseQuery(name, options.namespace), past: pastOf(options) };
    if (query.past && name === undefined) {
      throw new ExplainError('--at and --since need the name of a revision or a Service.');
    }
    const answer = await withReplicas(options, (discovery) => ask(discovery, query));
    const text = options.json ? toJson(answer) : toText(linesOf(answer, width));
    return { text, warnings: answer.warnings };
  });
