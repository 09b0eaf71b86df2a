// Bundles the whole program into one executable. Usage: build.mjs [OUTFILE]
import { chmod } from 'node:fs/promises';
import { build } from 'esbuild';
import { tsImport } from 'tsx/esm/api';

const outfile = process.argv[2] ?? 'dist/tidegate.js';

// The module that compiles the status page runs now, and only its result is bundled.
const statusPage = {
  name: 'status-page',
  setup({ onLoad }) {
    onLoad({ filter: /src[\\/]status[\\/]assets\.ts$/ }, async () => {
      const { loadPage } = await tsImport('../src/status/assets.ts', import.meta.url);
      return { contents: `export const loadPage = () => (${JSON.stringify(loadPage())});` };
    });
  },
};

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
  // node-fetch, which client-node pulls in, has a fallback for URL that loads deprecated code.
  alias: { 'whatwg-url': 'node:url' },
  external: ['bufferutil', 'utf-8-validate'],
  banner: {
    js: `#!/usr/bin/env node
import { createRequire as bundleRequire } from 'node:module';
const require = bundleRequire(import.meta.url);`,
  },
  plugins: [statusPage],
  logLevel: 'warning',
});
await chmod(outfile, 0o755);
