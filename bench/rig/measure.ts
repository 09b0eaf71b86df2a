// One run of one autoscaler, in private Linux namespaces. compare.ts starts it and reads outcome.json.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startControlPlane } from '../../test/support/control-plane.ts';
import {
  NODE_IP,
  SERVICE_ACCOUNT_DIR,
  setUpSandbox,
  SYSTEM_NAMESPACE,
  writeServiceAccount,
} from '../../test/support/sandbox.ts';
import type { Outcome } from './results.ts';
import { ADDRESS_RANGES, Rig } from './rig.ts';
import { RUNS } from './runs.ts';

setUpSandbox(ADDRESS_RANGES);

const [name, revisions, logs = '', ...command] = process.argv.slice(2);
const run = RUNS.find((candidate) => candidate.name === name);
if (!run) throw new Error(`There is no run named ${name}`);

const plane = await startControlPlane({ host: NODE_IP });
writeServiceAccount(SERVICE_ACCOUNT_DIR, {
  ca: plane.ca,
  token: plane.tokenOf('admin'),
  namespace: SYSTEM_NAMESPACE,
});

const rig = new Rig(plane, command, logs);
const figures = await run.scenario(rig, Number(revisions)).catch((error: Error) => {
  rig.failed.push(error.message);
  return {};
});
const outcome: Outcome = { figures, failed: rig.failed };
writeFileSync(join(logs, 'outcome.json'), JSON.stringify(outcome));
process.exit(0);
