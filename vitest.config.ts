import { defineConfig } from 'vitest/config';

export default defineConfig({
  // The limit only ends a hung test; no test judges speed.
  test: { include: ['test/**/*.test.ts'], testTimeout: 60_000 },
});
