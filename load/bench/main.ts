import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Option, program } from 'commander';
import { signBuyerJwt } from '../../src/cli/rehearsal/buyer-jwt.js';
import { wholeNumber } from '../../src/cli/run.js';
import { tuneV8 } from '../../src/cli/tune-v8.js';
import { startInSteps } from '../../src/infra/lifetime.js';
import { roundTripsMs, startDistantStores } from '../stores/distant-stores.js';
import { newSecrets } from '../support/nodes.js';
import { auditOf, runChecked, timeoutOption } from '../support/scenario.js';
import { chartOf } from './chart.js';
import { Harness, type Sizes } from './harness.js';
import { printVerdicts, printWorkload, type Run, verdictsOf } from './report.js';
import { type Platform, SERVERS, type ServerName, startBenchServer } from './servers.js';
import { WORKLOADS, type Workload, type WorkloadName } from './workloads/index.js';

interface Options extends Sizes, Pick<Platform, 'node' | 'baseline'> {
  only: WorkloadName[];
  peers?: ServerName[];
  runs: number;
  chart?: string;
  profile?: string;
  timeout: number;
}

const RUN_LIMIT_MS = 150_000;

const failAfter = (ms: number): Promise<never> =>
  sleep(ms, undefined, { ref: false }).then(() => Promise.reject(new Error(`Gave up after ${ms} ms.`)));

const workloadNames = Object.keys(WORKLOADS) as WorkloadName[];
const workloadOf = (name: WorkloadName): Workload => WORKLOADS[name];

const options = program
  .name('npm run bench --')
  .description('Times Flashgate and its peers one after another, with the stores and a standby 1 ms away.')
  .addOption(
    new Option('--only <workloads...>')
      .choices(workloadNames)
      .default(workloadNames.filter((name) => !workloadOf(name).isExtra)),
  )
  .addOption(new Option('--peers <names...>', 'flashgate itself always runs').choices(Object.keys(SERVERS)))
  .option('--baseline <folder>', 'a built checkout of an earlier Flashgate, to compare the rush with')
  .option('--node <path>', 'the Node.js that runs all servers', process.execPath)
  .option('--runs <n>', 'runs of each server, in alternating order', wholeNumber(1, 25), 5)
  .option('--seconds <n>', 'length of each measurement', wholeNumber(1, 6), 2)
  .option('--countdown <seconds>', 'before the captchas, once all have connected', wholeNumber(1, 50), 5)
  .option('--buyers <n>', 'in the rush, with a unit for every four', wholeNumber(100, 8000), 4000)
  .option(
    '--crowd <n>',
    'buyers in the workloads at the node; mind `ulimit -n`',
    wholeNumber(500, 50_000),
    10_000,
  )
  .option(
    '--connections <n>',
    "HTTP connections to the node, or of the shop's backend",
    wholeNumber(1, 1400),
    128,
  )
  .option('--chart <file>', 'writes an SVG')
  .option('--profile <folder>', 'writes a CPU profile of each measurement, which slows it')
  .addOption(timeoutOption(1800))
  .parse()
  .opts<Options>();

function serversOf(workload: WorkloadName): ServerName[] {
  const isWanted = (name: ServerName): boolean =>
    (options.peers?.includes(name) ?? true) && (name !== 'baseline' || options.baseline !== undefined);
  return ['flashgate', ...workloadOf(workload).peers.filter(isWanted)];
}

/** Only one server runs at a time. It is started for one workload, and stopped after its audit. */
async function runOnce(
  workload: WorkloadName,
  server: ServerName,
  platform: Platform,
  jwts: string[],
): Promise<Run & { problems: string[] }> {
  const { figures, problems, stop } = await startInSteps(async (onStop) => {
    const stage = await startBenchServer(server, platform, onStop);
    const profilePath = options.profile && resolve(options.profile, `${workload}-${server}.cpuprofile`);
    const harness = new Harness(SERVERS[server], stage, options, jwts, profilePath);
    return {
      figures: await Promise.race([workloadOf(workload).run(harness), failAfter(RUN_LIMIT_MS)]),
      problems: [...harness.problems, ...(await auditOf(stage))],
    };
  });
  await stop();
  return { workload, server, figures, problems };
}

async function printSetting({ node, stores }: Platform): Promise<void> {
  const version = execFileSync(node, ['--version'], { encoding: 'utf8' }).trim();
  const { redis, postgres, commit } = await roundTripsMs(stores.distant);
  console.log(`The servers run on Node ${version}.`);
  console.log(
    `A round trip takes ${redis.toFixed(2)} ms to Redis and ${postgres.toFixed(2)} ms to Postgres. A replicated commit takes ${commit.toFixed(2)} ms.`,
  );
}

tuneV8();
if (options.profile) mkdirSync(options.profile, { recursive: true });
await runChecked(options.timeout, async (onStop) => {
  const { node, baseline } = options;
  const platform = { node, baseline, stores: await startDistantStores(onStop), secrets: newSecrets() };
  await printSetting(platform);
  const jwts = await Promise.all(
    Array.from({ length: Math.max(options.buyers, options.crowd) }, (_, n) =>
      signBuyerJwt(platform.secrets.FLASHGATE_JWT_SECRET, `buyer-${n}`),
    ),
  );

  const [runs, problems] = [[] as Run[], [] as string[]];
  for (const workload of options.only) {
    for (let round = 0; round < options.runs; round++) {
      for (const server of round % 2 ? serversOf(workload).toReversed() : serversOf(workload)) {
        const report = (problem: string): unknown => problems.push(`${workload}, ${server}: ${problem}`);
        // A run that fails is reported, and does not cost the results of the others.
        const run = await runOnce(workload, server, platform, jwts).catch(
          (error: Error) => void report(error.message),
        );
        run?.problems.slice(0, 10).forEach(report);
        if (run) runs.push(run);
      }
    }
    printWorkload(workload, runs);
  }

  const verdicts = verdictsOf(runs);
  printVerdicts(verdicts);
  if (options.chart) writeFileSync(options.chart, chartOf(verdicts));
  const missed = verdicts.filter(({ score }) => score < 1).length;
  if (missed > 0 && problems.length === 0) console.log('Every run passed its audit.');
  return missed > 0 ? [...problems, `${missed} of ${verdicts.length} targets were missed.`] : problems;
});
