import { writeFileSync } from 'node:fs';
import { Option, program } from 'commander';
import { signBuyerJwt } from '../../src/cli/rehearsal/buyer-jwt.js';
import { wholeNumber } from '../../src/cli/run.js';
import { startInSteps } from '../../src/infra/lifetime.js';
import type { StoreUrls } from '../../src/infra/stores.js';
import type { Secrets } from '../support/nodes.js';
import { newSecrets, throwawayStores } from '../support/nodes.js';
import { RawPool } from '../support/raw-http.js';
import { auditOf, runChecked, timeoutOption } from '../support/scenario.js';
import { chartOf } from './chart.js';
import { Harness } from './harness.js';
import type { Runs } from './report.js';
import { leadOver, printWorkload } from './report.js';
import type { ServerName } from './servers.js';
import { SERVERS, startBenchServer } from './servers.js';
import type { Workload } from './workloads.js';
import { WORKLOADS } from './workloads.js';

const options = program
  .name('npm run bench --')
  .description('Times Flashgate and its peers one after another, on the same stores and under the same load.')
  .addOption(new Option('--only <workloads...>').choices(Object.keys(WORKLOADS)))
  .addOption(new Option('--peers <names...>').choices(Object.keys(SERVERS)))
  .option('--runs <n>', 'runs of each server, in alternating order', wholeNumber(1, 25), 5)
  .option('--seconds <n>', 'length of each measurement', wholeNumber(1, 30), 3)
  .option('--buyers <n>', 'each holds a socket, so mind `ulimit -n`', wholeNumber(100, 50_000), 10_000)
  .option('--connections <n>', 'requests in flight', wholeNumber(1, 1400), 128)
  .option('--chart <file>', 'writes an SVG')
  .addOption(timeoutOption(1800))
  .parse()
  .opts<
    { only?: string[]; peers?: string[]; chart?: string } & Record<
      'runs' | 'seconds' | 'buyers' | 'connections' | 'timeout',
      number
    >
  >();

const workloads = Object.entries(WORKLOADS).flatMap(([name, workload]) =>
  (options.only?.includes(name) ?? true) ? workload : [],
);
const runs = new Map<Workload, Runs>(workloads.map((workload) => [workload, {}]));
const workloadsOf = (name: ServerName): Workload[] =>
  workloads.filter(
    ({ servers }) =>
      name === 'flashgate' || (servers.includes(name) && (options.peers?.includes(name) ?? true)),
  );
const names = (Object.keys(SERVERS) as ServerName[]).filter((name) => workloadsOf(name).length > 0);

/** Only one server runs at a time. It is started for its workloads, and stopped after its audit. */
async function benchmarkServer(
  name: ServerName,
  stores: StoreUrls,
  secrets: Secrets,
  jwts: string[],
): Promise<string[]> {
  const { problems, stop } = await startInSteps(async (onStop) => {
    const stage = await startBenchServer(SERVERS[name], stores, secrets, onStop);
    const pool = await RawPool.open(stage.admin.url, options.connections);
    onStop(() => pool.close());
    const harness = new Harness(stage, pool, jwts, options.seconds);
    for (const workload of workloadsOf(name)) {
      const results = runs.get(workload) as Runs;
      const result = await workload.run(harness);
      results[name] = [...(results[name] ?? []), result];
      if (
        name === 'flashgate' &&
        (result.storeCalls ?? 0) > (workload.mostStoreCalls ?? Number.POSITIVE_INFINITY)
      )
        harness.problems.push(`${workload.title} made ${result.storeCalls} calls to the stores a second.`);
    }
    return { problems: [...harness.problems, ...(await auditOf(stage))] };
  });
  await stop();
  return problems.slice(0, 10).map((problem) => `${SERVERS[name].title}: ${problem}`);
}

await runChecked(options.timeout, async (onStop) => {
  const [stores, secrets] = [await throwawayStores(onStop), newSecrets()];
  const jwts = await Promise.all(
    Array.from({ length: options.buyers }, (_, n) =>
      signBuyerJwt(secrets.FLASHGATE_JWT_SECRET, `buyer-${n}`),
    ),
  );
  const problems: string[] = [];
  for (let run = 1; run <= options.runs; run++) {
    console.log(`Run ${run} of ${options.runs}`);
    for (const name of run % 2 ? names : names.toReversed())
      problems.push(...(await benchmarkServer(name, stores, secrets, jwts)));
  }
  for (const [workload, results] of runs) problems.push(...printWorkload(workload, results));

  const bars = [...runs].flatMap(([workload, results]) =>
    (Object.entries(workload.targets) as [ServerName, number][]).flatMap(([name, target]) =>
      name === 'bare' || !results[name]
        ? []
        : {
            label: `${workload.title}, against ${SERVERS[name].title.split(',')[0]}`,
            lead: leadOver(name, workload, results),
            target,
          },
    ),
  );
  if (options.chart) writeFileSync(options.chart, chartOf(bars));
  console.log();
  return problems;
});
