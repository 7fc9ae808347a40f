import { spawnSync } from 'node:child_process';
import { cpSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, it } from 'vitest';
import { scratchFolder } from '../support/scratch.ts';

const SOURCES = [
  'src',
  'load',
  'lua',
  'web',
  'scripts',
  'prisma',
  'prisma.config.ts',
  'package.json',
  'tsconfig.json',
];

it('rejects operations that the schema lacks, until --schema rewrites it, and then generates only once', () => {
  const folder = scratchFolder();
  for (const path of SOURCES) cpSync(path, join(folder, path), { recursive: true });
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  const build = (...args) =>
    spawnSync(process.execPath, ['scripts/build.js', ...args], { cwd: folder, encoding: 'utf8' });
  const generatedAtMs = () => statSync(join(folder, 'web/console/generated.ts')).mtimeMs;

  // This is the state after a field is added to a resolver and to the console's operations together.
  const schema = readFileSync('schema.graphql', 'utf8');
  writeFileSync(join(folder, 'schema.graphql'), schema.replace('turnedAway:', 'olderField:'));
  expect(build()).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('Cannot query field "turnedAway"'),
  });

  expect(build('--schema')).toMatchObject({ status: 0 });
  expect(readFileSync(join(folder, 'schema.graphql'), 'utf8')).toBe(schema);

  const before = generatedAtMs();
  expect(build()).toMatchObject({ status: 0, stderr: '' });
  expect(generatedAtMs()).toBe(before);
}, 120_000);
