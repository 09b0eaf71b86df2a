import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: ['test/support/global-setup.ts'],
    // The end-to-end tests mostly wait for windows to pass, so even two cores can run several.
    maxWorkers: Math.max(4, availableParallelism() - 1),
    maxConcurrency: 20,
    // These limits only end a hung test; no test judges speed. They are longer than the limit of
    // `until`, so that a wait that never ends fails with its name.
    testTimeout: 150_000,
    hookTimeout: 180_000,
  },
});
