import { Option, program } from 'commander';
import { exitWith, wholeNumber } from '../../src/cli/run.js';
import { SetupError } from '../../src/infra/errors.js';
import { startInSteps } from '../../src/infra/lifetime.js';
import type { Topology } from '../stores/redis-farm.js';
import { repeat } from '../support/driver.js';
import { FAULTS } from './faults.js';
import type { Plant } from './planting.js';
import { PLANT_NAMES } from './planting.js';
import { startRig } from './rig.js';
import type { RunReport } from './run.js';
import { runOnce } from './run.js';

const RUN_LIMIT_MS = 180_000;
/** By the seed's remainder. */
const TOPOLOGIES: Topology[] = ['standalone', 'standalone', 'sentinel', 'cluster'];

const options = program
  .name('npm run chaos --')
  .description('Breaks processes and stores under three live sales, and checks every promise afterwards.')
  .option('--runs <n>', 'how many seeds', wholeNumber(1, 10_000), 8)
  .option('--seed <n>', 'the first seed; seed mod 4 picks the Redis topology', wholeNumber(0, 1e9), 0)
  .option('--rigs <n>', 'deployments to run in parallel', wholeNumber(1, 4), 1)
  .addOption(
    new Option('--plant <bugs...>', 'bugs to plant in the servers, for the checker to catch').choices(
      PLANT_NAMES,
    ),
  )
  .addOption(
    new Option('--fault <names...>', 'faults for every run, in place of those that the seed picks').choices(
      Object.keys(FAULTS),
    ),
  )
  .parse()
  .opts<{ runs: number; seed: number; rigs: number; plant?: Plant[]; fault?: string[] }>();

const reports: RunReport[] = [];

async function runAll(topology: Topology, seeds: number[]): Promise<void> {
  const { stop } = await startInSteps(async (onStop) => {
    const rig = await startRig(topology, options.plant ?? [], onStop);
    for (const seed of seeds) {
      const limit = setTimeout(() => exitWith(new SetupError(`Seed ${seed} hung.`)), RUN_LIMIT_MS);
      const report = await runOnce(rig, seed, options.fault).catch((cause: unknown) =>
        Promise.reject(new Error(`Seed ${seed} could not be run.`, { cause })),
      );
      clearTimeout(limit);
      reports.push(report);
      const { faults, calls, orders, inDoubt, problems } = report;
      const counts = `${calls} calls, ${inDoubt} in doubt, ${orders} orders`;
      console.log(
        `${problems.length ? 'FAILED' : 'passed'}  seed ${seed}, ${topology}: ${faults.map(({ name }) => name).join('; ')} (${counts})`,
      );
      for (const problem of problems) console.log(`        ${problem}`);
    }
    return {};
  });
  await stop();
}

for (const signal of ['SIGINT', 'SIGTERM'])
  process.on(signal, () => exitWith(new SetupError('Interrupted.')));
const seeds = Array.from({ length: options.runs }, (_, n) => options.seed + n);
const shares = TOPOLOGIES.map((topology, remainder) => ({
  topology,
  seeds: seeds.filter((seed) => seed % 4 === remainder),
})).filter((share) => share.seeds.length > 0);
await repeat(
  (index) => index < shares.length,
  (index) => runAll(shares[index]?.topology as Topology, shares[index]?.seeds as number[]),
  options.rigs,
).catch(exitWith);

const sumOf = (count: (report: RunReport) => number): number =>
  reports.reduce((sum, report) => sum + count(report), 0);
const failures = sumOf(({ problems }) => Number(problems.length > 0));
console.log('\nRuns with each fault:');
for (const name of Object.keys(FAULTS))
  console.log(
    String(sumOf(({ faults }) => Number(faults.some((fault) => fault.name === name)))).padStart(6),
    name,
  );
console.log(
  `\n${sumOf(({ calls }) => calls)} calls, ${sumOf(({ inDoubt }) => inDoubt)} of them in doubt, and ${sumOf(({ orders }) => orders)} orders.`,
);
console.log(
  `Buying what was left ended at most ${Math.max(...reports.map((report) => report.soldOutAfterMs))} ms after the last fault.`,
);
console.log(`${reports.length - failures} of ${reports.length} runs passed.`);
process.exit(failures ? 1 : 0);
