import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: ['test/support/global-setup.ts'],
    // These limits only end a hung test; no test judges speed.
    testTimeout: 60_000,
    hookTimeout: 180_000,
  },
});
