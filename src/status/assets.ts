// Compiles page/ into one document. scripts/build.mjs runs this and bundles only the result, so the
// bundle needs neither esbuild nor these files; vitest and tsx compile on the first request.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

export interface Page {
  readonly html: string;
  /** The Content-Security-Policy under which only this page's own script and style apply. */
  readonly policy: string;
}

const sourceOf = (name: string): string => fileURLToPath(new URL(`page/${name}`, import.meta.url));

function compile(name: string): string {
  const { outputFiles } = buildSync({
    entryPoints: [sourceOf(name)],
    bundle: true,
    write: false,
    target: 'es2022',
    minifyWhitespace: true,
  });
  return outputFiles.map((file) => file.text).join('');
}

/** The policy lists hashes, because behind `kubectl proxy` 'self' would allow every pod. */
const hashOf = (text: string): string =>
  `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

export function loadPage(): Page {
  const [style, script] = [compile('style.css'), compile('main.ts')];
  const html = readFileSync(sourceOf('index.html'), 'utf8')
    .replace('<!-- style.css -->', () => `<style>${style}</style>`)
    .replace('<!-- main.ts -->', () => `<script>${script}</script>`);
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    "connect-src 'self'",
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    // With this the browser refuses innerHTML and the other ways to set markup.
    "require-trusted-types-for 'script'",
  ].join('; ');
  return { html, policy };
}
