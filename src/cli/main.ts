import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { explainCommand } from './explain.ts';

await new Command('tidegate').version(manifest.version).addCommand(explainCommand()).parseAsync();
