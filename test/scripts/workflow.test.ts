import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { toolsFor } from '../support/tools.ts';

const tools = await toolsFor('the check of the GitHub workflow', ['actionlint']);

test.skipIf(!tools)('actionlint accepts the workflow', () => {
  const result = spawnSync(tools!.actionlint, ['.github/workflows/ci.yaml'], { encoding: 'utf8' });
  expect(result).toMatchObject({ status: 0, stdout: '' });
});
