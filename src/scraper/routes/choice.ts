import type { NetworkSettings, ScrapeRoute } from '../../config/types.ts';
import type { CachedAddressability } from './addressability.ts';
import type { ScrapeReport } from '../target.ts';

/** What one revision has seen for itself since it last woke. */
export type DirectRouteResult =
  | 'none'
  /** It took the direct route, and nothing has spoken against that. */
  | 'direct'
  /** Its pods' IPs gave no answer while the Service did. */
  | 'unreachable';

export interface RouteChoice extends Pick<ScrapeReport, 'route' | 'why'> {
  /** True if a setting decides, so that nothing is tested and there is no fallback. */
  readonly fixed: boolean;
}

const fixed = (route: RouteChoice['route'], why: string): RouteChoice => ({
  route,
  why,
  fixed: true,
});
const found = (route: RouteChoice['route'], why: string): RouteChoice => ({
  route,
  why,
  fixed: false,
});

const BY_SETTING = {
  service: fixed('service', 'The scrape route is set to "service".'),
  direct: fixed('direct', 'The scrape route is set to "direct".'),
  enabled: fixed('service', 'mesh-compatibility-mode is "enabled".'),
  disabled: fixed('direct', 'mesh-compatibility-mode is "disabled".'),
};
const UNTESTED = found('service', 'No test has shown yet that pods can be reached by their IPs.');
const UNREACHABLE = found('service', 'Its pods gave no answer at their IPs, but the Service did.');
const UNCONTRADICTED = found('direct', 'So far, each of its pods has answered at its own IP.');
const BY_VERDICT = {
  addressable: {
    revision: found('direct', 'Each of its pods answers at its own IP.'),
    namespace: found('direct', 'Other pods in its namespace answer at their own IPs.'),
    cluster: found('direct', 'Other pods in the cluster answer at their own IPs.'),
  },
  'not-addressable': {
    revision: found('service', 'A mesh balances requests to its pods, which is fine.'),
    namespace: found(
      'service',
      'A mesh balances requests to pods in its namespace, which is fine.',
    ),
    cluster: found('service', 'A mesh balances requests to pods in this cluster, which is fine.'),
  },
};

export function chooseRoute(
  setting: ScrapeRoute,
  meshMode: NetworkSettings['meshMode'],
  { verdict, scope }: CachedAddressability,
  directResult: DirectRouteResult,
): RouteChoice {
  if (setting !== 'auto') return BY_SETTING[setting];
  if (meshMode !== 'auto') return BY_SETTING[meshMode];
  if (directResult === 'unreachable') return UNREACHABLE;
  // Where workloads differ, a neighbour's verdict must not undo a route that works.
  if (directResult === 'direct' && verdict !== 'addressable') return UNCONTRADICTED;
  return verdict === 'untested' ? UNTESTED : BY_VERDICT[verdict][scope];
}
