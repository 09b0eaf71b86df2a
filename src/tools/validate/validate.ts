import {
  applyMap,
  DEFAULT_CONFIG,
  type ClusterConfig,
  type MapName,
} from '../../config/cluster.ts';
import { KPA_CLASS } from '../../config/keys.ts';
import { mapOrigins } from '../../config/origins.ts';
import { error, warning } from '../../config/problems.ts';
import { resolveRevision, settingOrigins } from '../../config/revision.ts';
import type { RevisionInput, SettingOrigin } from '../../config/types.ts';
import { rounded } from '../../config/value-types.ts';
import { InputError, readTextFile } from '../../runtime/text-file.ts';
import { mapsIn } from './config-maps.ts';
import { FileFindings, type Finding } from './findings.ts';
import { manifestsIn, type Manifest } from './objects.ts';
import { checkRevision, describesRevision } from './revisions.ts';
import { parseTrees } from './tree.ts';

/** Holds a few thousand Services. The YAML parser needs many times a file's size in memory. */
export const MAX_MANIFEST_BYTES = 16 * 2 ** 20;

export interface CheckedObject {
  readonly kind: string;
  readonly name: string;
  readonly namespace: string | undefined;
  readonly file: string;
  readonly line: number;
  /** The ConfigMap whose settings these are. */
  readonly configMap?: MapName;
  /** For a revision: the autoscaler that handles it. */
  readonly class?: string;
  /** For a revision of ours: the load aimed for on each pod, which is capacity × utilization. */
  readonly targetPerPod?: number;
  readonly settings: readonly SettingOrigin[];
}

export interface Report {
  readonly ok: boolean;
  readonly problems: readonly Finding[];
  readonly objects: readonly CheckedObject[];
  /** Objects that hold no autoscaler settings. */
  readonly skipped: number;
}

export interface Validation {
  readonly report: Report;
  /** The data of each ConfigMap; the last one given, if there were several. */
  readonly maps: ReadonlyMap<MapName, Readonly<Record<string, string>>>;
  readonly revisions: readonly RevisionInput[];
}

/** Checks files together: revisions are resolved against the ConfigMaps in any of them. */
export async function validate(paths: readonly string[], read = readTextFile): Promise<Validation> {
  const files: FileFindings[] = [];
  let manifests: Manifest[] = [];
  for (const path of new Set(paths)) {
    const findings = new FileFindings(path === '-' ? '<stdin>' : path);
    files.push(findings);
    try {
      const trees = parseTrees(await read(path, MAX_MANIFEST_BYTES));
      if (trees.length === 0) throw new InputError('there is no YAML or JSON document in it');
      manifests = manifests.concat(manifestsIn(trees, findings));
    } catch (failure) {
      if (!(failure instanceof InputError)) throw failure;
      findings.add(error('', failure.message), failure.line);
    }
  }

  const checked = new Map<Manifest, CheckedObject[]>();
  const { config, maps } = checkMaps(manifests, checked);
  const revisions: RevisionInput[] = [];
  for (const manifest of manifests.filter(describesRevision)) {
    const { input, className } = checkRevision(manifest, config);
    const object = { ...identify(manifest), class: className, settings: [] };
    if (className !== KPA_CLASS) {
      checked.set(manifest, [object]);
      continue;
    }
    revisions.push(input);
    const targetPerPod = rounded(resolveRevision(config, input).settings.target);
    checked.set(manifest, [{ ...object, targetPerPod, settings: settingOrigins(config, input) }]);
  }

  if (checked.size === 0) {
    manifests[0]?.findings.add(warning('', 'no object holds autoscaler settings'), undefined);
  }
  const problems = files.flatMap((findings) => findings.list());
  const report = {
    ok: problems.every(({ severity }) => severity === 'warning'),
    problems,
    objects: manifests.flatMap((manifest) => checked.get(manifest) ?? []),
    skipped: manifests.length - checked.size,
  };
  return { report, maps, revisions };
}

function identify(manifest: Manifest): Omit<CheckedObject, 'settings'> {
  const { kind, name, namespace, tree, findings } = manifest;
  return { kind, name, namespace, file: findings.file, line: tree.line };
}

function checkMaps(
  manifests: readonly Manifest[],
  checked: Map<Manifest, CheckedObject[]>,
): { config: ClusterConfig; maps: Validation['maps'] } {
  const maps = new Map<MapName, Readonly<Record<string, string>>>();
  const hasRevisions = manifests.some(describesRevision);
  for (const manifest of manifests) {
    for (const source of mapsIn(manifest)) {
      const { name, line, data } = source;
      // Each ConfigMap is applied to the defaults, as by a controller that has just started.
      const { config, problems } = applyMap(DEFAULT_CONFIG, name, data);
      for (const problem of problems) manifest.findings.add(problem, source.lineOf(problem.key));
      if (maps.has(name) && hasRevisions) {
        const message = 'given more than once; revisions are checked against the last';
        manifest.findings.add(warning(name, message), line);
      }
      maps.set(name, data);
      const settings = mapOrigins(config, name);
      const object = { ...identify(manifest), line, configMap: name, settings };
      checked.set(manifest, [...(checked.get(manifest) ?? []), object]);
    }
  }
  let config = DEFAULT_CONFIG;
  for (const [name, data] of maps) config = applyMap(config, name, data).config;
  return { config, maps };
}
