// Limits on the `tidegate.dev/` annotations. Knative's webhook enforces `max-scale-limit` on its own
// annotations only, and a tenant can set ours on a PodAutoscaler at any time.
import type { Annotated, AnnotatedKey, Overrides } from './annotations.ts';
import { defaultOf, type AutoscalerValues } from './keys.ts';
import { warning } from './problems.ts';
import type { Problem, RevisionSettings } from './types.ts';

type Limited = Pick<
  RevisionSettings,
  'maxScale' | 'maxScaleLimit' | 'sparePods' | 'paused' | 'pinnedReplicas'
>;

const DEFAULT_SPARE_PODS = defaultOf('tidegate.spare-pods');
const DEFAULT_PAUSED = defaultOf('tidegate.paused');

/** An annotation, other than a pin, that can keep more pods than the cluster's settings would. */
function keepsMorePods(cluster: AutoscalerValues, own: Overrides): AnnotatedKey | undefined {
  if (own['tidegate.spare-pods']) return 'tidegate.spare-pods';
  if (own['tidegate.paused']) return 'tidegate.paused';
  if ((own['tidegate.max-hold'] ?? 0) > cluster['tidegate.max-hold']) return 'tidegate.max-hold';
  const addsHolds =
    own['tidegate.policy'] === 'adaptive' && cluster['tidegate.policy'] === 'knative';
  return addsHolds ? 'tidegate.policy' : undefined;
}

export function limitOverrides(
  cluster: AutoscalerValues,
  { values: own, spellings }: Annotated,
  reachable: boolean,
): { limited: Limited; problems: Problem[] } {
  const problems: Problem[] = [];
  const tell = (name: AnnotatedKey, message: string): void => {
    problems.push(warning(spellings[name] ?? name, message));
  };
  const maxScaleLimit = cluster['max-scale-limit'];
  const limit = maxScaleLimit || Infinity;

  // A revision that is older than the limit may have a higher max-scale, or none. Knative obeys
  // that, and so do we, unless the revision uses our annotations to keep more pods.
  let maxScale = own['max-scale'] ?? cluster['max-scale'];
  const cause = keepsMorePods(cluster, own);
  if (cause && (maxScale || Infinity) > limit) {
    tell(cause, `may not take a revision past max-scale-limit ${limit}; using max-scale ${limit}`);
    maxScale = limit;
  }

  if (!reachable) {
    // Spare pods get no warning: they belong in a template, so every old revision has them.
    const ended = 'ignored, because no route points at the revision';
    if (own['tidegate.paused']) tell('tidegate.paused', ended);
    if (own['tidegate.pinned-replicas'] !== undefined) tell('tidegate.pinned-replicas', ended);
    const none = { sparePods: 0, paused: false, pinnedReplicas: undefined };
    return { limited: { maxScale, maxScaleLimit, ...none }, problems };
  }

  const withinLimit = (
    name: 'tidegate.spare-pods' | 'tidegate.pinned-replicas',
  ): number | undefined => {
    const pods = own[name];
    if (pods === undefined || pods <= limit) return pods;
    tell(name, `${pods} is above max-scale-limit ${limit}; using ${limit}`);
    return limit;
  };
  const limited = {
    maxScale,
    maxScaleLimit,
    sparePods: withinLimit('tidegate.spare-pods') ?? DEFAULT_SPARE_PODS,
    paused: own['tidegate.paused'] ?? DEFAULT_PAUSED,
    pinnedReplicas: withinLimit('tidegate.pinned-replicas'),
  };
  return { limited, problems };
}
