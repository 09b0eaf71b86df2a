import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { parseAllDocuments } from 'yaml';
import type { ControlPlane } from '../../support/control-plane.ts';

export const IMAGE = 'registry.example/mine/tidegate';
export const withImage = (text: string) => text.replaceAll('registry.example/tidegate', IMAGE);

/** kubectl as the admin, used the way docs/install.md uses it. */
export function kubectlFor(program: string, plane: ControlPlane) {
  const env = { KUBECONFIG: plane.kubeconfig(), HOME: plane.dir };
  async function run(args: string[], input = '') {
    const running = promisify(execFile)(program, args, { env });
    running.child.stdin?.on('error', () => {}).end(input);
    return (await running).stdout;
  }
  const render = async (variant: string) =>
    withImage(await run(['kustomize', `deploy/${variant}`]));
  return {
    run,
    objects: async (variant: string) =>
      parseAllDocuments(await render(variant)).map((document) => document.toJS()),
    // A warning, such as one of Pod Security, is a failure.
    apply: async (variant: string) =>
      run(['apply', '--warnings-as-errors', '-f', '-'], await render(variant)),
  };
}
