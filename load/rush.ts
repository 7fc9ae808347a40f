import { program } from 'commander';
import { wholeNumber } from '../src/cli/run.js';
import { request } from '../src/client/api.js';
import { Crowd, countsText } from '../src/crowd/crowd.js';
import { createSampleSale, sampleWish } from '../src/crowd/sample-sale.js';
import { compareOrders } from './compare-orders.js';
import { printTallies, runScenario, type Stage, withProgress } from './scenario.js';

const HOUR_MS = 3_600_000;

const options = program
  .name('npm run load --')
  .description('Drives a crowd through a whole sale (socket, token, quiz, purchase) on servers of its own.')
  .option('--buyers <n>', 'each holds a socket, so mind `ulimit -n`', wholeNumber(1, 50_000), 5000)
  .option('--units <n>', 'stock, over all sizes', wholeNumber(1, 1_000_000), 1000)
  .option('--sizes <n>', 'items in the sale', wholeNumber(1, 100), 1)
  .option('--servers <n>', 'server processes', wholeNumber(1, 8), 1)
  .option('--connections <n>', 'HTTP requests in flight', wholeNumber(1, 2000), 128)
  .option('--spread-ms <n>', "the sale's answerSpreadMs", wholeNumber(0, 60_000), 0)
  .option('--timeout <seconds>', 'gives up after this long', wholeNumber(1, 3600), 180)
  .parse()
  .opts<Record<'buyers' | 'units' | 'sizes' | 'servers' | 'connections' | 'spreadMs' | 'timeout', number>>();

async function runRush({ urls, admin, env, onStop }: Stage): Promise<string[]> {
  const window = { startsAt: new Date(Date.now() + HOUR_MS), endsAt: new Date(Date.now() + 2 * HOUR_MS) };
  const sale = await createSampleSale(admin, {
    ...options,
    settings: { ...window, minAnswerMs: 0, answerSpreadMs: options.spreadMs },
  });
  const { buyers: size, connections } = options;
  const crowd = new Crowd({
    urls,
    saleId: sale.id,
    size,
    connections,
    jwtSecret: env.FLASHGATE_JWT_SECRET,
    wishOf: (index) => sampleWish(sale, index),
  });
  onStop(() => crowd.disperse());

  console.log(`${size} buyers, ${options.units} units, ${urls.length} server process(es)`);
  await withProgress(() => `${crowd.gathered} of ${size} buyers waiting on sockets`, crowd.gather());
  const startsAt = new Date(Date.now() + 1000);
  await request(
    admin,
    'mutation ($id: ID!, $input: SaleChanges!) { updateSale(saleId: $id, input: $input) { id } }',
    { id: sale.id, input: { startsAt } },
  );
  await withProgress(
    () => `${crowd.finished} of ${size} buyers answered, ${crowd.orders.length} orders`,
    crowd.rush(),
  );
  const endedAtMs = Date.now();

  printTallies({ Orders: crowd.replies.orders, Refusals: crowd.replies.refusals });
  console.log(`Start to last token:  ${crowd.lastTokenAtMs - startsAt.getTime()} ms`);
  console.log(`Start to last answer: ${endedAtMs - startsAt.getTime()} ms`);
  console.log(`Refusals by code:     ${countsText(crowd.refusalCodes)}`);
  console.log(`Buyers ended with:    ${countsText(crowd.endings)}`);

  const problems = await compareOrders(
    env.DATABASE_URL,
    sale.id,
    crowd.orders.map((order) => order.id),
  );
  // Buyers and units are dealt out among the sizes alike, so every size has takers for as many as it can sell.
  const expected = Math.min(size, options.units);
  if (crowd.orders.length !== expected)
    problems.push(`${crowd.orders.length} units were sold, not ${expected}`);
  return problems;
}

await runScenario(options, runRush);
