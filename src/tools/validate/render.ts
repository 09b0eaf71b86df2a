import { printable } from '../../config/problems.ts';
import { counted } from '../../status/words.ts';
import { textTable } from '../table.ts';
import type { Finding } from './findings.ts';
import type { CheckedObject, Report } from './validate.ts';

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
      `  Aims for ${counted(targetPerPod, 'request')} ${rps ? 'a second' : 'in flight'} per pod.`,
    );
  } else if (object.class !== undefined) {
    lines.push(`  tidegate leaves it alone: its class is "${object.class}".`);
  }
  const rows = settings.map(({ key, value, source }) => {
    const origin = source === 'default' ? '' : `from ${source}`;
    return [`  ${key}`, `${value.padEnd(10)}  ${origin}`];
  });
  return [...lines, ...textTable(rows), ''].map(printable);
}

/** The problems come last, where they stay on the screen. */
export function renderReport({ problems, objects, skipped }: Report, quiet: boolean): string {
  const errors = problems.filter(({ severity }) => severity === 'error').length;
  const others = skipped === 0 ? '' : ` (${skipped} without autoscaler settings skipped)`;
  const lines = [
    ...(quiet ? [] : objects.flatMap(renderObject)),
    ...problems.map(renderFinding),
    `${counted(errors, 'error')}, ${counted(problems.length - errors, 'warning')} in ${counted(objects.length, 'object')}${others}.`,
  ];
  const hasRevisions = objects.some((object) => object.targetPerPod !== undefined);
  if (hasRevisions && !objects.some(({ configMap }) => configMap === 'config-autoscaler')) {
    lines.push('No config-autoscaler was given, so its defaults were assumed.');
  }
  return `${lines.join('\n')}\n`;
}
