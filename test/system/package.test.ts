import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { buyInDemo, demoOf, launch } from '../support/command.ts';
import { scratchFolder } from '../support/scratch.ts';

// Without the npm_* variables of `npm test`, which would point every command back at this checkout.
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('npm_')));
const run = async (cwd, program, ...args) =>
  (await promisify(execFile)(program, args, { cwd, env, maxBuffer: 2 ** 26 })).stdout;

const USE_OF_CLIENT = `import { formatMoney, type SaleClient } from 'flashgate/client';
// @ts-expect-error There is no such phase.
export const isLate = (client: SaleClient) => client.current.sale?.phase === 'LATE';
console.log(formatMoney(1290, 'USD', 'en'));`;

async function expectTypedClient(consumer) {
  writeFileSync(join(consumer, 'use.mts'), USE_OF_CLIENT);
  await run(consumer, resolve('node_modules/.bin/tsc'), '--strict', '--module', 'nodenext', 'use.mts');
  expect(await run(consumer, 'node', 'use.mjs')).toBe('$12.90\n');
}

async function expectDemoFrom(folder, source) {
  const consumer = join(folder, 'consumer');
  mkdirSync(consumer);
  writeFileSync(join(consumer, 'package.json'), '{"private":true}');
  await run(consumer, 'npm', 'install', '--prefer-offline', '--no-audit', source);
  expect(await run(consumer, 'npm', 'ls', '--all')).not.toMatch(/invalid|extraneous|graphql-rate-limit/);
  await expectTypedClient(consumer);
  const command = launch(
    ['node_modules/.bin/flashgate', 'demo', '--opens-in', '0'],
    { FLASHGATE_DATA_DIR: join(folder, 'data') },
    { cwd: consumer },
  );
  const demo = await demoOf(command);
  await buyInDemo(demo);
  expect(await (await fetch(new URL('/', demo.url))).text()).toContain('assets/buyer-main-');
}

describe('installed outside the checkout, flashgate demo runs a sale', { timeout: 300_000 }, () => {
  it('from npm pack', async () => {
    const folder = scratchFolder();
    const [{ filename }] = JSON.parse(await run('.', 'npm', 'pack', '--json', '--pack-destination', folder));
    await expectDemoFrom(folder, join(folder, filename));
  });

  it('from a git URL', async () => {
    const folder = scratchFolder();
    const repository = join(folder, 'repository');
    const files = (await run('.', 'git', 'ls-files', '--cached', '--others', '--exclude-standard'))
      .trim()
      .split('\n');
    for (const file of files.filter(existsSync)) cpSync(file, join(repository, file));
    await run(repository, 'git', 'init');
    await run(repository, 'git', 'add', '.');
    await run(
      repository,
      'git',
      '-c',
      'user.name=Test',
      '-c',
      'user.email=test@example.com',
      'commit',
      '--no-gpg-sign',
      '-m',
      'Copy',
    );
    await expectDemoFrom(folder, `git+file://${repository}`);
  });
});
