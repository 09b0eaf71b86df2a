import { Command, Option } from 'commander';
import { integerFrom } from '../../config/value-types.ts';
import { loadKubeConfig, NoCredentials, type CredentialSource } from '../../kube/credentials.ts';
import { createApiTransport } from '../../kube/undici-transport.ts';
import { messageOf } from '../../runtime/log.ts';
import { parser } from '../options.ts';
import { ask, type Answer } from './ask.ts';
import { ReplicaFinder, SHADOW_SELECTOR, type DiscoveryOptions } from './cluster.ts';
import { parseQuery, type Query } from './lookup.ts';
import { linesOf, toJson, toText } from './print.ts';
import { ExplainError, replicaAt } from './replica.ts';

interface Options extends DiscoveryOptions, CredentialSource {
  readonly namespace?: string;
  readonly url?: string;
  readonly json?: boolean;
}

const EXAMPLES = `
Examples:
  tidegate explain                        a table of all revisions
  tidegate explain shop/checkout          a Service or a revision, through the kubeconfig
  tidegate explain checkout --shadow      what a shadow would do
  tidegate explain --url localhost:9090   a forwarded port, or the address that the demo prints`;

const CLUSTER_OPTIONS = ['kubeconfig', 'context', 'systemNamespace', 'shadow', 'pod', 'port'];

const parsePort = parser(integerFrom(1, 65_535), '1 to 65535');

export function explainCommand(): Command {
  return new Command('explain')
    .description('say why a revision has the pods it has')
    .argument('[name]', '[NAMESPACE/]NAME of a revision or a Service; without it, list them all')
    .option('-n, --namespace <name>', 'look only in this namespace')
    .option('--json', 'print JSON')
    .addOption(
      new Option('--url <address>', 'ask the tidegate whose status page is here').conflicts(
        CLUSTER_OPTIONS,
      ),
    )
    .option('--kubeconfig <file>', 'default: KUBECONFIG, a service account or ~/.kube/config')
    .option('--context <name>', 'the kubeconfig context')
    .option('--system-namespace <name>', 'where the autoscaler runs', 'knative-serving')
    .option('--shadow', `ask the pod labelled ${SHADOW_SELECTOR}, not the Leases' holders`)
    .option('--pod <name>', "ask this pod, not the Leases' holders")
    .option('--port <number>', "default: the pod's port named metrics, or 9090", parsePort)
    .addHelpText('after', EXAMPLES)
    .action(explain);
}

async function explain(name: string | undefined, options: Options): Promise<void> {
  // A reader such as `head` may leave early.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
  try {
    const answer = await answerTo(parseQuery(name, options.namespace), options);
    const width = process.stdout.columns || Infinity;
    process.stdout.write(options.json ? toJson(answer) : toText(linesOf(answer, width)));
    process.stderr.write(toText(answer.warnings));
  } catch (error) {
    const lines = error instanceof ExplainError ? error.lines : [messageOf(error)];
    const hint = error instanceof NoCredentials ? ['For the demo, pass --url.'] : [];
    process.stderr.write(`error: ${toText([...lines, ...hint])}`);
    process.exitCode = 1;
  }
}

async function answerTo(query: Query, options: Options): Promise<Answer> {
  if (options.url !== undefined)
    return ask({ replicas: [replicaAt(options.url)], errors: [] }, query);
  const transport = createApiTransport(loadKubeConfig(options));
  try {
    return await ask(await new ReplicaFinder(transport, options).find(), query);
  } finally {
    await transport.close();
  }
}
