// Bundles the whole program into one executable. Usage: build.mjs [OUTFILE]
import { chmod } from 'node:fs/promises';
import { build } from 'esbuild';

const outfile = process.argv[2] ?? 'dist/tidegate.js';

await build({
  entryPoints: ['src/cli/main.ts'],
  outfile,
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20.18',
  // V8 keeps the source text in memory. Names stay, for readable stack traces and profiles.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 400,
  external: ['bufferutil', 'utf-8-validate'],
  banner: {
    js: `#!/usr/bin/env node
import { createRequire as bundleRequire } from 'node:module';
const require = bundleRequire(import.meta.url);`,
  },
  logLevel: 'warning',
});
await chmod(outfile, 0o755);
