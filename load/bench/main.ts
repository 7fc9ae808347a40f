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
import type { ContenderName } from './contenders.js';
import { CONTENDERS, startContender } from './contenders.js';
import type { Runs } from './report.js';
import { leadOver, printWork } from './report.js';
import { Track } from './track.js';
import type { Work } from './works.js';
import { WORKS } from './works.js';

const options = program
  .name('npm run bench --')
  .description('Times Flashgate and its peers in turn, on the same stores and under the same load.')
  .addOption(new Option('--only <works...>').choices(Object.keys(WORKS)))
  .addOption(new Option('--peers <names...>').choices(Object.keys(CONTENDERS)))
  .option('--runs <n>', 'of each, alternating', wholeNumber(1, 25), 5)
  .option('--seconds <n>', 'of each timed load', wholeNumber(1, 30), 3)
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

const works = Object.entries(WORKS).flatMap(([name, work]) =>
  (options.only?.includes(name) ?? true) ? work : [],
);
const runs = new Map<Work, Runs>(works.map((work) => [work, {}]));
const worksOf = (name: ContenderName): Work[] =>
  works.filter(
    ({ contenders }) =>
      name === 'flashgate' || (contenders.includes(name) && (options.peers?.includes(name) ?? true)),
  );
const names = (Object.keys(CONTENDERS) as ContenderName[]).filter((name) => worksOf(name).length > 0);

/** A contender runs alone: it is started for its turn, and stopped after its audit. */
async function takeTurn(
  name: ContenderName,
  stores: StoreUrls,
  secrets: Secrets,
  jwts: string[],
): Promise<string[]> {
  const { problems, stop } = await startInSteps(async (onStop) => {
    const stage = await startContender(CONTENDERS[name], stores, secrets, onStop);
    const pool = await RawPool.open(stage.admin.url, options.connections);
    onStop(() => pool.close());
    const track = new Track(stage, pool, jwts, options.seconds);
    for (const work of worksOf(name)) {
      const results = runs.get(work) as Runs;
      const result = await work.run(track);
      results[name] = [...(results[name] ?? []), result];
      if (
        name === 'flashgate' &&
        (result.storeCalls ?? 0) > (work.mostStoreCalls ?? Number.POSITIVE_INFINITY)
      )
        track.problems.push(`${work.title} made ${result.storeCalls} calls to the stores a second.`);
    }
    return { problems: [...track.problems, ...(await auditOf(stage))] };
  });
  await stop();
  return problems.slice(0, 10).map((problem) => `${CONTENDERS[name].title}: ${problem}`);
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
      problems.push(...(await takeTurn(name, stores, secrets, jwts)));
  }
  for (const [work, results] of runs) problems.push(...printWork(work, results));

  const bars = [...runs].flatMap(([work, results]) =>
    (Object.entries(work.targets) as [ContenderName, number][]).flatMap(([name, target]) =>
      name === 'bare' || !results[name]
        ? []
        : {
            label: `${work.title}, against ${CONTENDERS[name].title.split(',')[0]}`,
            lead: leadOver(name, work, results),
            target,
          },
    ),
  );
  if (options.chart) writeFileSync(options.chart, chartOf(bars));
  console.log();
  return problems;
});
