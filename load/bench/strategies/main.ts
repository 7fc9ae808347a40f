import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { Option, program } from 'commander';
import { Tally } from '../../../src/cli/rehearsal/tally.js';
import { wholeNumber } from '../../../src/cli/run.js';
import type { OnStop } from '../../../src/infra/lifetime.js';
import { startInSteps } from '../../../src/infra/lifetime.js';
import type { StoreUrls } from '../../../src/infra/stores.js';
import { killOnExit, throwawayDatabase, throwawayFolder, throwawayStores } from '../../support/nodes.js';
import { missedOf, runChecked, timeoutOption } from '../../support/scenario.js';
import { figure, row } from '../report.js';
import { openLab, type Plan, STRATEGIES, type WorkerResult } from './lab.js';
import { TABLES } from './strategy.js';

const options = program
  .name('npm run bench:strategies --')
  .description(
    'Runs the classic ways to guard stock under the same contention. They are baselines, not options.',
  )
  .addOption(new Option('--only <names...>').choices(Object.keys(STRATEGIES)))
  .option('--units <n>', 'stock', wholeNumber(1, 100_000), 3000)
  .option('--buyers <n>', 'each wants one unit', wholeNumber(1, 200_000), 4000)
  .option('--processes <n>', 'processes that compete for the stock', wholeNumber(2, 8), 2)
  .option('--lanes <n>', 'buyers in flight in each process', wholeNumber(1, 500), 64)
  .addOption(timeoutOption(900))
  .parse()
  .opts<{ only?: Plan['name'][] } & Record<'units' | 'buyers' | 'processes' | 'lanes' | 'timeout', number>>();

async function runWorkers(plan: Plan, onStop: OnStop): Promise<{ ms: number; results: WorkerResult[] }> {
  const children = Array.from({ length: options.processes }, () => {
    const child = fork(new URL('./worker.js', import.meta.url), {
      env: { PLAN: JSON.stringify(plan) },
      execArgv: ['--import', import.meta.resolve('reflect-metadata')],
    });
    const exited = killOnExit(child, 'SIGKILL');
    onStop(() => child.kill('SIGKILL') && exited);
    return child;
  });
  await Promise.all(children.map((child) => once(child, 'message')));
  const startedAtMs = performance.now();
  const results = await Promise.all(
    children.map(async (child) => child.send('go') && (await once(child, 'message'))[0]),
  );
  return { ms: performance.now() - startedAtMs, results };
}

async function runStrategy(
  name: Plan['name'],
  stores: StoreUrls,
  onStop: OnStop,
): Promise<{ problems: string[] }> {
  const { units, lanes } = options;
  const { title, oversells = false, ordersTable = 'lab_orders', prepare } = STRATEGIES[name];
  const urls = { ...stores, databaseUrl: await throwawayDatabase(stores.databaseUrl, onStop) };
  const buyers = Math.ceil(options.buyers / options.processes);
  const plan: Plan = {
    name,
    urls,
    folder: throwawayFolder(onStop),
    keyPrefix: `lab:${randomUUID()}:`,
    buyers,
    lanes,
  };
  const lab = openLab(plan);
  onStop(() => Promise.all([lab.db.end(), lab.redis.disconnect()]));
  await lab.db.query(`${TABLES}; INSERT INTO lab_stock VALUES (${units})`);
  await prepare?.(lab, units);

  const { ms, results } = await runWorkers(plan, onStop);
  const tally = new Tally();
  for (const latencyMs of results.flatMap((result) => result.latenciesMs)) tally.record(0, latencyMs);
  const sumOf = (field: 'sold' | 'retries'): number =>
    results.reduce((sum, result) => sum + result[field], 0);
  const orders = Number((await lab.db.query(`SELECT count(*) FROM ${ordersTable}`)).rows[0].count);
  const counts = [sumOf('retries'), Math.max(orders - units, 0)].map((count) => count.toLocaleString('en'));
  console.log(row(title, [figure((1000 * tally.count) / ms), figure(tally.percentileMs(99)), ...counts]));
  const problems = missedOf([
    [
      orders === sumOf('sold'),
      `${title}: ${sumOf('sold')} buyers were told yes, and there are ${orders} orders.`,
    ],
    [
      oversells ? orders > units : orders === Math.min(units, tally.count),
      `${title} sold ${orders} of ${units} units.`,
    ],
  ]);
  return { problems };
}

await runChecked(options.timeout, async (onStop) => {
  const stores = await throwawayStores(onStop);
  const problems: string[] = [];
  console.log(row('', ['buyers/s', 'p99 ms', 'retries', 'oversold']));
  for (const name of options.only ?? (Object.keys(STRATEGIES) as Plan['name'][])) {
    const trial = await startInSteps((onTrialStop) => runStrategy(name, stores, onTrialStop));
    await trial.stop();
    problems.push(...trial.problems);
  }
  return problems;
});
