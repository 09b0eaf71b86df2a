// Writes the per-revision series as text. prom-client would store every value and then render them
// all without yielding, which stalls scaling at a few thousand revisions.
import { FAMILIES, type Family, type MeasuredRevision } from './families.ts';

/** No Kubernetes name starts with an underscore, so this cannot collide with a revision. */
const OVERFLOW = '_overflow';

/**
 * About 64 KiB, which is a socket's buffer and well under a millisecond of work.
 * Test: "the event loop runs between small chunks".
 */
const LINES_PER_CHUNK = 250;

/** Knative's exporter adds these to its series, so a query may select on them. */
const KNATIVE_SCOPE =
  ',otel_scope_name="knative.dev/serving/pkg/autoscaler",otel_scope_schema_url="",otel_scope_version=""';

type Names = Pick<MeasuredRevision, 'namespace' | 'name' | 'service' | 'configuration'>;

const escape = (value: string): string =>
  value.replace(/["\\\n]/g, (found) => (found === '\n' ? '\\n' : `\\${found}`));

const labelsOf = (names: Names): string =>
  `k8s_namespace_name="${escape(names.namespace)}",` +
  `kn_configuration_name="${escape(names.configuration)}",` +
  `kn_revision_name="${escape(names.name)}",` +
  `kn_service_name="${escape(names.service)}"`;

const OVERFLOW_LABELS = labelsOf({
  namespace: OVERFLOW,
  name: OVERFLOW,
  service: OVERFLOW,
  configuration: OVERFLOW,
});

function line({ name }: Family, labels: string, value: number | undefined): string {
  if (value === undefined || !Number.isFinite(value)) return '';
  return `${name}{${labels}${name.startsWith('kn_') ? KNATIVE_SCOPE : ''}} ${value}\n`;
}

function sum(family: Family, revisions: readonly MeasuredRevision[]): number | undefined {
  let total: number | undefined;
  for (const revision of revisions) {
    const value = family.read(revision);
    if (value !== undefined && Number.isFinite(value)) total = (total ?? 0) + value;
  }
  return total;
}

export function* revisionChunks(
  own: readonly MeasuredRevision[],
  overflow: readonly MeasuredRevision[],
): Generator<string> {
  const labelled = own.map((revision) => ({ revision, labels: labelsOf(revision) }));
  for (const family of FAMILIES) {
    let chunk = `# HELP ${family.name} ${family.help}\n# TYPE ${family.name} gauge\n`;
    let lines = 0;
    for (const { revision, labels } of labelled) {
      const text = line(family, labels, family.read(revision));
      chunk += text;
      if (text !== '' && ++lines % LINES_PER_CHUNK === 0) {
        yield chunk;
        chunk = '';
      }
    }
    yield chunk + (family.summed ? line(family, OVERFLOW_LABELS, sum(family, overflow)) : '');
  }
}
