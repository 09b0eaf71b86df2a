import { isDeepStrictEqual } from 'node:util';
import { StatusError } from './status-error.ts';
import type { Fields } from './store.ts';

export const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Applies the part of JSON Patch that the controller uses: `test` and `add` on object members. */
export function applyPatch(document: unknown, patch: unknown): unknown {
  if (!Array.isArray(patch)) throw new StatusError(400, 'a JSON Patch must be an array');
  return patch.reduce(applyStep, document);
}

function applyStep(document: unknown, step: unknown): unknown {
  if (!isFields(step) || typeof step['path'] !== 'string') {
    throw new StatusError(400, 'each JSON Patch operation needs a path');
  }
  const { op, path, value } = step;
  const keys = path
    .split('/')
    .slice(1)
    .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
  if (op === 'add') return add(document, keys, value);
  if (op !== 'test') throw new StatusError(400, `unsupported operation ${JSON.stringify(op)}`);
  const found = keys.reduce((part, key) => (isFields(part) ? part[key] : undefined), document);
  if (isDeepStrictEqual(found ?? null, value)) return document;
  throw new StatusError(422, `the server rejected our request: testing value ${path} failed`);
}

function add(part: unknown, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value;
  if (!isFields(part))
    throw new StatusError(422, `add operation does not apply: no parent of ${key}`);
  return { ...part, [key]: add(part[key], rest, value) };
}
