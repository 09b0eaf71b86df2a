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

// The entry points of these two load the whole library, which costs the controller memory.
// Importing anything else from them fails the build. The end-to-end tests run what is left.
const PARTS = {
  undici: `import Client from './undici/lib/dispatcher/client.js';
    import request from './undici/lib/api/api-request.js';
    Client.prototype.request = request;
    export { Client };
    export { default as errors } from './undici/lib/core/errors.js';`,
  '@kubernetes/client-node': `export { KubeConfig } from './@kubernetes/client-node/dist/config.js';`,
};
const usedParts = {
  name: 'used-parts',
  setup({ onResolve, onLoad }) {
    const filter = new RegExp(`^(${Object.keys(PARTS).join('|')})$`);
    const namespace = 'used-parts';
    onResolve({ filter }, ({ path }) => ({ path, namespace }));
    onLoad({ filter, namespace }, ({ path }) => ({
      contents: PARTS[path],
      resolveDir: 'node_modules',
    }));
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
  plugins: [statusPage, usedParts],
  logLevel: 'warning',
});
await chmod(outfile, 0o755);
