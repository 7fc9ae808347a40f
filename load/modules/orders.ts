import { setTimeout as sleep } from 'node:timers/promises';
import { program } from 'commander';
import { wholeNumber } from '../../src/cli/run.js';
import { compareOrders } from '../support/compare-orders.js';
import { Driver, repeat } from '../support/driver.js';
import { queryOnce } from '../support/nodes.js';
import {
  printTallies,
  runScenario,
  type Stage,
  serversOption,
  timeoutOption,
  withProgress,
} from '../support/scenario.js';

const SHOPPERS = 20_000;
const BUYING_LANES = 32;

const options = program
  .name('npm run load:expiry --')
  .description(
    'Lets many holds of one sale fall due at the same instant, while purchases in that sale go on.',
  )
  .option('--holds <n>', 'orders that expire together', wholeNumber(1, 1_000_000), 100_000)
  .option('--within <seconds>', 'fails if releasing them takes longer', wholeNumber(1, 3600), 15)
  .addOption(serversOption())
  .addOption(timeoutOption(300))
  .parse()
  .opts<Record<'holds' | 'within' | 'servers' | 'timeout', number>>();

async function runExpiry(stage: Stage): Promise<string[]> {
  const sql = <Row extends object>(text: string, ...values: unknown[]): Promise<Row[]> =>
    queryOnce(stage.env.DATABASE_URL, text, values);
  const driver = new Driver(stage);
  const sale = await driver.openSale(10_000_000, { holdSeconds: 3600, maxAbandonedHolds: 1000 });
  const shoppers = await driver.shoppers(sale, SHOPPERS);
  const orderIds: string[] = [];
  const buy = async (index: number): Promise<unknown> =>
    orderIds.push((await driver.purchase(sale, shoppers, index)).id);
  const before = await withProgress(
    () => `${orderIds.length} of ${options.holds} holds placed`,
    repeat((index) => index < options.holds, buy),
  );

  // Placing them took seconds, so their deadlines are moved to one instant.
  const dueAt = new Date(Date.now() + 2000 + options.holds / 20);
  await sql('UPDATE orders SET pay_by = $1', dueAt);
  await sleep(dueAt.getTime() - Date.now());

  let isOver = false;
  const buying = repeat(
    () => !isOver,
    (index) => buy(options.holds + index),
    BUYING_LANES,
  );
  const watching = async (): Promise<void> => {
    while (
      (
        await sql(
          'SELECT FROM orders WHERE sale_id = $1 AND pay_by <= $2 ORDER BY pay_by LIMIT 1',
          sale.id,
          dueAt,
        )
      ).length > 0
    )
      await sleep(500);
    isOver = true;
  };
  const [during] = await withProgress(
    () => `${orderIds.length - options.holds} purchases since the deadline`,
    Promise.all([buying, watching()]),
  );
  const [released] = await sql<{ count: string; last: Date }>(
    "SELECT count(*), max(updated_at) AS last FROM orders WHERE status = 'EXPIRED'",
  );
  const tookMs = Number(released?.last) - dueAt.getTime();

  printTallies({ 'Purchases before': before, 'Purchases meanwhile': during });
  console.log(`Deadline to last release: ${tookMs} ms for ${released?.count} holds`);
  const problems = await compareOrders(stage.env.DATABASE_URL, sale.id, orderIds);
  if (Number(released?.count) !== options.holds)
    problems.push(`${released?.count} holds expired, not ${options.holds}.`);
  if (tookMs > options.within * 1000) problems.push(`Releasing took more than ${options.within} s.`);
  return problems;
}

await runScenario(options, runExpiry);
