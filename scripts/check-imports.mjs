// Checks that imports point down, that libraries stay in their folders, and that the autoscaler
// names no Knative object.
// Usage: check-imports.mjs [SRC]
import fs from 'node:fs';
import { isBuiltin } from 'node:module';
import { join, posix, sep } from 'node:path';
import { parseAst } from 'vite';

/** Top first. A part may import its own layer and those below, but never in a cycle. */
const LAYERS = [
  ['cli'],
  ['tools'],
  ['sandbox'],
  ['app'],
  ['core'],
  ['workloads'],
  ['controller', 'status', 'observability'],
  ['cardinality', 'kube', 'scraper', 'sharding'],
  ['runtime'],
  ['autoscaler', 'config', 'exposition', 'protocol'],
];
const PURE = LAYERS.at(-1);
/** The parts that a running controller must never load. */
const OFFLINE = ['tools', 'sandbox'];

/** Only src/workloads/knative may decide by these. */
const KNATIVE_OBJECTS =
  /PodAutoscaler|ServerlessService|\bSks|\bSKS\b|\bMetric\b|[Rr]evision|knative\.dev/;

/** The parts that may import each library. */
const LIBRARIES = {
  '@bufbuild/protobuf': ['protocol'],
  '@exodus/bytes': ['runtime'],
  '@kubernetes/client-node': ['kube', 'sharding', 'sandbox', 'tools'],
  '@prometheus-io/lezer-promql': ['exposition'],
  '@opentelemetry/exporter-metrics-otlp-grpc': ['observability'],
  '@opentelemetry/exporter-metrics-otlp-proto': ['observability'],
  '@opentelemetry/resources': ['observability'],
  '@opentelemetry/sdk-metrics': ['observability'],
  commander: ['cli', 'tools'],
  croner: ['config'],
  'csv-parse': ['tools'],
  esbuild: ['status'],
  'lru-cache': ['cardinality', 'controller', 'runtime', 'scraper'],
  pino: ['runtime'],
  'pprof-format': ['observability'],
  'prom-client': ['cardinality'],
  socks: ['kube'],
  undici: ['kube', 'scraper'],
  ws: ['workloads', 'sharding', 'sandbox'],
  yaml: ['config', 'kube', 'tools'],
};

const partOf = (file) => file.split('/')[0].replace(/\.ts$/, '');
const layerOf = (part) => LAYERS.findIndex((layer) => layer.includes(part));

/** Every import, re-export, `import()` and `import()` type in a syntax tree. */
function* importsIn(node) {
  if (node === null || typeof node !== 'object') return;
  if (node.source && /Import|Export/.test(node.type)) {
    const typeOnly =
      node.type === 'TSImportType' || (node.importKind ?? node.exportKind) === 'type';
    const lazy = node.type === 'ImportExpression';
    yield { name: node.source.value, typeOnly, lazy, start: node.start };
  }
  for (const child of Object.values(node)) yield* importsIn(child);
}

function libraryProblem(from, name) {
  if (isBuiltin(name)) return PURE.includes(from) ? `${from} is pure` : undefined;
  const homes = LIBRARIES[/^(@[^/]+\/)?[^/]+/.exec(name)?.[0]];
  if (!homes) return 'this library is not listed in scripts/check-imports.mjs';
  return homes.includes(from) ? undefined : `this library belongs in ${homes.join(', ')}`;
}

function directionProblem(file, target, { typeOnly, lazy }) {
  const from = partOf(file);
  const to = partOf(target);
  if (to === '..')
    return ['cli', 'observability'].includes(from) && target === '../package.json'
      ? undefined
      : 'outside src';
  if (layerOf(to) < layerOf(from)) return `${to} is above ${from}`;
  if (from === 'cli' && OFFLINE.includes(to) && !(file === 'cli/main.ts' && lazy)) {
    return `the controller would load ${to}; only cli/main.ts may, with import()`;
  }
  if (from === 'workloads' && to === from && file.split('/')[1] !== target.split('/')[1]) {
    return 'one workload kind may not import another';
  }
  if (from === 'controller' && to === 'status') return 'only app joins controller and status';
  if (from === 'status' && to === 'controller') {
    const allowed = typeOnly && target === 'controller/snapshot.ts';
    return allowed ? undefined : 'status may only import the types of controller/snapshot.ts';
  }
  return undefined;
}

function findCycle(edges, path) {
  for (const next of edges.get(path.at(-1)) ?? []) {
    if (path.includes(next)) return [...path.slice(path.indexOf(next)), next];
    const cycle = findCycle(edges, [...path, next]);
    if (cycle) return cycle;
  }
  return undefined;
}

const root = process.argv[2] ?? 'src';
const files = fs
  .readdirSync(root, { recursive: true })
  .map((file) => file.replaceAll(sep, '/'))
  .filter((file) => /\.[cm]?[jt]s$/.test(file))
  .sort((a, b) => a.localeCompare(b));
const problems = files.length > 0 ? [] : [`${root}: no source files`];
const edges = new Map(LAYERS.flat().map((part) => [part, new Set()]));

for (const file of files) {
  const from = partOf(file);
  if (layerOf(from) < 0) {
    problems.push(`${file}: ${from} has no layer in scripts/check-imports.mjs`);
    continue;
  }
  const text = fs.readFileSync(join(root, file), 'utf8');
  const named = from === 'autoscaler' && KNATIVE_OBJECTS.exec(text);
  if (named) problems.push(`${file}: the autoscaler names Knative's ${named[0]}`);
  for (const { name, start, ...how } of importsIn(parseAst(text, { lang: 'ts' }, file))) {
    let problem;
    if (typeof name !== 'string') problem = 'it cannot be checked';
    else if (!name.startsWith('.')) problem = libraryProblem(from, name);
    else {
      const target = posix.join(posix.dirname(file), name);
      problem = directionProblem(file, target, how);
      if (!problem && partOf(target) !== from) edges.get(from).add(partOf(target));
    }
    const line = text.slice(0, start).split('\n').length;
    if (problem) problems.push(`${file}:${line}: imports ${name ?? 'a computed name'}: ${problem}`);
  }
}

// Cycles between files are the linter's job. This finds those between folders.
const cycle = [...edges.keys()].map((part) => findCycle(edges, [part])).find(Boolean);
if (cycle) problems.push(`cycle: ${cycle.join(' -> ')}`);

for (const problem of problems) console.error(problem);
if (problems.length > 0) process.exitCode = 1;
else console.log(`The imports of ${files.length} files point down.`);
