import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { buildWeb } from './build-web.js';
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

async function compile(...options) {
  rmSync('dist', { recursive: true, force: true });
  run('tsc', ...options);
  cpSync('src', 'dist/src', { recursive: true, filter: (path) => !/\.(?!sql$)\w+$/.test(path) });
  await inlineRateLimiter();
  chmodSync('dist/src/cli/main.js', 0o755);
}

/** Skips the type check, because the operations' types can be generated only after the new schema is written. */
async function writeSchema() {
  await compile('--noCheck');
  writeFileSync('schema.graphql', execFileSync(process.execPath, ['dist/src/cli/main.js', 'schema']));
}

function generateOperationsIn(folder, apiModule) {
  const [source, output] = [`${folder}/operations.graphql`, `${folder}/generated.ts`];
  return whenChanged(
    [source, 'schema.graphql', 'scripts', 'package.json'],
    `${folder}/.generated`,
    // Imported here, so that an unchanged checkout does not wait for the generator to load.
    async () => (await import('./generate-operations.js')).generateOperations(source, output, apiModule),
    [output],
  );
}

await whenChanged(['prisma/schema.prisma', 'package.json'], 'src/infra/postgres/prisma/.generated', () =>
  run('prisma', 'generate', '--no-hints'),
);
if (process.argv.includes('--schema')) await writeSchema();
await generateOperationsIn('src/client', './api.js');
await generateOperationsIn('web/console', '../../src/client/api.js');
await whenChanged(['src', 'load', 'scripts', 'tsconfig.json', 'package.json'], 'dist/.built', async () => {
  console.error('Building…');
  await compile();
  run('tsc', '--project', 'src/client');
});
await whenChanged(['web', 'src/client', 'scripts', 'package.json'], 'dist/web/.built', buildWeb);
