import { afterAll, beforeAll, onTestFailed, onTestFinished } from 'vitest';
import { startControlPlane } from '../../support/control-plane.ts';
import type { ControlPlane, ControlPlaneOptions } from '../../support/control-plane.ts';
import { grant } from './rights.ts';
import { installKnative, World, type WorldOptions } from './world.ts';

/** Scenarios wait out real windows. This only ends one that hangs. */
export const SLOW = { timeout: 240_000 };

/** A control plane with Knative's namespace, ConfigMaps and `controller` account. */
export async function startKnative(options: ControlPlaneOptions = {}) {
  // As on OpenShift, setting an owner reference needs a right of its own.
  const flags = ['--enable-admission-plugins=OwnerReferencesPermissionEnforcement'];
  const plane = await startControlPlane({ audit: true, flags, ...options });
  await installKnative(plane);
  await grant(plane, 'controller');
  return plane;
}

/** One control plane for a suite. Returns the function that gives a test a fresh world on it. */
export function useControlPlane(options?: ControlPlaneOptions) {
  let plane: ControlPlane;
  beforeAll(async () => void (plane = await startKnative(options)));
  afterAll(() => plane?.stop());
  return (worldOptions?: WorldOptions) => {
    const world = new World(plane, worldOptions);
    onTestFailed(() => console.error(world.logs()));
    onTestFinished(() => world.stop());
    return world.start();
  };
}
