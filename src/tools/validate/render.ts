import { printable } from '../../config/problems.ts';
import type { Finding } from './findings.ts';
import type { CheckedObject, Report } from './validate.ts';

const count = (n: number, noun: string): string => `${n} ${noun}${n === 1 ? '' : 's'}`;

/** `file:line: severity: key: message`, the form that editors and CI logs link to. */
export function renderFinding({ file, line, severity, key, message }: Finding): string {
  const place = line === undefined ? file : `${file}:${line}`;
  return printable([place, severity, key, message].filter((part) => part !== '').join(': '));
}

function renderObject(object: CheckedObject): string[] {
  const { kind, name, namespace, file, line, configMap, targetPerPod, settings } = object;
  const section = configMap === undefined || configMap === name ? '' : `, ${configMap}`;
  const lines = [`${kind} ${namespace ? `${namespace}/` : ''}${name}${section} (${file}:${line})`];
  if (targetPerPod !== undefined) {
    const rps = settings.some(({ key, value }) => key === 'metric' && value === 'rps');
    lines.push(
      `  Aims for ${count(targetPerPod, 'request')} ${rps ? 'a second' : 'in flight'} per pod.`,
    );
  } else if (object.class !== undefined) {
    lines.push(`  tidegate leaves it alone: its class is "${object.class}".`);
  }
  const keyWidth = Math.max(...settings.map(({ key }) => key.length));
  for (const { key, value, source } of settings) {
    const origin = source === 'default' ? '' : `from ${source}`;
    lines.push(`  ${key.padEnd(keyWidth)}  ${value.padEnd(10)}  ${origin}`.trimEnd());
  }
  return [...lines.map(printable), ''];
}

/** The problems come last, where they stay on the screen. */
export function renderReport({ problems, objects, skipped }: Report, quiet: boolean): string {
  const errors = problems.filter(({ severity }) => severity === 'error').length;
  const others = skipped === 0 ? '' : ` (${skipped} without autoscaler settings skipped)`;
  const lines = [
    ...(quiet ? [] : objects.flatMap(renderObject)),
    ...problems.map(renderFinding),
    `${count(errors, 'error')}, ${count(problems.length - errors, 'warning')} in ${count(objects.length, 'object')}${others}.`,
  ];
  const hasRevisions = objects.some((object) => object.targetPerPod !== undefined);
  if (hasRevisions && !objects.some(({ configMap }) => configMap === 'config-autoscaler')) {
    lines.push('No config-autoscaler was given, so its defaults were assumed.');
  }
  return `${lines.join('\n')}\n`;
}
