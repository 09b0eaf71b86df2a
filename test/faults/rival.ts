// A replica of Knative's own autoscaler, as far as Leases go. It scales nothing.
import { every } from '../../src/runtime/clock.ts';
import { LEASE_SECONDS, type Stage } from './stage.ts';

const RIVAL = 'stock-0_10.1.9.9';
const RETRY_MS = 2000;

function writeLease({ world }: Stage, key: string, holderIdentity: string) {
  const renewTime = new Date(world.now).toISOString().replace('Z', '000Z');
  world.store.update('leases', key, (lease) => ({
    ...lease,
    spec: { ...lease.spec, holderIdentity, renewTime, leaseDurationSeconds: LEASE_SECONDS },
  }));
}

export const takeLease = (stage: Stage, key: string) => writeLease(stage, key, RIVAL);

/** Plays by the rules for that long, and then releases the Lease or just vanishes. */
export function rivalCampaigns(stage: Stage, key: string, ms: number) {
  const { world, dice } = stage;
  const holder = () => world.store.get('leases', key)?.spec?.['holderIdentity'];
  let seen = { version: '', at: 0 };
  const beat = every(world.clock, RETRY_MS, () => {
    const lease = world.store.get('leases', key);
    if (!lease) return;
    const version = lease.metadata.resourceVersion;
    if (version !== seen.version) seen = { version, at: world.now };
    const expired = world.now - seen.at > Number(lease.spec?.['leaseDurationSeconds']) * 1000;
    if (!holder() || holder() === RIVAL || expired) takeLease(stage, key);
  });
  stage.later(ms, () => {
    beat.cancel();
    if (holder() === RIVAL && dice.chance(0.5)) writeLease(stage, key, '');
  });
}
