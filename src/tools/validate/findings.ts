import { error, quote } from '../../config/problems.ts';
import type { Problem } from '../../config/types.ts';
import type { Field, Tree } from './tree.ts';

export interface Finding extends Problem {
  readonly file: string;
  /** Absent where the fault is with the file as a whole. */
  readonly line: number | undefined;
}

/** A map of strings, such as a ConfigMap's data, and the line of each key. */
export interface StringMap {
  readonly data: Readonly<Record<string, string>>;
  lineOf(key: string): number;
}

/** Collects one file's problems. Its readers also report what the API server would refuse. */
export class FileFindings {
  readonly file: string;
  /** Keyed by content, so that a problem in a YAML anchor that is used twice is listed once. */
  readonly #found = new Map<string, Finding>();

  constructor(file: string) {
    this.file = file;
  }

  add(problem: Problem, line: number | undefined): void {
    const finding = { ...problem, file: this.file, line };
    this.#found.set(JSON.stringify(finding), finding);
  }

  list(): Finding[] {
    return [...this.#found.values()].sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
  }

  /** The fields of the map at `path`: none if it is absent, or is something else. */
  fields(root: Tree, ...path: string[]): ReadonlyMap<string, Field> {
    let fields = this.#open(root, '');
    for (const name of path) fields = this.#open(fields.get(name)?.value, name);
    return fields;
  }

  #open(tree: Tree | undefined, name: string): ReadonlyMap<string, Field> {
    if (tree?.kind !== 'map') {
      if (tree && tree.kind !== 'null') {
        this.add(error(name, `expected a map of keys and values, got a ${tree.kind}`), tree.line);
      }
      return new Map();
    }
    for (const [key, { line, hides }] of tree.fields) {
      if (hides !== undefined) this.add(error(key, `set twice; this hides line ${hides}`), line);
    }
    return tree.fields;
  }

  /** An unquoted value is an error, but is still read, so that one run shows all its faults. */
  strings(root: Tree, ...path: string[]): StringMap {
    const fields = this.fields(root, ...path);
    const entries: [string, string][] = [];
    for (const [key, { line, value }] of fields) {
      if ('text' in value) entries.push([key, value.text]);
      if (value.kind === 'string' || value.kind === 'null') continue;
      const fix = 'text' in value ? `; quote it as ${quote(value.text)}` : '';
      this.add(error(key, `the API server wants a string, got a ${value.kind}${fix}`), line);
    }
    const [first] = fields.values();
    return {
      data: Object.fromEntries(entries),
      // A conflict between two keys may be reported under the one that the file leaves out.
      lineOf: (key) => (fields.get(key) ?? first ?? root).line,
    };
  }
}
