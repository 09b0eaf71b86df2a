import { isDeepStrictEqual } from 'node:util';
import { keyOf } from '../protocol/stat.ts';
import type { ObjectView } from './views.ts';

export type OnChange<T> = (next: T | undefined, previous: T | undefined) => void;

/** The versions of one resource are decimal integers of any length. */
export const isNewerVersion = (a: string, b: string): boolean =>
  a.length === b.length ? a > b : a.length > b.length;

/** The views of one resource, merged from lists, watch events and answers to our own requests. */
export class Cache<T extends ObjectView> {
  readonly #views = new Map<string, T>();
  readonly #onChange: OnChange<T>;
  /** Every change up to this version has been applied. */
  #resourceVersion = '';
  /** During a list: the keys that it has not mentioned yet, and those fromResponses meanwhile. */
  #listing: { readonly unlisted: Set<string>; readonly fromResponses: Set<string> } | undefined;

  constructor(onChange: OnChange<T>) {
    this.#onChange = onChange;
  }

  get resourceVersion(): string {
    return this.#resourceVersion;
  }

  get(key: string): T | undefined {
    return this.#views.get(key);
  }

  values(): Iterable<T> {
    return this.#views.values();
  }

  applyResponse(view: T): void {
    // The watch has passed this version, so it knows better: the object may be gone by now.
    if (!isNewerVersion(view.resourceVersion, this.#resourceVersion)) return;
    const key = keyOf(view);
    if (!this.#views.has(key)) this.#listing?.unlisted.add(key);
    this.#listing?.fromResponses.add(key);
    this.applyUpdate(view);
  }

  applyUpdate(view: T): void {
    const key = keyOf(view);
    if (!this.#hasNewer(key, view.resourceVersion)) this.#set(key, view);
  }

  applyDelete(key: string, version: string): void {
    if (!this.#hasNewer(key, version)) this.#delete(key);
  }

  advance(version: string): void {
    this.#resourceVersion = version;
  }

  beginList(): void {
    this.#listing = { unlisted: new Set(this.#views.keys()), fromResponses: new Set() };
  }

  /**
   * A list is the truth even where its versions are lower than ours, as they are after etcd is
   * restored. Only what was fromResponses since it began can be newer. No view: it was unreadable.
   */
  applyListItem(key: string, view: T | undefined): void {
    this.#listing?.unlisted.delete(key);
    if (view && !this.#hasNewerResponse(key, view.resourceVersion)) this.#set(key, view);
  }

  /** Drops what the list did not mention, yielding after each key so that the caller can pause. */
  *endList(version: string): Generator<void> {
    this.#resourceVersion = version;
    for (const key of this.#listing?.unlisted ?? []) {
      if (!this.#hasNewerResponse(key, version)) this.#delete(key);
      yield;
    }
    this.#listing = undefined;
  }

  #hasNewerResponse(key: string, version: string): boolean {
    return this.#listing?.fromResponses.has(key) === true && this.#hasNewer(key, version);
  }

  #hasNewer(key: string, version: string): boolean {
    return isNewerVersion(this.#views.get(key)?.resourceVersion ?? '', version);
  }

  #set(key: string, next: T): void {
    const previous = this.#views.get(key);
    this.#views.set(key, next);
    const { resourceVersion } = next;
    if (previous && isDeepStrictEqual({ ...previous, resourceVersion }, next)) return;
    this.#onChange(next, previous);
  }

  #delete(key: string): void {
    const previous = this.#views.get(key);
    if (this.#views.delete(key)) this.#onChange(undefined, previous);
  }
}
