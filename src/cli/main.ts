#!/usr/bin/env node
import type { RehearsalOptions } from './rehearsal/rehearse.js';
import type { VerifyOptions } from './verify-draw.js';
import 'reflect-metadata';
import { readFileSync } from 'node:fs';
import { program } from 'commander';
import { packageFile } from '../infra/package-files.js';
import type { DemoOptions } from './demo/demo-sale.js';
import { addFileCommands } from './files/file-commands.js';
import { exitWith, runUntilSignal, wholeNumber } from './run.js';

const { version, description } = JSON.parse(readFileSync(packageFile('package.json'), 'utf8'));
program.name('flashgate').description(description).version(version);

// Each command loads its own code, so that --help answers at once.
program
  .command('demo')
  .description('run a sample sale on this machine, with a demo sign-in')
  .option('--opens-in <seconds>', 'time until the sale opens', wholeNumber(0, 86_400), 10)
  .option('--crowd <buyers>', 'simulated buyers who each want one unit', wholeNumber(0, 5000), 100)
  .action((options: DemoOptions) =>
    runUntilSignal(async (onStop) => (await import('./demo/demo.js')).demo(options, onStop)),
  );

program
  .command('serve')
  .description('run the server; needs FLASHGATE_ADMIN_TOKEN, and FLASHGATE_JWT_SECRET or FLASHGATE_JWKS_URL')
  .action(() => runUntilSignal(async (onStop) => (await import('./serve.js')).serve(onStop)));

program
  .command('audit')
  .description('recount units and money, and exit with 1 if anything does not add up')
  .argument('[saleId]', 'only this sale, and the wallets in its currency')
  .option('--demo', "use the demo's embedded servers")
  .action(async (saleId: string | undefined, options: { demo?: boolean }) =>
    (await import('./audit.js')).audit(saleId, options),
  );

addFileCommands(program);

program
  .command('doctor')
  .description('check the stores and this machine, and exit with 1 if a sale would be at risk')
  .action(async () => (await import('./doctor/doctor.js')).doctor());

program
  .command('rehearse')
  .description('run a temporary sale against your deployment; needs its FLASHGATE_ADMIN_TOKEN')
  .argument('<urls...>', 'GraphQL endpoints, among which the buyers are divided')
  .option('--buyers <n>', 'each holds a socket, so check `ulimit -n`', wholeNumber(1, 50_000), 2000)
  .option('--units <n>', 'stock', wholeNumber(1, 50_000), 1000)
  .option('--connections <n>', 'payments in flight, each on an HTTP connection', wholeNumber(1, 2000), 128)
  .option('--timeout <seconds>', 'stop after this long', wholeNumber(1, 900), 120)
  .action(async (urls: string[], options: RehearsalOptions) =>
    (await import('./rehearsal/rehearse.js')).rehearse(urls, options),
  );

program
  .command('verify-draw')
  .description("recompute a fair line's order from its public data")
  .argument('<url>', "the sale's GraphQL endpoint")
  .argument('<saleId>', 'a FAIR_LINE sale that has started')
  .option('--seed-hash <hex>', 'the hash that you noted before the start')
  .option('--ticket <ticket>', 'a ticket to look for')
  .option('--list', 'print every ticket, in order')
  .action(async (url: string, saleId: string, options: VerifyOptions) =>
    (await import('./verify-draw.js')).verifyDraw(url, saleId, options),
  );

program
  .command('schema')
  .description('print the GraphQL schema')
  .action(async () => void process.stdout.write((await import('../resolvers.js')).schemaText()));

await program.parseAsync().catch(exitWith);
