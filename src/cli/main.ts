import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { messageOf } from '../runtime/log.ts';
import { demoCommand } from './demo.ts';
import { explainCommand } from './explain.ts';
import { runCommand } from './run.ts';
import { validateCommand } from './validate.ts';
import { simulateCommand } from './simulate.ts';

const program = new Command('tidegate')
  .description('A drop-in autoscaler for Knative Serving. With no command, it runs.')
  .version(manifest.version)
  .addCommand(runCommand(), { isDefault: true })
  .addCommand(demoCommand())
  .addCommand(validateCommand())
  .addCommand(simulateCommand())
  .addCommand(explainCommand())
  .addHelpText('after', '\nExample:\n  tidegate demo');

// The default command would take a misspelt one for its own argument, with a puzzling error.
const [first] = process.argv.slice(2);
const names = [...program.commands.map((command) => command.name()), 'help'];
if (first && !first.startsWith('-') && !names.includes(first)) {
  program.error(`tidegate: no command ${JSON.stringify(first)}; there are ${names.join(', ')}`);
}

await program
  .parseAsync()
  .catch((error: unknown) => program.error(`tidegate: ${messageOf(error)}`));
