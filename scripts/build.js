import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, readFileSync, rmSync } from 'node:fs';
import { build } from 'esbuild';
import { buildWeb } from './build-web.js';
import { generateClient } from './generate-client.js';
import { whenChanged } from './stamp.js';

function run(tool, ...args) {
  const env = { ...process.env, CHECKPOINT_DISABLE: '1' };
  execFileSync(`node_modules/.bin/${tool}`, args, { stdio: ['ignore', 2, 2], env });
}

/**
 * graphql-rate-limit depends on a package that wants graphql 15, which would break the `npm ls` and
 * `npm ci` of everyone who installs Flashgate. So the one function in use is copied into the build.
 */
async function inlineRateLimiter() {
  const file = 'dist/src/api/rate-limit/rate-limit-library.js';
  const licences = ['graphql-rate-limit/LICENSE', 'lodash.get/LICENSE', 'ms/license.md'].map(
    (path) => `${path}\n\n${readFileSync(`node_modules/${path}`, 'utf8')}`,
  );
  const dropUnusedImports = ({ onResolve }) =>
    onResolve({ filter: /^(graphql|graphql-shield|@graphql-tools\/utils)$/ }, () => ({
      external: true,
      sideEffects: false,
    }));
  await build({
    entryPoints: [file],
    outfile: file,
    allowOverwrite: true,
    bundle: true,
    format: 'esm',
    platform: 'node',
    alias: { 'graphql-rate-limit': 'graphql-rate-limit/dist/esm/index.js' },
    banner: { js: `/*!\n${licences.join('\n')}*/` },
    plugins: [{ name: 'drop-unused-imports', setup: dropUnusedImports }],
  });
}

await whenChanged(['prisma/schema.prisma', 'package.json'], 'src/infra/postgres/prisma/.generated', () =>
  run('prisma', 'generate', '--no-hints'),
);
generateClient();
await whenChanged(['src', 'load', 'scripts', 'tsconfig.json', 'package.json'], 'dist/.built', async () => {
  console.error('Building…');
  rmSync('dist', { recursive: true, force: true });
  run('tsc');
  run('tsc', '--project', 'src/client');
  cpSync('src', 'dist/src', { recursive: true, filter: (path) => !/\.(?!sql$)\w+$/.test(path) });
  await inlineRateLimiter();
  chmodSync('dist/src/cli/main.js', 0o755);
});
await whenChanged(['web', 'src/client', 'scripts', 'package.json'], 'dist/web/.built', buildWeb);
