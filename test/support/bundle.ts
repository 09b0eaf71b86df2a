import fs from 'node:fs';

/** The flags that a bundle gives Node when it is run directly. `node BUNDLE` does not apply them. */
export function nodeFlagsOf(bundle: string): string[] {
  const header = fs.readFileSync(bundle, 'utf8').split('\n', 2).join('\n');
  return header.match(/--[\w=-]+/g) ?? [];
}
