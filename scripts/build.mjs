// Bundles the program into one executable. Each `*.lazy.ts` becomes a file beside it, because V8
// would parse and keep its text even if it never ran.
// Usage: build.mjs [OUTFILE]
import { chmod, readFile, writeFile } from 'node:fs/promises';
import { isBuiltin } from 'node:module';
import { basename, dirname, join, sep } from 'node:path';
import { build } from 'esbuild';
import { tsImport } from 'tsx/esm/api';

const outfile = process.argv[2] ?? 'dist/tidegate.js';

// These make the process smaller or cheaper; docs/performance.md has the figures.
// The Dockerfile repeats them, and a test compares the two lists.
const V8_FLAGS = [
  // Optimising undici's HTTP parser takes memory that malloc never gives back.
  '--no-wasm-tier-up',
  '--no-wasm-dynamic-tiering',
  // The old generation would otherwise grow to four times its live size between collections.
  '--heap-growing-percent=30',
  // The first list teaches V8 that objects last, and it would then allocate those of every
  // decision in the old generation, where only a full collection frees them.
  '--no-allocation-site-pretenuring',
  // With a young generation this small, more threads cost more than they save.
  '--no-parallel-scavenge',
  // Code that runs every second reaches the top compiler anyway, so the middle one only adds work.
  '--no-maglev',
];
// In MiB. The first list would otherwise grow the young generation to its maximum, for good.
// It goes first in NODE_OPTIONS, so that a value of the user's wins.
const SEMI_SPACE = '--max-semi-space-size=4';
// glibc would otherwise keep freed memory in an arena for each of V8's threads.
const ONE_ARENA = 'MALLOC_ARENA_MAX=${MALLOC_ARENA_MAX:-1}';

// To sh, the second line replaces the shell with Node. To Node, it is a string and a comment.
// `#!/usr/bin/env -S node FLAGS` would be plainer, but BusyBox's env has no -S.
const START_NODE = `#!/bin/sh
':' //; ${ONE_ARENA} NODE_OPTIONS="${SEMI_SPACE} $NODE_OPTIONS" exec node ${V8_FLAGS.join(' ')} "$0" "$@"`;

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

// Unpacking the PromQL grammar takes 0.7 MB of heap, which most clusters never need. esbuild runs a
// module at its first require(), and unlike import() that leaves the settings' parsers synchronous.
const lazyGrammar = {
  name: 'lazy-grammar',
  setup({ onLoad }) {
    onLoad({ filter: /src[\\/]exposition[\\/]grammar\.ts$/ }, () => ({
      contents: `export const promqlParser = () => require('@prometheus-io/lezer-promql').parser;`,
    }));
  },
};

// Importing a built-in module runs all its getters. Those of http load Node's own copy of undici,
// and those of tls the root certificates. require() runs none.
const requiredBuiltins = {
  name: 'required-builtins',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^[\w:/]+$/ }, ({ path, kind }) =>
      kind === 'import-statement' && isBuiltin(path) ? { path, namespace: 'builtin' } : undefined,
    );
    onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = require('${path}');`,
    }));
  },
};

// The entry files of these libraries run every part, and each would stay in memory: 750 generated
// models, and fetch, WebSocket, caches and mocks. esbuild fails on an import that these lack.
const USED_PARTS = {
  '@kubernetes/client-node/dist/index.js': `export { KubeConfig } from './config.js';`,
  '@kubernetes/client-node/dist/gen/index.js': `
    export { createConfiguration } from './configuration.js';
    export { ServerConfiguration } from './servers.js';`,
  'undici/index.js': `
    import Dispatcher from './lib/dispatcher/dispatcher.js';
    import request from './lib/api/api-request.js';
    Dispatcher.prototype.request = request;
    export { default as Client } from './lib/dispatcher/client.js';
    export { default as buildConnector } from './lib/core/connect.js';
    export { default as errors } from './lib/core/errors.js';
    export { default as util } from './lib/core/util.js';`,
};
const usedParts = {
  name: 'used-parts',
  setup({ onLoad }) {
    onLoad({ filter: /index\.js$/ }, ({ path }) => {
      const contents = USED_PARTS[path.replaceAll(sep, '/').split('/node_modules/').at(-1)];
      return contents && { contents };
    });
  },
};

/** From the name of each file that is loaded on demand to its source. */
const lazyFiles = new Map();
const lazyImports = {
  name: 'lazy-imports',
  setup({ onResolve }) {
    onResolve({ filter: /\.lazy\.ts$/ }, ({ path, resolveDir }) => {
      const name = `tidegate-${basename(path, '.lazy.ts')}.mjs`;
      lazyFiles.set(name, join(resolveDir, path));
      return { path: `./${name}`, external: true };
    });
  },
};

const REQUIRE = `import { createRequire as bundleRequire } from 'node:module';
const require = bundleRequire(import.meta.url);`;

const common = {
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
  logLevel: 'warning',
};

await build({
  ...common,
  entryPoints: ['src/cli/main.ts'],
  outfile,
  banner: { js: `${START_NODE}\n${REQUIRE}` },
  plugins: [statusPage, lazyGrammar, requiredBuiltins, usedParts, lazyImports],
});
// One character outside ASCII, which esbuild leaves in comments and regular expressions, would make
// V8 keep the whole text at two bytes a character.
const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
await writeFile(outfile, (await readFile(outfile, 'utf8')).replace(/[\x80-\uffff]/g, escaped));
await chmod(outfile, 0o755);
for (const [name, source] of lazyFiles) {
  const beside = join(dirname(outfile), name);
  await build({ ...common, entryPoints: [source], outfile: beside, banner: { js: REQUIRE } });
}
