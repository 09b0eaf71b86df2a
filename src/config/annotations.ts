import { ROWS, type Key, type KeysWith, type ValueOf } from './keys.ts';
import { error, expected, warning } from './problems.ts';
import type { Problem } from './types.ts';

export type AnnotatedKey = KeysWith<{ annotations: readonly string[] }>;
export type Overrides = { [K in AnnotatedKey]?: ValueOf<K> };

export interface Annotated {
  /** The values that can be used. */
  readonly values: Overrides;
  /** How each of them was spelt, for messages. */
  readonly spellings: Partial<Record<AnnotatedKey, string>>;
  readonly problems: Problem[];
}

const BY_SPELLING = new Map<string, [AnnotatedKey, Key]>(
  ROWS.flatMap(([name, key]) =>
    (key.annotations ?? []).map((spelling) => [spelling, [name as AnnotatedKey, key]] as const),
  ),
);

/** Walks the few annotations that are present, not the table: this runs for every revision. */
export function readAnnotations(annotations: Readonly<Record<string, string>>): Annotated {
  const values: Record<string, unknown> = {};
  const spellings: Annotated['spellings'] = {};
  const problems: Problem[] = [];
  for (const [spelling, raw] of Object.entries(annotations)) {
    const row = BY_SPELLING.get(spelling);
    if (!row) continue;
    const [name, key] = row;
    const first = key.annotations?.find((other) => annotations[other] !== undefined);
    if (first !== undefined && first !== spelling) {
      if (annotations[first] !== raw) {
        problems.push(warning(spelling, `ignored, because ${first} is set too`));
      }
      continue;
    }
    const type = key.admitted ?? key.type;
    let value = type.read(raw);
    if (value === undefined) {
      value = key.tolerated?.read(raw);
      const outcome = value === undefined ? 'ignored' : "Knative's webhook refuses it";
      problems.push(error(spelling, `${expected(type.expects, raw)}; ${outcome}`));
    }
    if (value === undefined) continue;
    values[name] = value;
    spellings[name] = spelling;
  }
  return { values, spellings, problems };
}
