import { setTimeout as sleep } from 'node:timers/promises';
import { program } from 'commander';
import { signBuyerJwt } from '../../src/cli/rehearsal/buyer-jwt.js';
import { Tally } from '../../src/cli/rehearsal/tally.js';
import { wholeNumber } from '../../src/cli/run.js';
import { type Access, JOIN_LINE, POLL_ACCESS } from '../../src/client/documents.js';
import {
  buyerIdOf,
  gatherAudience,
  reportOf,
  SOCKETS_PER_PROCESS,
  untilAllNotified,
} from '../support/audience/audience.js';
import { compareOrders } from '../support/compare-orders.js';
import { Driver, repeat } from '../support/driver.js';
import { queryOnce } from '../support/nodes.js';
import type { Stage } from '../support/scenario.js';
import { missedOf, runScenario, timeoutOption } from '../support/scenario.js';
import { until } from '../support/until.js';

const UNITS = 4000;
const TURNS_PER_SECOND = 500;
const RANKED_WITHIN_MS = 2000;

const options = program
  .name('npm run load:line --')
  .description(
    'Shuffles and moves a long fair line, and compares its purchases with those of one where nobody has to wait.',
  )
  .option('--entrants <n>', 'buyers in the fair line at the start', wholeNumber(UNITS, 1_000_000), 100_000)
  .option(
    '--online <n>',
    'how many entrants hold a socket, and order when their turn comes',
    wholeNumber(1000, 200_000),
    15_000,
  )
  .addOption(timeoutOption(600))
  .parse()
  .opts<Record<'entrants' | 'online' | 'timeout', number>>();

interface Outcome {
  rankedAfterMs: number;
  purchases: Tally;
  problems: string[];
}

async function runFairLine(stage: Stage, entrants: number, online: number): Promise<Outcome> {
  const driver = new Driver(stage);
  const sale = await driver.scheduleSale(UNITS, 1, {
    admission: 'FAIR_LINE',
    turnsPerSecond: TURNS_PER_SECOND,
    turnSeconds: 600,
  });
  const jwtOf = (index: number): Promise<string> =>
    signBuyerJwt(stage.env.FLASHGATE_JWT_SECRET, buyerIdOf(sale.id, index));
  const input = { saleId: sale.id, lines: [{ itemId: sale.items[0]?.id }] };
  const joins = await repeat(
    (index) => index < entrants,
    async (index) =>
      until('the join is let in', async () => driver.call(JOIN_LINE, { input }, await jwtOf(index))),
  );
  const audience = await gatherAudience(stage, sale, online);
  await audience('buyInTurn');
  const [last] = await queryOnce<{ id: string }>(
    stage.env.DATABASE_URL,
    'SELECT buyer_id AS id FROM line_entries WHERE sale_id = $1 ORDER BY lot DESC LIMIT 1',
    [sale.id],
  );
  const lastJwt = await signBuyerJwt(stage.env.FLASHGATE_JWT_SECRET, last?.id as string);
  const lastPosition = async (): Promise<number | null> =>
    (await driver.call<Access>(POLL_ACCESS, { saleId: sale.id }, lastJwt)).position;

  const startsAtMs = await driver.start(sale);
  await sleep(startsAtMs - Date.now());
  const firstPosition = await until('the last in line has a position', lastPosition);
  const rankedAfterMs = Date.now() - startsAtMs;
  const { lastNotifiedAtMs } = await untilAllNotified(audience, online);

  await sleep((1000 * UNITS) / TURNS_PER_SECOND);
  await until(
    'every unit is in a turn',
    async () =>
      (
        await driver.call<{ items: { remaining: number }[] }>(
          `{ sale(id: "${sale.id}") { items { remaining } } }`,
          {},
        )
      ).items[0]?.remaining === 0,
  );
  const winners = await queryOnce<{ id: string; turn: number }>(
    stage.env.DATABASE_URL,
    'SELECT buyer_id AS id, turn FROM line_entries WHERE sale_id = $1 ORDER BY lot LIMIT $2',
    [sale.id, UNITS],
  );
  const onlineWinners = winners.filter(({ id }) => Number(id.split('-')[1]) < online).length;
  const report = await until('every winner who is online has ordered', async () => {
    const soFar = await reportOf(audience);
    return soFar.orderIds.length >= onlineWinners ? soFar : undefined;
  });

  const purchases = new Tally();
  for (const ms of report.latenciesMs) purchases.record(0, ms);
  console.log(
    `\n${entrants} entrants, ${online} online. They joined at ${joins.perSecond.toFixed(0)} a second.`,
  );
  console.log(`  Start to the last in line reading position ${firstPosition}: ${rankedAfterMs} ms`);
  console.log(
    `  Start to the last socket receiving its position: ${lastNotifiedAtMs - startsAtMs} ms; ${report.pushes} pushes in all`,
  );
  console.log(
    `  ${purchases.count} purchases: p50 ${purchases.percentileMs(50).toFixed(1)} ms, p99 ${purchases.percentileMs(99).toFixed(1)} ms`,
  );
  const problems = missedOf([
    [winners.every(({ turn }) => turn === 1), 'The turns did not go to the lowest lots.'],
    [(await lastPosition()) === (entrants - UNITS || null), 'The last in line has the wrong position.'],
  ]);
  return {
    rankedAfterMs,
    purchases,
    problems: [...problems, ...(await compareOrders(stage.env.DATABASE_URL, sale.id, report.orderIds))],
  };
}

async function compareFairLines(stage: Stage): Promise<string[]> {
  const { entrants } = options;
  const online = Math.min(options.online, entrants);
  // As many turns and as many purchases, with nobody behind them.
  const short = await runFairLine(stage, UNITS, Math.round((UNITS * online) / entrants));
  const long = await runFairLine(stage, entrants, online);
  const isUnharmed = (percent: number, slackMs: number): boolean =>
    long.purchases.percentileMs(percent) <= 1.5 * short.purchases.percentileMs(percent) + slackMs;
  return [
    ...short.problems,
    ...long.problems,
    ...missedOf([
      [long.rankedAfterMs <= RANKED_WITHIN_MS, 'Ranking took more than 2 s.'],
      [isUnharmed(50, 5) && isUnharmed(99, 50), 'Purchases were slower in the long fair line.'],
    ]),
  ];
}

await runScenario({ ...options, workers: Math.ceil(options.online / SOCKETS_PER_PROCESS) }, compareFairLines);
