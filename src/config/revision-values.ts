import { DEFAULTS, KEYS, ROWS, type Key, type KeyName, type Values } from './keys.ts';
import { error, expected, warning } from './problems.ts';
import type { Problem, SettingOrigin } from './types.ts';

type Source = SettingOrigin['source'];

const BY_ANNOTATION = new Map(
  ROWS.flatMap(([name, key]) => (key.annotations ?? []).map((spelling) => [spelling, name])),
);

/** A ConfigMap key that repeats its default counts as the default. */
export const clusterSource = (cluster: Values, name: KeyName): Source =>
  cluster[name] === DEFAULTS[name] ? 'default' : 'configmap';

/** One revision's values by key, with the source of each and the problems found so far. */
export class RevisionValues {
  readonly cluster: Readonly<Values>;
  /** The values of the annotations that can be obeyed. */
  readonly annotated: Partial<Values> = {};
  /** The values in force: the cluster's, then the annotations', then whatever `set` was given. */
  readonly current: Values;
  readonly problems: Problem[] = [];
  readonly #spellings = new Map<KeyName, string>();
  readonly #sources = new Map<KeyName, Source>();

  constructor(cluster: Values, annotations: Readonly<Record<string, string>>) {
    this.cluster = cluster;
    this.current = { ...cluster };
    for (const [spelling, raw] of Object.entries(annotations)) {
      const name = BY_ANNOTATION.get(spelling);
      if (name === undefined) continue;
      const key: Key = KEYS[name];
      const first = key.annotations?.find((other) => annotations[other] !== undefined) ?? spelling;
      if (first === spelling) this.#read(name, spelling, raw);
      else if (annotations[first] !== raw) {
        this.problems.push(warning(spelling, `ignored, because ${first} is set too`));
      }
    }
  }

  set<K extends KeyName>(name: K, value: Values[K], source: Source): void {
    this.current[name] = value;
    this.#sources.set(name, source);
  }

  sourceOf(name: KeyName): Source {
    return this.#sources.get(name) ?? clusterSource(this.cluster, name);
  }

  /** Records a problem under the annotation's name as the user spelt it. */
  report(severity: typeof error, name: KeyName, message: string): void {
    this.problems.push(severity(this.#spellings.get(name) ?? name, message));
  }

  #read<K extends KeyName>(name: K, spelling: string, raw: string): void {
    const { type, admitted = type, tolerated } = KEYS[name] as Key<Values[K]>;
    let value = admitted.read(raw);
    if (value === undefined) {
      value = tolerated?.read(raw);
      const outcome = value === undefined ? 'ignored' : "Knative's webhook refuses it";
      this.problems.push(error(spelling, `${expected(admitted.expects, raw)}; ${outcome}`));
    }
    if (value === undefined) return;
    this.annotated[name] = value;
    this.#spellings.set(name, spelling);
    this.set(name, value, 'annotation');
  }
}
