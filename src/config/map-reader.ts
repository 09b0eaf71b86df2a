import { KEYS, type Key, type KeyName, type ValueOf } from './keys.ts';
import { error, expected, warning } from './problems.ts';
import type { Problem } from './types.ts';

/** Reads the keys of one ConfigMap and collects what is wrong with them. */
export class MapReader {
  readonly problems: Problem[] = [];
  readonly data: Readonly<Record<string, string>>;

  constructor(data: Readonly<Record<string, string>>) {
    this.data = data;
  }

  /** Undefined if the key is absent, and `last` if its value is bad. */
  read<K extends KeyName>(name: K, last: ValueOf<K> | undefined): ValueOf<K> | undefined {
    const { older, type }: Key = KEYS[name];
    const spelling = this.data[name] === undefined && older !== undefined ? older : name;
    const raw = this.data[spelling];
    if (raw === undefined) return undefined;
    if (older !== undefined && (this.data[older] ?? raw) !== raw) {
      this.problems.push(warning(older, `ignored, because ${name} is set too`));
    }
    const value = type.read(raw);
    if (value !== undefined) return value as ValueOf<K>;
    const outcome = last === undefined ? 'ignored' : `using ${type.show(last)}`;
    this.problems.push(error(spelling, `${expected(type.expects, raw)}; ${outcome}`));
    return last;
  }
}
