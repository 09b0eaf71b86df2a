import { renderFinding } from '../../../src/tools/validate/render.ts';
import { validate } from '../../../src/tools/validate/validate.ts';

export const indent = (text: string, by: number) => text.replace(/^(?=.)/gm, ' '.repeat(by));

/** `body` starts on line 4. */
export const configMap = (body: string, name = 'config-autoscaler') =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: ${name} }\n${body}\n`;

/** `annotations` start on line 9. */
export const service = (annotations: string, spec = '{}') => `apiVersion: serving.knative.dev/v1
kind: Service
metadata: { name: shop }
spec:
  template:
    spec: ${spec}
    metadata:
      annotations:
${indent(annotations, 8)}
`;

/** Validates texts as the files a, b, c. */
export async function check(...texts: string[]) {
  const names = ['a', 'b', 'c'].slice(0, texts.length);
  const { report } = await validate(names, async (name) => texts[names.indexOf(name)]!);
  const last = report.objects.at(-1);
  return {
    ...report,
    said: report.problems.map(renderFinding),
    target: last?.targetPerPod,
    values: Object.fromEntries(last?.settings.map(({ key, value }) => [key, value]) ?? []),
  };
}
