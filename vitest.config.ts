import { defineConfig } from 'vitest/config';

export default defineConfig({
  oxc: { decorator: { legacy: true } },
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: ['test/support/global-setup.ts', 'test/support/browser-setup.ts'],
    setupFiles: 'reflect-metadata',
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: 3,
    expect: { poll: { timeout: 20_000, interval: 20 } },
    // Tests run the build as Node loads it, and share its one copy of graphql.
    server: { deps: { external: [/\/dist\//] } },
  },
});
