import { spawnSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { program } from 'commander';
import { wholeNumber } from '../../../src/cli/run.js';
import type { OnStop } from '../../../src/infra/lifetime.js';
import { startInSteps } from '../../../src/infra/lifetime.js';
import type { Node } from '../../support/nodes.js';
import { cpuMicroseconds, SERVE, startNode, WITH_PROBE } from '../../support/nodes.js';
import { runChecked, setStage, timeoutOption } from '../../support/scenario.js';
import { figure, row } from '../report.js';
import type { Timings } from './calls.js';
import { timeCalls } from './calls.js';
import { fillShop } from './shop.js';

/** A call fails the run if it is this many times slower in a shop ten times the size. */
const MAX_SLOWDOWN = 3;

/** These visit every sale or order, and so may grow with them. */
const FULL_SCANS = ['CPU in an idle second', 'flashgate audit'];

const options = program
  .name('npm run bench:wide --')
  .description('Times every kind of call in a shop of a usual size, and in one ten times that.')
  .option('--orders <n>', 'stored orders in the smaller shop', wholeNumber(1000, 200_000), 100_000)
  .option('--sales <n>', 'open sales in the smaller shop', wholeNumber(1, 200), 100)
  .addOption(timeoutOption(1200))
  .parse()
  .opts<Record<'orders' | 'sales' | 'timeout', number>>();

async function timeShop(scale: number, onStop: OnStop): Promise<{ timings: Timings; problems: string[] }> {
  const stage = await setStage({ ...options, nodeArgs: WITH_PROBE }, onStop);
  console.log(`Filling a shop with ${scale * options.orders} orders and ${scale * options.sales} open sales`);
  const { past, live } = await fillShop(stage, scale * options.orders, scale * options.sales);
  const timings: Timings = {};
  async function timeJob<Result>(name: string, job: () => Promise<Result>): Promise<Result> {
    const startedAtMs = performance.now();
    const result = await job();
    timings[name] = { value: performance.now() - startedAtMs, unit: 'ms' };
    return result;
  }

  const node = stage.nodes[0] as Node;
  const cpuBefore = await cpuMicroseconds(node);
  await sleep(3000);
  timings['CPU in an idle second'] = {
    value: ((await cpuMicroseconds(node)) - cpuBefore) / 3000,
    unit: 'ms',
  };
  await timeCalls(stage, past, live, timings);
  await (
    await timeJob('start-up and warm-up', () => startNode({ ...stage.env, FLASHGATE_LOG_LEVEL: 'warn' }))
  ).kill('SIGTERM');
  // From the command line, which has no time limit.
  const audit = await timeJob('flashgate audit', async () =>
    spawnSync(process.execPath, [SERVE[0] as string, 'audit'], { env: stage.env, encoding: 'utf8' }),
  );
  return { timings, problems: audit.status === 0 ? [] : [audit.stdout + audit.stderr] };
}

await runChecked(options.timeout, async () => {
  const shops = [];
  for (const scale of [1, 10]) {
    const shop = await startInSteps((onStop) => timeShop(scale, onStop));
    await shop.stop();
    shops.push(shop);
  }
  const [usual, large] = shops.map(({ timings }) => timings) as [Timings, Timings];
  console.log(`\n${row('', ['', 'usual', 'ten times', 'slowdown'])}`);
  const tooSlow = Object.entries(usual).flatMap(([name, { value, unit }]) => {
    const grown = large[name]?.value as number;
    const slowdown = unit === '/s' ? value / grown : grown / value;
    console.log(row(name, [unit, figure(value), figure(grown), `${slowdown.toFixed(1)}x`]));
    return slowdown > (FULL_SCANS.includes(name) ? 15 : MAX_SLOWDOWN)
      ? `${name} slows down too much as the shop grows.`
      : [];
  });
  return [...tooSlow, ...shops.flatMap(({ problems }) => problems)];
});
