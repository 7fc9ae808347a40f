import { defineConfig } from 'vitest/config';

const onRealServers = {
  globalSetup: ['test/support/global-setup.ts', 'test/support/browser-setup.ts'],
  hookTimeout: 60_000,
  expect: { poll: { timeout: 20_000, interval: 20 } },
  // These tests run the build as Node loads it, and share its one copy of graphql.
  server: { deps: { external: [/\/dist\//] } },
};

export default defineConfig({
  oxc: { decorator: { legacy: true } },
  // The file that Node itself loads, so that tests and libraries share one copy.
  resolve: { alias: [{ find: /^graphql$/, replacement: 'graphql/index.js' }] },
  test: {
    setupFiles: 'reflect-metadata',
    maxWorkers: 3,
    testTimeout: 120_000,
    projects: [
      { extends: true, test: { name: 'unit', include: ['test/unit/**/*.test.ts'] } },
      {
        extends: true,
        test: {
          ...onRealServers,
          name: 'integration',
          include: ['test/**/*.test.ts'],
          exclude: ['test/unit/**', 'test/system/**', 'test/web/**'],
          // Loading the server anew for each file would take longer than most files do.
          isolate: false,
        },
      },
      {
        extends: true,
        test: { ...onRealServers, name: 'system', include: ['test/{system,web}/**/*.test.ts'] },
      },
    ],
  },
});
