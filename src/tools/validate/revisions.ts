import type { ClusterConfig } from '../../config/cluster.ts';
import { HPA_CLASS, KNATIVE_PREFIX, KPA_CLASS, TIDEGATE_PREFIX } from '../../config/keys.ts';
import { error, expected, warning } from '../../config/problems.ts';
import { resolveRevision } from '../../config/revision.ts';
import { ANNOTATION_NAMES, nearest } from '../../config/spelling.ts';
import type { RevisionInput } from '../../config/types.ts';
import type { Manifest } from './objects.ts';
import { child, textAt, type Tree } from './tree.ts';

const CLASS = `${KNATIVE_PREFIX}class`;
const CONCURRENCY = 'containerConcurrency';

export const describesRevision = ({ kind }: Manifest): boolean =>
  kind === 'Service' || kind === 'Configuration' || kind === 'Revision' || kind === 'PodAutoscaler';

/** Checks the revision that a manifest describes, and says which autoscaler would handle it. */
export function checkRevision(
  manifest: Manifest,
  config: ClusterConfig,
): { input: RevisionInput; className: string } {
  const { kind, tree, findings } = manifest;
  const base = kind === 'Service' || kind === 'Configuration' ? ['spec', 'template'] : [];
  const annotations = findings.strings(tree, ...base, 'metadata', 'annotations');
  const input = {
    annotations: annotations.data,
    containerConcurrency: readConcurrency(manifest, base),
    reachability: textAt(tree, 'spec', 'reachability') ?? '',
  };
  findMisplaced(manifest, base);

  const className = annotations.data[CLASS] ?? config.values['pod-autoscaler-class'];
  if (className === KPA_CLASS || className === HPA_CLASS) {
    for (const problem of resolveRevision(config, input).problems) {
      // The HPA class has metrics of its own.
      if (className === HPA_CLASS && problem.key === `${KNATIVE_PREFIX}metric`) continue;
      findings.add(problem, annotations.lineOf(problem.key));
    }
  } else if (className.endsWith('.knative.dev')) {
    const message = expected(`${KPA_CLASS} or ${HPA_CLASS}`, className);
    findings.add(error(CLASS, message), annotations.lineOf(CLASS));
  } else if (/^[kh]pa$/i.test(className) || nearest(className, [KPA_CLASS], 3)) {
    const message = `${expected(`${KPA_CLASS} or ${HPA_CLASS}`, className)}; neither will scale it`;
    findings.add(warning(CLASS, message), annotations.lineOf(CLASS));
  }
  return { input, className };
}

function readConcurrency({ tree, findings }: Manifest, base: string[]): number {
  const field = findings.fields(tree, ...base, 'spec').get(CONCURRENCY);
  if (field === undefined || field.value.kind === 'null') return 0;
  const { value, line } = field;
  const text = 'text' in value ? value.text : value.kind;
  const count = Number(text);
  if (value.kind === 'number' && Number.isInteger(count) && count >= 0) return count;
  findings.add(error(CONCURRENCY, expected('a whole number of at least 0, unquoted', text)), line);
  return 0;
}

const isSetting = (key: string): boolean =>
  key.startsWith(KNATIVE_PREFIX) || key.startsWith(TIDEGATE_PREFIX) || ANNOTATION_NAMES.has(key);

/** One level of indentation too few or too many is the commonest reason a setting does nothing. */
function findMisplaced({ tree, findings }: Manifest, base: string[]): void {
  const annotationsPath = [...base, 'metadata', 'annotations'].join('.');
  const specPath = [...base, 'spec'].join('.');
  const seen = new Set<Tree>();
  const visit = (at: Tree, path: string): void => {
    if (path === annotationsPath || seen.has(at)) return;
    seen.add(at);
    if (at.kind === 'list') for (const item of at.items) visit(item, `${path}[]`);
    if (at.kind !== 'map') return;
    for (const [key, { line, value }] of at.fields) {
      if (isSetting(key)) {
        const refused = path === 'metadata.annotations' && key.startsWith(KNATIVE_PREFIX);
        const outcome = refused ? "Knative's webhook refuses it" : 'ignored';
        const message = `${outcome} under ${path || 'the top level'}; move it to ${annotationsPath}`;
        findings.add((refused ? error : warning)(key, message), line);
      } else if (key === CONCURRENCY ? path !== specPath : isTypo(key, path)) {
        findings.add(warning(key, `ignored; did you mean ${specPath}.${CONCURRENCY}?`), line);
      }
      visit(value, path === '' ? key : `${path}.${key}`);
    }
  };
  const isTypo = (key: string, path: string): boolean =>
    path === specPath && nearest(key, [CONCURRENCY]) !== undefined;
  if (child(tree, ...base) === undefined) {
    findings.add(warning(base.join('.'), 'missing, so the defaults are shown'), tree.line);
  }
  visit(tree, '');
}
